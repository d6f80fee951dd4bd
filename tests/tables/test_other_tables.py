"""JSON lines, Parquet and mediawiki_history."""

import bz2
import gzip
import runpy
from datetime import UTC, datetime

import duckdb
import polars as pl
import pytest
from support import ROOT, counters, real_file, tsv_rows, wikiflow
from table_support import read_table

from wikiflow.core.errors import InputError
from wikiflow.formats.dump.columns import REVISION_SCHEMA

MOMENT = datetime(2014, 10, 25, 13, 2, 53, tzinfo=UTC)


@pytest.mark.parametrize("chunk", [1, 1000])
def test_json_values_are_text_whatever_their_types(tmp_path, chunk):
    (path := tmp_path / "t").write_text(
        '\ufeff# edits\n{"user": 7, "at": 1414242173}\r\n\n{"at": 1414242173.0, "user": "007"}\n'
        '{"at": "1414242173", "user": NaN}\n {"at": 1414242173, "user": ""}'
    )
    frame, counted = read_table(path, "user", times=["at"], chunk=chunk, split=40)
    assert frame.rows() == [("7", MOMENT), ("007", MOMENT), (None, MOMENT), (None, MOMENT)]
    assert counted["empty rows"] == 1


@pytest.mark.parametrize(
    "bad", [b'{"a": 2', b"[1]", b"x^", b'{"a": "\xff"}', b'{"a":' + b"[" * 5000], ids=range(5)
)
def test_a_broken_json_line_is_a_bad_record(tmp_path, bad):
    (path := tmp_path / "t").write_bytes(b'{"a": 1}\n' + bad + b'\n{"a": 3}\n')
    with pytest.raises(InputError, match="line 2: "):
        read_table(path)
    assert read_table(path, max_bad=1, chunk=1)[0]["a"].to_list() == ["1", "3"]


def test_a_late_json_key_is_not_lost_silently(tmp_path):
    (path := tmp_path / "t").write_text('{"a": 1}\n' * 10_000 + '{"a": 2, "b": 3}\n')
    with pytest.raises(InputError, match="line 10001: the key 'b'.*--columns a,b"):
        read_table(path)
    assert read_table(path, columns="a,b")[0].row(-1) == ("2", "3")


@pytest.mark.parametrize(
    "at",
    [MOMENT, MOMENT.replace(tzinfo=None), 20141025130253, 1414242173, 1414242173.0, "25/10/2014 13:02:53"],
)
def test_parquet_times_of_any_type_in_splits(tmp_path, at):
    frame = pl.DataFrame({"n": pl.int_range(50, eager=True, dtype=pl.Int32), "at": [at] * 50})
    frame.write_parquet(path := tmp_path / "t", row_group_size=10)
    assert read_table(path, "n", times=["at"], chunk=200, split=1)[0].rows() == [
        (n, MOMENT) for n in range(50)
    ]


def test_parquet_that_is_empty_damaged_or_lacks_a_time(tmp_path):
    frame, path = pl.DataFrame({"at": [MOMENT, None]}), tmp_path / "t"
    frame.clear().write_parquet(path)
    assert read_table(path)[0].schema == frame.schema
    frame.write_parquet(path)
    with pytest.raises(InputError, match="row 2: the time is empty"):
        read_table(path, times=["at"])
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="truncated or damaged"):
        read_table(path)


def test_parquet_from_duckdb_through_a_pipe(tmp_path):
    edits, path = ROOT / "datasets" / "edits.tsv", tmp_path / "t.parquet"
    duckdb.sql(f"COPY (FROM '{edits}') TO '{path}'")
    piped = wikiflow("run", "intertime", "-", stdin=gzip.compress(path.read_bytes()))
    assert piped.stdout == wikiflow("run", "intertime", edits).stdout


# Where each layout inserted columns into the one before, counted from 1.
INSERTED = {74: [19, 20, 52, 53], 76: [7, 41], 78: [2, 23]}


def widened(text, width):
    rows = [line.split("\t") for line in text.splitlines()]
    for row in rows:
        for place in (place for layout, places in INSERTED.items() if layout <= width for place in places):
            row.insert(place - 1, "99")
    return "".join("\t".join(row) + "\n" for row in rows)


@pytest.mark.parametrize("width", [70, 74, 76, 78])
def test_real_history_rows_in_each_layout(tmp_path, width):
    text = real_file("wiki/enwiki-mediawiki_history-70col-3rows.tsv").read_text()
    (path := tmp_path / "t").write_text(widened(text, width))
    frame, counted = read_table(path)
    assert frame.schema == pl.Schema(REVISION_SCHEMA | {"is_bot": pl.Boolean()})
    assert frame.drop("comment").row(1) == (
        *(
            "enwiki",
            62661703,
            0,
            "Dmitry Bukhman",
            1136732310,
            1129829523,
            datetime(2023, 1, 31, 21, 32, 7, tzinfo=UTC),
        ),
        *(15996738, "BattyBot", "account", False, 5750, "b8tfg7j7xkyxfhj7e5qluocr33clvyb", True),
    )
    assert frame.select("parent_id", "is_bot").row(0) == (None, False)
    assert frame["comment"][1].endswith("\t= Israeli\n|")
    assert counted["user and page events"] == 1


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    path = tmp_path_factory.mktemp("history") / "h.tsv"
    runpy.run_path(str(ROOT / "benchmarks" / "inputs_tables.py"))["write_mediawiki_history"](path, 0.0005, 1)
    return path


def test_history_intertimes_without_bots_equal_duckdb_s(history, tmp_path):
    (packed := tmp_path / "h.bz2").write_bytes(bz2.compress(history.read_bytes()))
    done = wikiflow("run", "intertime", packed, "--exclude-bots")
    expected = duckdb.sql(f"""
        SELECT column52, epoch(column03::TIMESTAMP - lag(column03::TIMESTAMP)
               OVER (PARTITION BY column06 ORDER BY column03, column52))::BIGINT::TEXT AS gap
        FROM read_csv('{history}', delim='\t', header=false, quote='', all_varchar=true)
        WHERE column01 = 'revision' AND column13 IS NULL QUALIFY gap IS NOT NULL""").fetchall()
    assert sorted((row[4], row[6]) for row in tsv_rows(done.stdout)[1:]) == sorted(expected)
    assert any("bots" in name for name in counters(done))


def test_history_with_a_hidden_user_a_bad_number_or_an_unknown_layout(history, tmp_path):
    rows = [row for line in history.read_text().splitlines() if (row := line.split("\t"))[1] == "revision"][
        :3
    ]
    rows[0][5:8], rows[1][52] = ["", "", ""], "12x"
    (path := tmp_path / "t").write_text("".join("\t".join(row) + "\n" for row in rows))
    with pytest.raises(InputError, match="line 2: revision_id '12x'"):
        read_table(path)
    frame, _ = read_table(path, max_bad=1)
    assert (frame.height, frame.select("user_id", "user_text", "user_kind").row(0)) == (2, (None, None, None))
    for place in (3, 4, 52):
        path.write_bytes(
            path.read_bytes().splitlines(True)[0]
            + "\t".join(rows[2]).encode().replace(rows[2][place].encode(), b"\xff")
        )
        with pytest.raises(InputError, match="line 2: .* is not UTF-8"):
            read_table(path)
    path.write_text("\t".join([*rows[2], ""]) + "\n")
    with pytest.raises(InputError, match="has 71 fields"):
        read_table(path)
