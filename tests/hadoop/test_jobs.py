"""Every built-in job, every example and `stream` give a local run's rows and counters."""

import gzip
import io
import shlex

import polars as pl
import pytest
from on_cluster import applications, job_counters, on_hadoop, same_as_local
from support import ROOT, counters, wikiflow

import wikiflow as library
from wikiflow import hdfs
from wikiflow.jobs import BUILT_IN

HISTORY, EDITS, LOG = (ROOT / "datasets" / name for name in ("history.xml.bz2", "edits.tsv", "access.log"))


def test_every_built_in_job_has_a_test():
    assert all(any(name.startswith(f"test_{job}") for name in globals()) for job in BUILT_IN)


def test_intertime_on_a_dump():
    same_as_local("run", "intertime", HISTORY, cluster=["--reducers", 2])


def test_intertime_has_fractions_everywhere_if_one_mapper_saw_one(tmp_path):
    rows = [f"{number % 7}\t2026-01-01T00:{number // 60:02}:{number % 60:02}Z\n" for number in range(600)]
    (tmp_path / "in.tsv").write_text("user_id\ttimestamp\n" + "".join(rows) + "1\t2026-01-02T00:00:00.5Z\n")
    done = same_as_local(
        "run", "intertime", tmp_path / "in.tsv", cluster=["--reducers", 3, "--split-size", "8K"]
    )
    assert "\t7.0\n" in done.stdout


def test_sessions_from_a_pipe_are_sampled_as_they_are_locally():
    sampled = ("run", "sessions", "-", "--sample", 20, "--label", "a b")
    same_as_local(*sampled, cluster=["--reducers", 3], ordered=True, stdin=gzip.compress(EDITS.read_bytes()))


def test_ipcount_ends_in_one_ranking():
    cluster = ["--reducers", 2, "--split-size", "70K"]
    same_as_local("run", "ipcount", LOG, "--excludes", "datasets/excludes.txt", cluster=cluster, ordered=True)


def test_join():
    same_as_local(
        "run", "join", "-c", "conf/join.yaml", "-o", "-", "--how", "full", cluster=["--reducers", 2]
    )


def test_tfidf():
    same_as_local("run", "tfidf", "examples/data/books", cluster=["--split-size", "1G"])


def test_reverts():
    same_as_local("run", "reverts", HISTORY, "--allow-partial")


def test_revisions_keep_a_dumps_order():
    same_as_local("run", "revisions", HISTORY, ordered=True)


def test_revisions_of_a_compressed_dump_are_split_over_mappers():
    """Streaming's own XML reader finds no page in a bzip2 file, and succeeds."""
    run = ["run", "revisions", HISTORY, "--keep-duplicates"]
    done = same_as_local(*run, cluster=["--split-size", "120K"], ordered=True)
    assert job_counters(done.stderr)["Launched map tasks"] >= 3


def test_an_output_on_hdfs_is_a_folder_of_parts(place, tmp_path):
    hdfs.put(EDITS, f"{place}/in/")
    wikiflow("run", "ipcount", LOG, "-o", f"{place}/gaps.parquet")  # to be replaced
    (tmp_path / "job.yaml").write_text(
        f"input: {place}/in\noutput: {place.replace('127.0.0.1:8020', '')}/gaps.parquet\noverwrite: yes\n"
        "hadoop:\n  queue: research\n  name: Ann's gaps, v2\n  reducers: 2\n"
        "  D: {mapreduce.job.tags: nightly}\n"
    )
    done = on_hadoop("run", "intertime", "-c", tmp_path / "job.yaml")
    (application,) = applications(done.stderr)
    assert (application["name"], application["queue"]) == ("Ann's gaps, v2", "root.research")
    assert application["applicationTags"] == "nightly"  # although the command line has a -D too
    assert [entry.name for entry in hdfs.ls(place)] == ["gaps.parquet", "gaps.parquet.run.json", "in"]
    parts = [entry.name for entry in hdfs.ls(f"{place}/gaps.parquet")]
    assert parts == ["_SUCCESS", "part-00000.parquet", "part-00001.parquet"]
    local = wikiflow("run", "intertime", EDITS, "-o", tmp_path / "gaps.parquet")
    assert counters(done) == counters(local)
    found, expected = library.read(f"{place}/gaps.parquet"), pl.read_parquet(tmp_path / "gaps.parquet")
    assert found.sort(found.columns).equals(expected.sort(expected.columns))
    with hdfs.open(f"{place}/gaps.parquet/part-00001.parquet", "rb") as part:
        assert 0 < pl.read_parquet(io.BytesIO(part.read())).height < expected.height


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda file: file.stem)
def test_example(example, place, tmp_path):
    command = example.read_text().partition("Example:\n")[2].partition("\n")[0]
    arguments = shlex.split(command.partition(" -o ")[0])[1:]
    if "getpath" not in example.read_text():
        same_as_local(*arguments)
        return
    local = wikiflow(*arguments, "-o", tmp_path / "out", cwd=ROOT)
    assert counters(on_hadoop(*arguments, "-o", f"{place}/out")) == counters(local)
    hdfs.get(f"{place}/out", tmp_path / "fetched")
    ours, theirs = (
        {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("part-*")}
        for folder in (tmp_path / "out", tmp_path / "fetched")
    )
    assert len(ours) > 1 and theirs == ours


def test_stream_with_key_fields_and_a_shipped_script(tmp_path):
    """In Streaming's text mode an empty value gains a tab, and a bad byte becomes U+FFFD."""
    (tmp_path / "in").write_bytes(b"10\t2\n9\t10\n9\t9\nalone\n-1\t\xff\n10\t1\tx\n")
    (tmp_path / "number.sh").write_text("#!/bin/sh\necho reporter:counter:own,runs,1 >&2\ncat -nv\n")
    (tmp_path / "number.sh").chmod(0o755)
    order = ["--key-fields", 2, "--partition-by=-k1,1", "--sort-by=-k1,1n -k2,2n", "--reducers", 2]
    same_as_local(
        "stream", "in", "--mapper", "cat", "--reducer", "./number.sh", *order, ordered=True, cwd=tmp_path
    )
