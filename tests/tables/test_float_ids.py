"""An id column with gaps, as pandas saves it: `1.0`."""

import pandas as pd
import pytest
from support import ROOT, tsv_rows, wikiflow

from wikiflow import read, run_job

DUMP = ROOT / "datasets" / "history.xml.bz2"
SAVERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "parquet": lambda table, path: table.to_parquet(path),
}


def saved(path, **columns):
    SAVERS[path.suffix[1:]](pd.DataFrame(columns), path)
    return path


def rows(*arguments, **options):
    return run_job(*arguments, **options).to_polars().rows()


@pytest.mark.parametrize("kind", SAVERS)
def test_they_join_whole_numbers(tmp_path, kind):
    floats = saved(tmp_path / f"a.{kind}", name=["x, y"] * 33, id=[None] * 30 + [1, 10, 7])
    whole = saved(tmp_path / "b.csv", id=["1", "10", "007"], score=["1.0", "2.0", "3.0"])
    assert sorted(rows("join", [floats, whole], on="id")) == [("x, y", "1", "1.0"), ("x, y", "10", "2.0")]
    assert sorted(rows("join", [whole, floats], on="id", how="anti")) == [("007", "3.0")]


def test_they_join_a_dump_from_a_pipe():
    revision = read(DUMP)["rev_id"][0]
    done = wikiflow("run", "join", "-", DUMP, "--on", "rev_id", stdin=b"rev_id,n\n,a\n%d.0,b\n" % revision)
    assert [row[:2] for row in tsv_rows(done.stdout)[1:]] == [[str(revision), "b"]]


@pytest.mark.parametrize("others", [["1.0", "2.0"], ["1.0", "1.1", "1"]])
def test_keys_that_no_file_has_as_whole_numbers_stay_as_typed(tmp_path, others):
    sides = saved(tmp_path / "a.csv", version=["1.0", "3.0"]), saved(tmp_path / "b.csv", version=others)
    assert rows("join", sides, on="version") == [("1.0",)]


@pytest.mark.parametrize("days", [2, 12])
@pytest.mark.parametrize(("column", "options"), [("user_id", {}), ("who", {"key": "who"})])
def test_a_user_is_one_user_in_days_with_and_without_gaps(tmp_path, days, column, options):
    for day in range(1, days + 1):
        ids = [5, None] if day == days else [5]
        saved(tmp_path / f"{day:02}.csv", **{column: ids}, timestamp=f"2020-01-{day:02}")
    assert [(row[0], row[-1]) for row in rows("intertime", tmp_path, **options)] == [("5", 86400)] * (
        days - 1
    )


@pytest.mark.parametrize("kind", SAVERS)
@pytest.mark.parametrize("names", [{}, {"user_text": ["Ann", "Ann", "10.0.0.1", "10.0.0.2", None]}])
def test_zero_is_no_account(tmp_path, kind, names):
    times = [f"2020-01-0{day}" for day in range(1, 6)]
    table = saved(tmp_path / f"a.{kind}", user_id=[1, 1, 0, 0, None], timestamp=times, **names)
    assert [(float(row[0]), row[-1]) for row in rows("intertime", table)] == [(1, 86400)]
    assert len(rows("sessions", table, cutoff="2d")) == (3 if names else 1)
