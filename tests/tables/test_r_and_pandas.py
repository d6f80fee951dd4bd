"""The calls in docs/r-and-pandas.md, run as they stand on awkward user names."""

import os
import re
import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import duckdb
import polars as pl
import pytest
from support import ROOT
from table_support import AWKWARD_NAMES

import wikiflow

START = datetime(2014, 10, 25, 13, 2, 53, tzinfo=UTC)
EXPECTED = sorted((name, START.timestamp() + 90, 90) for name in AWKWARD_NAMES)


@pytest.fixture(scope="module", params=["intertimes.tsv", "intertimes.tsv.gz"])
def output(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("output")
    events = [
        ("testwiki", user or None, name, "account", 2 * user + later, START + timedelta(seconds=90 * later))
        for user, name in enumerate(AWKWARD_NAMES)
        for later in (0, 1)
    ]
    columns = ["wiki", "user_id", "user_text", "user_kind", "rev_id", "timestamp"]
    pl.DataFrame(events, columns, orient="row").write_parquet(folder / "events.parquet")
    wikiflow.run_job("intertime", folder / "events.parquet", folder / request.param)
    return folder / request.param


def documented_call(heading, output):
    page = (ROOT / "docs" / "r-and-pandas.md").read_text()
    return re.search(rf"## {heading}\n.*?```\w+\n(.*?)```", page, re.DOTALL)[1].replace(
        "intertimes.tsv", str(output)
    )


@pytest.mark.parametrize("heading", ["From Python", "pandas"])
def test_python(output, heading):
    exec(documented_call(heading, output), names := {})
    rows = names["table"].itertuples()
    assert sorted((row.user_text, row.timestamp.timestamp(), row.intertime) for row in rows) == EXPECTED


def test_duckdb(output):
    query = f"SELECT user_text, epoch(timestamp), intertime FROM ({documented_call('DuckDB', output)})"
    assert sorted(duckdb.sql(query).fetchall()) == EXPECTED


@pytest.mark.parametrize("heading", ["Base R", "readr"])
def test_r(output, heading):
    if not shutil.which("Rscript") and not os.environ.get("CI"):
        pytest.skip("no R")
    script = output.with_name("read.R")
    script.write_text(
        documented_call(heading, output)
        + """
        stopifnot(!anyNA(table$user_text))
        names <- sapply(table$user_text, function(name) paste(charToRaw(name), collapse = ""))
        cat(paste(names, as.numeric(table$timestamp), table$intertime), sep = "\\n")
        """
    )
    done = subprocess.run(["Rscript", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = map(str.split, done.stdout.splitlines())
    assert sorted((bytes.fromhex(name).decode(), float(at), int(gap)) for name, at, gap in rows) == EXPECTED
