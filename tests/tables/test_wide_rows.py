"""The fields that are found on demand, or by listing them all, are those that were joined."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from wikiflow.core.counters import BadLimit, Tally
from wikiflow.core.errors import InputError
from wikiflow.formats.compression import contents
from wikiflow.formats.tables import bitmaps
from wikiflow.formats.tables.fields import Records
from wikiflow.formats.tables.lines import Lines, Origin, Text
from wikiflow.storage.files import find_files

WIDTH = 70
CELLS = st.sampled_from(
    [b"", b"", b"\0", b"7", b"\x89\x8a", b"a" * 7, b"b" * 56, b"c" * 64, b"d" * 200, b'"\t\n"']
)
ROWS = st.builds(
    lambda cells, width: (cells * 2 * WIDTH)[:width],
    st.lists(CELLS, min_size=1, max_size=11),
    st.sampled_from([WIDTH] * 6 + [1, WIDTH - 1, WIDTH + 1, 2 * WIDTH]),
)


def text_of(data):
    return Text(bytearray(data), [Origin(Lines(contents(find_files(__file__)[0])[0]), 0, 1)], [0])


@given(
    st.lists(ROWS, max_size=12),
    st.permutations(range(WIDTH)),
    st.sampled_from([b"\n", b"\r\n"]),
    st.booleans(),
)
@example([], range(WIDTH), b"\n", True)
def test_fields_in_any_order(rows, fields, ending, few):
    text = text_of(b"".join(b"\t".join(row) + ending for row in rows))
    with pytest.MonkeyPatch.context() as patch, Tally(BadLimit(share=1)).active() as tally:
        patch.setattr(bitmaps, "SCAN_BYTES", 1024)
        records = Records(text, b"\t", WIDTH, quotes=True, few=few)
        assert records.counts.tolist() == list(map(len, rows))
        records.reject_uneven()
    whole = [row for row in rows if len(row) == WIDTH]
    for field in fields:
        found = records.raw(field)
        assert [found.item(row) for row in range(len(found))] == [cells[field] for cells in whole]
    assert tally.counters["bad records"] == len(rows) - len(whole)


@pytest.mark.parametrize("few", [False, True])
def test_a_short_row_is_noticed_beside_a_long_one(few):
    data = b"".join(b"\t" * (width - 1) + b"\n" for width in (WIDTH, WIDTH - 1, WIDTH + 1))
    with pytest.raises(InputError, match=r"line 2: expected 70 fields but found 69\n.*line 3: .* found 71"):
        Records(text_of(data), b"\t", WIDTH, quotes=False, few=few).reject_uneven()
