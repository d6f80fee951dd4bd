"""The fields that are found through a bitmap of tabs are those that `split` finds."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from wikiflow.core.counters import BadLimit, Tally
from wikiflow.core.errors import InputError
from wikiflow.formats.compression import contents
from wikiflow.formats.tables import wide
from wikiflow.formats.tables.lines import Lines, Origin, Text
from wikiflow.storage.files import find_files

WIDTH = 70
CELLS = st.sampled_from([b"", b"", b"\0", b"7", b"\x89\x8a", b"a" * 7, b"b" * 56, b"c" * 64, b"d" * 200])
ROWS = st.builds(
    lambda cells, width: b"\t".join((cells * 2 * WIDTH)[:width]),
    st.lists(CELLS, min_size=1, max_size=11),
    st.sampled_from([WIDTH] * 6 + [0, 1, WIDTH - 1, WIDTH + 1, 2 * WIDTH]),
)


def text_of(data):
    return Text(bytearray(data), [Origin(Lines(contents(find_files(__file__)[0])[0]), 0, 1)], [0])


@given(st.lists(ROWS, max_size=12), st.permutations(range(WIDTH - 1)), st.sampled_from([b"\n", b"\r\n"]))
@example([], range(WIDTH - 1), b"\n")
def test_fields_in_any_order(rows, fields, ending):
    with pytest.MonkeyPatch.context() as patch, Tally(BadLimit(share=1)).active() as tally:
        patch.setattr(wide, "_SCAN_BYTES", 1024)
        records = wide.WideRecords(text_of(b"".join(row + ending for row in rows)), WIDTH)
    whole = [cells for row in rows if len(cells := row.split(b"\t")) == WIDTH]
    for field in fields:
        found = records.raw(field)
        assert [found.item(row) for row in range(len(found))] == [cells[field] for cells in whole]
    assert tally.counters["records read"] == len(rows)
    assert tally.counters["empty rows"] == rows.count(b"")
    assert tally.counters["bad records"] == len(rows) - len(whole) - rows.count(b"")


def test_a_short_row_is_noticed_beside_a_long_one():
    data = b"".join(b"\t" * (width - 1) + b"\n" for width in (WIDTH, 1, WIDTH - 1, WIDTH + 1))
    with pytest.raises(InputError, match=r"line 3: expected 70 fields but found 69\n.*line 4: .* found 71"):
        wide.WideRecords(text_of(data), WIDTH)
