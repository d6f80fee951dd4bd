"""The join job through the command line."""

import pytest
from support import ROOT, counters, tsv_rows, wikiflow

DUMP = ROOT / "datasets" / "history.xml.bz2"


@pytest.fixture
def sides(tmp_path):
    (tmp_path / "left.tsv").write_text("id\tname\n007\tbond\n7\tseven\n\tnobody\n7\tagain\n")
    (tmp_path / "right.csv").write_text("User ID,name\n7,1.50\n,empty\n8,eight\n")
    return tmp_path / "left.tsv", tmp_path / "right.csv"


MATCHED = [["7", "again", "1.50"], ["7", "seven", "1.50"]]
LEFT_ONLY = [["", "nobody", ""], ["007", "bond", ""]]
RIGHT_ONLY = [["", "", "empty"], ["8", "", "eight"]]


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ("inner", MATCHED),
        ("left", MATCHED + LEFT_ONLY),
        ("right", MATCHED + RIGHT_ONLY),
        ("full", MATCHED + LEFT_ONLY + RIGHT_ONLY),
        ("semi", [row[:2] for row in MATCHED]),
        ("anti", [row[:2] for row in LEFT_ONLY]),
    ],
)
def test_values_pass_through_as_typed(sides, how, expected):
    done = wikiflow("run", "join", *sides, "--on", "id=user_id", "--how", how)
    header, *rows = tsv_rows(done.stdout)
    assert header == ["id", "name", "name_right"][: len(expected[0])]
    assert sorted(rows) == sorted(expected)
    assert counters(done)["left rows unmatched"] == counters(done)["right rows unmatched"] == 2


def test_a_dump_joins_its_own_intertimes_on_numbers_and_times(tmp_path):
    wikiflow("run", "intertime", DUMP, "-o", tmp_path / "gaps.tsv")
    gaps = tsv_rows((tmp_path / "gaps.tsv").read_text())[1:]
    header, *rows = tsv_rows(
        wikiflow("run", "join", DUMP, tmp_path / "gaps.tsv", "--on", "rev_id,timestamp").stdout
    )
    assert "wiki_right" in header and "text" not in header
    assert {(row[header.index("rev_id")], row[-1]) for row in rows} == {(gap[4], gap[-1]) for gap in gaps}


def test_a_file_joins_itself(sides):
    assert len(tsv_rows(wikiflow("run", "join", sides[0], sides[0], "--on", "id").stdout)) == 1 + 1 + 4


def test_mistakes_are_explained(sides):
    assert "two inputs" in wikiflow("run", "join", sides[0], "--on", "id", status=2).stderr
    assert "both inputs have: name" in wikiflow("run", "join", *sides, status=2).stderr
    assert "right.csv has no column 'id'" in wikiflow("run", "join", *sides, "--on", "id", status=2).stderr


def test_a_side_of_no_bytes_matches_nothing(sides, tmp_path):
    left, empty = sides[0], tmp_path / "empty.tsv"
    empty.touch()
    for first, second, how, rows in (
        (left, empty, "anti", 4),
        (empty, left, "full", 4),
        (left, empty, "inner", 0),
    ):
        header, *found = tsv_rows(wikiflow("run", "join", first, second, "--on", "id", "--how", how).stdout)
        assert (header, len(found)) == (["id", "name"], rows)
