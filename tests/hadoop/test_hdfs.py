import os
import subprocess

import pytest
from storage_contract import HISTORY, HelperContract, RunContract, names, read, write
from support import ROOT, wikiflow

from wikiflow import hdfs
from wikiflow.storage.publish import open_output


class TestHdfs(HelperContract, RunContract):
    pass


def test_hadoops_own_shell_sees_the_same_files(place):
    write(f"{place}/ours", b"from Python\n")
    short = place.replace("127.0.0.1:8020", "")
    subprocess.run(["hadoop", "fs", "-cp", f"{place}/ours", f"{place}/theirs"], check=True)
    assert read(f"{short}/theirs") == b"from Python\n"


def test_mkdir(place):
    hdfs.mkdir(f"{place}/a/b")
    hdfs.mkdir(f"{place}/a/b")
    assert names(place) == ["a", "a/b"]


def test_a_refusal_gives_the_servers_reason_without_its_stack(place):
    hdfs.mkdir(place)
    stranger = os.environ | {"HADOOP_USER_NAME": "stranger"}
    for command in (["put", HISTORY, place], ["run", "revisions", HISTORY, "-o", f"{place}/out.tsv"]):
        (line,) = wikiflow(*command, env=stranger, status=1).stderr.splitlines()
        assert "Permission denied: user=stranger" in line


def test_a_second_run_on_one_output_exits_75(place):
    first = open_output(f"{place}/out.tsv")
    wikiflow("run", "revisions", HISTORY, "-o", f"{place}/out.tsv", status=75)
    first.close()
    wikiflow("run", "revisions", HISTORY, "-o", f"{place}/out.tsv")


def test_a_quiet_run_says_nothing(place):
    assert wikiflow("run", "revisions", HISTORY, "-q", "-o", f"{place}/out.tsv").stderr == ""


def test_a_folder_replaces_a_folder(place):
    run = ("run", ROOT / "examples" / "splitcount.py")
    wikiflow(*run, ROOT / "examples" / "data" / "books", "-o", f"{place}/out")
    before = names(f"{place}/out")
    write(f"{place}/one.txt", b"word\n")
    wikiflow(*run, f"{place}/one.txt", "-o", f"{place}/out", "--overwrite")
    assert len(names(f"{place}/out")) == 2 < len(before)
    assert [entry.name for entry in hdfs.ls(place)] == ["one.txt", "out", "out.run.json"]


def test_the_next_run_undoes_half_a_swap(place):
    killed = open_output(f"{place}/out")
    killed.close()
    write(f"{killed.staging}/old/part-00000", b"last night's")
    write(f"{killed.staging}/output/part-00000", b"unpublished")
    open_output(f"{place}/out").close()
    assert (names(place), read(f"{place}/out/part-00000")) == (["out", "out/part-00000"], b"last night's")


@pytest.mark.parametrize("suffix", ["", "/*"])
def test_the_parts_of_an_unfinished_job_are_refused(place, suffix):
    hdfs.put(HISTORY, f"{place}/part-00000")
    hdfs.mkdir(f"{place}/_temporary")
    assert "has not finished" in wikiflow("run", "revisions", place + suffix, status=1).stderr
