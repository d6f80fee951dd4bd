"""Tables as DuckDB, Spark and pandas leave them: in partitions, and with their own types."""

import json
import tarfile
from datetime import UTC, datetime

import duckdb
import polars as pl
import pytest
from support import ROOT, tsv_rows, wikiflow

from wikiflow import WikiflowError, read, run_job

DUMP = str(ROOT / "datasets" / "history.xml.bz2")
EDITS = """(values
    ('enwiki', 7, timestamp '2024-01-01 10:00:00'), ('de wiki', 7, timestamp '2024-01-01 10:05:00'),
    ('enwiki', 7, timestamp '2024-01-01 10:20:00'), (null, 7, timestamp '2024-01-01 10:30:00')
) t(wiki, user_id, timestamp)"""


def rows(job, *inputs, **options):
    return run_job(job, list(map(str, inputs)), **options).to_polars()


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_partition_folders_are_columns(tmp_path, format):
    duckdb.sql(f"copy (from {EDITS}) to '{tmp_path}/edits' (format {format}, partition_by wiki)")
    for options in ({}, {"key": "user_id"}):
        assert rows("intertime", tmp_path / "edits", **options)["wiki", "intertime"].rows() == [
            ("enwiki", 1200)
        ]
    whole = read(tmp_path / "edits").sort("timestamp")
    assert whole["wiki"].to_list() == ["enwiki", "de wiki", "enwiki", None]
    assert whole["user_id"].to_list() == [7] * 4
    assert rows("intertime", tmp_path / "edits", key="wiki")["intertime"].to_list() == [1200]
    assert len(tsv_rows(wikiflow("sample", tmp_path / "edits", "-n", 1, "--per", "wiki").stdout)) == 4


def test_an_output_in_such_a_folder_is_read_as_written(tmp_path):
    (tmp_path / "day=1").mkdir()
    written = run_job("intertime", DUMP, str(tmp_path / "day=1" / "gaps.tsv")).to_polars()
    assert "day" not in written.columns + read(tmp_path / "day=1").columns


def test_float_ids_meet_whole_ones_in_parquet(tmp_path):
    pl.DataFrame({"user_id": [7.0], "timestamp": ["2024-01-31T23:59:00Z"]}).write_parquet(
        tmp_path / "1.parquet"
    )
    pl.DataFrame({"user_id": [7], "timestamp": ["2024-02-01T00:01:00Z"]}).write_parquet(
        tmp_path / "2.parquet"
    )
    assert rows("intertime", tmp_path)["user_id", "intertime"].rows() == [("7", 120)]
    assert rows("join", tmp_path, tmp_path / "2.parquet", on="user_id").height == 2
    assert len(tsv_rows(wikiflow("sample", tmp_path, "-n", 1, "--whole", "user_id").stdout)) == 3


@pytest.mark.parametrize("job", ["intertime", "sessions", "reverts"])
def test_bytes_and_decimals_are_read_as_what_they_hold(tmp_path, job):
    revisions = rows("revisions", DUMP).with_columns(
        pl.col("timestamp").dt.strftime("%Y%m%d%H%M%S").cast(pl.Binary),
        pl.col(pl.String).cast(pl.Binary),
        pl.col("user_id", "page_id", "rev_id").cast(pl.Decimal(20, 0)),
    )
    revisions.write_parquet(tmp_path / "db.parquet")
    found, expected = (
        wikiflow("run", job, path, "--namespace", 0, "--user-kind", "account").stdout
        for path in (tmp_path / "db.parquet", DUMP)
    )
    assert found == expected and expected.count("\n") > 1


def test_durations_are_fitted_as_seconds(tmp_path):
    gaps = pl.concat([rows("intertime", DUMP)[["intertime"]], pl.DataFrame({"intertime": [None]})])
    gaps.write_parquet(tmp_path / "seconds.parquet")
    gaps.select(pl.duration(seconds="intertime").alias("intertime")).write_parquet(tmp_path / "spans.parquet")
    fits = [json.loads(wikiflow("fit", path, "--json").stdout) for path in sorted(tmp_path.iterdir())]
    assert fits[0] == fits[1]
    duckdb.sql(f"copy (select interval 5 second as intertime) to '{tmp_path}/interval.parquet'")
    assert "not numbers" in wikiflow("fit", tmp_path / "interval.parquet", status=1).stderr


@pytest.mark.parametrize("name", ["left.csv", "left.parquet"])
def test_an_empty_time_key_matches_nothing(tmp_path, name):
    day = datetime(2024, 1, 2, tzinfo=UTC)
    left = pl.DataFrame({"timestamp": [None, day], "v": ["1", "2"]})
    (left.write_csv if name.endswith("csv") else left.write_parquet)(tmp_path / name)
    pl.DataFrame({"timestamp": [day, None], "w": [3, 4]}).write_parquet(tmp_path / "right.parquet")
    joined = rows("join", tmp_path / name, tmp_path / "right.parquet", on="timestamp", how="left")
    assert joined.sort("v").rows() == [(None, "1", None), (day, "2", 3)]


def test_paragraphs_are_one_text(tmp_path):
    pl.DataFrame({"doc": ["a", "b"], "text": [["x", "y"], ["y"]]}).write_parquet(tmp_path / "docs.parquet")
    assert sorted(rows("tfidf", tmp_path)["term", "doc"].rows()) == [("x", "a"), ("y", "a"), ("y", "b")]


def test_a_dump_has_no_other_columns_of_text():
    with pytest.raises(WikiflowError, match="--doc and --text don't apply"):
        rows("tfidf", DUMP, text="comment")


@pytest.mark.parametrize("job", ["tfidf", "intertime", "ipcount"])
def test_a_tar_archive_is_refused(tmp_path, job):
    with tarfile.open(tmp_path / "all.tar.gz", "w:gz") as archive:
        archive.add(ROOT / "datasets" / "access.log", "access.log")
    assert "is a tar archive" in wikiflow("run", job, tmp_path / "all.tar.gz", status=1).stderr


def test_cat_gives_parts_one_header_and_whole_rows(tmp_path):
    (tmp_path / "1.tsv").write_text("a\tb\n1\t2")
    (tmp_path / "2.tsv").write_text("a\tb\n3\t4\n")
    assert wikiflow("cat", tmp_path).stdout == "a\tb\n1\t2\n3\t4\n"
    assert wikiflow("cat", tmp_path, "--no-header").stdout == "1\t2\n3\t4\n"
    for name in ("1.tsv", "2.tsv"):
        (tmp_path / name).write_text("key\tvalue\nother\tvalue\n")
    assert wikiflow("cat", tmp_path).stdout.count("key") == 2


def test_read_takes_the_zone_and_the_format(tmp_path):
    (tmp_path / "in.csv").write_text("user,timestamp\na,01/02/2024 10:00\n")
    times = read(tmp_path / "in.csv", time_format="dmy", timezone="Europe/Berlin")["timestamp"]
    assert times.to_list() == [datetime(2024, 2, 1, 9, tzinfo=UTC)]


@pytest.mark.parametrize("mark", "-/")
def test_a_two_digit_year_that_may_come_first_is_asked_about(tmp_path, mark):
    (tmp_path / "in.csv").write_text(
        "user,timestamp\na,24-01-13 10:00\na,24-01-14 10:00\n".replace("-", mark)
    )
    with pytest.raises(WikiflowError, match="the year could come first or last"):
        rows("intertime", tmp_path)
    assert rows("intertime", tmp_path, time_format="ymd")["intertime"].to_list() == [86_400]


@pytest.mark.parametrize("kind", ["decimal(18, 0)", "decimal(38, 10)"])
@pytest.mark.parametrize("other", ["7", "7::double", "'7.0'", "7::decimal(9, 2)"])
def test_decimal_ids_meet_any_others(tmp_path, kind, other):
    for name, user, day in (("1", f"7::{kind}", 1), ("2", other, 2)):
        duckdb.sql(
            f"copy (select {user} user_id, date '2024-01-0{day}' as timestamp) to '{tmp_path}/{name}.parquet'"
        )
    assert rows("intertime", tmp_path)["user_id", "intertime"].rows() == [("7", 86_400)]
    assert rows("join", *sorted(tmp_path.iterdir()), on="user_id").height == 1


def test_uuids_are_text(tmp_path):
    uuid = "0e984725-c51c-4bf4-9960-e1c80e27aba0"
    duckdb.sql(f"copy (from (values ('{uuid}'::uuid), (null)) t(user_id)) to '{tmp_path}/in.parquet'")
    assert read(tmp_path)["user_id"].to_list() == [uuid, None]


def test_what_partition_folders_say(tmp_path):
    for folder in ("user_id=7.0/date=2024-01-01/user=NULL", "user_id=NULL/date=2024-01-01/user=NULL"):
        (tmp_path / "parts" / folder).mkdir(parents=True)
        (tmp_path / "parts" / folder / "0.tsv").write_text(
            "n\tts\n1\t2024-01-01 10:00\n2\t2024-01-01 10:01\n"
        )
    (tmp_path / "users.csv").write_text("user_id,name\n7,Ann\nNULL,Nobody\n")
    assert (
        rows("join", tmp_path / "parts", tmp_path / "users.csv", on="user_id")["name"].to_list()
        == ["Ann"] * 2
    )
    assert rows("intertime", tmp_path / "parts", key="user")["user"].to_list() == ["NULL"] * 3
    assert tsv_rows(wikiflow("cat", tmp_path / "parts").stdout)[0] == ["n", "ts", "user_id", "date", "user"]


def test_nested_json_stays_json(tmp_path):
    values = [{"p": "C:\\new\\dir", 'k"\t': ["\x01", "é\n"]}, ["a\\b"], {"plain": 1}]
    lines = [json.dumps({"z": value, "text": "[a\\b]"}) for value in values]
    (tmp_path / "in.jsonl").write_text("\n\n".join(lines))
    found = read(tmp_path)
    assert list(map(json.loads, found["z"])) == values and set(found["text"]) == {"[a\\b]"}


@pytest.mark.parametrize("job", ["intertime", "tfidf"])
def test_an_object_is_no_key_or_document(tmp_path, job):
    line = {"timestamp": "2024-01-01", "user": {"id": 1, "edits": 2}, "doc": "a", "text": ["one\ntwo"]}
    (tmp_path / "in.jsonl").write_text(json.dumps(line))
    with pytest.raises(WikiflowError, match="holds objects or lists"):
        rows(job, tmp_path)
