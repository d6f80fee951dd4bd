"""A record job's text output is read again with no header, exactly as written."""

import pytest
from support import wikiflow

from wikiflow import opt, read, run_job
from wikiflow.core.errors import InputError

TEXT = '"a"\t1\nNULL\t1\nb\\t\t2\nkey\t1\n'
ROWS = [tuple(line.split("\t")) for line in TEXT.splitlines()]


def written(tmp_path, pairs, name="out.tsv", decorate=lambda mapper: mapper, **options):
    def mapper(key, value):
        yield from pairs

    (tmp_path / "one.txt").write_text("x\n")
    return run_job(decorate(mapper), tmp_path / "one.txt", tmp_path / name, workers=0, **options)


@pytest.mark.parametrize("name", ["out.tsv", "out", "out.tsv.gz", "out.csv", "out.jsonl"])
def test_no_row_is_taken_for_a_header(tmp_path, name):
    rows = [*ROWS, ("key", "value")] if "csv" not in name else ROWS[2:]
    frame = written(tmp_path, rows, name).to_polars()
    assert (frame.columns, frame.rows()) == (["key", "value"], rows)


def test_commands_see_every_row(tmp_path):
    path = written(tmp_path, ROWS).path
    assert wikiflow("cat", path).stdout == TEXT
    wikiflow("sample", path, "-n", 9, "-o", tmp_path / "sample.tsv")
    assert read(tmp_path / "sample.tsv").rows() == ROWS
    wikiflow("run", "join", path, path, "--on", "key", "-o", tmp_path / "joined.tsv")
    assert sorted(read(tmp_path / "joined.tsv").rows()) == [(key, value, value) for key, value in ROWS]


def test_tuples_give_more_columns_which_can_be_named(tmp_path):
    path = written(tmp_path, [(("a", "b"), "c"), (("d", "e"), "f")]).path
    assert read(path).columns == ["key", "value_1", "value_2"]
    assert read(path, columns="x,y,z")["x"].to_list() == ["a", "d"]
    assert read(path, columns="a,b,c").rows() == [("d", "e", "f")]


def test_the_parts_of_a_folder_have_no_header(tmp_path):
    result = written(tmp_path, [(("p", "a"), 1), (("q/r", "a"), 1)], "out", opt("getpath", "yes"))
    assert result.to_polars().rows() == [("a", "1")] * 2


def test_uneven_lines_are_refused(tmp_path):
    with pytest.raises(InputError, match="no table: line 1 has 2 fields and line 2 has 3"):
        written(tmp_path, [("a", 1), ("b", (1, 2))]).to_polars()
