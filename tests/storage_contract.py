"""What the helper, its commands and a run's inputs and outputs do on every kind of storage.

A test module subclasses these, and defines a `place` fixture: the URL of a folder that holds nothing yet.
"""

import gzip
import json
import random

import pytest
from support import ROOT, counters, wikiflow

from wikiflow import hdfs

HISTORY = ROOT / "datasets" / "history.xml.bz2"


def write(path, data=b"x"):
    with hdfs.open(path, "wb") as file:
        file.write(data)


def read(path):
    with hdfs.open(path, "rb") as file:
        return file.read()


def names(place):
    return [entry.path.removeprefix(f"{place}/") for entry in hdfs.ls(place, recursive=True)]


class HelperContract:
    def test_text_is_read_by_line(self, place):
        lines = [f"línea {number}\n" for number in range(200_000)]
        with hdfs.open(f"{place}/a/b.txt", "w") as file:
            file.writelines(lines)
        with hdfs.open(f"{place}/a/b.txt") as file:
            assert list(file) == lines

    def test_bytes_are_read_from_any_position(self, place):
        data = random.Random(1).randbytes(20 << 20)
        write(f"{place}/data", data)
        entry = hdfs.stat(f"{place}/data")
        assert (entry.path, entry.name, entry.size, entry.is_folder) == (
            f"{place}/data",
            "data",
            len(data),
            False,
        )
        with hdfs.open(f"{place}/data", "rb") as file:
            for start in (17 << 20, 3, len(data) - 5, len(data)):
                file.seek(start)
                assert file.read(100) == data[start : start + 100]
        assert read(f"{place}/data") == data

    def test_a_failed_write_leaves_the_old_file_and_nothing_else(self, place):
        write(f"{place}/kept", b"old")
        with pytest.raises(ZeroDivisionError), hdfs.open(f"{place}/kept", "wb") as file:
            file.write(bytes(20 << 20))
            raise ZeroDivisionError
        assert (names(place), read(f"{place}/kept")) == (["kept"], b"old")

    def test_errors_have_the_usual_classes(self, place):
        write(f"{place}/folder/file")
        with pytest.raises(FileNotFoundError, match="missing"):
            hdfs.open(f"{place}/missing")
        with pytest.raises(FileExistsError):
            hdfs.open(f"{place}/folder/file", "x").__enter__()
        with pytest.raises(IsADirectoryError):
            hdfs.open(f"{place}/folder")

    def test_odd_names_are_literal(self, place):
        odd = ["100%25", "a b#c", "a*", "a[1]", "ab", "empty", "é,ü"]
        for name in odd:
            write(f"{place}/{name}", b"" if name == "empty" else name.encode())
        assert names(place) == odd
        assert [read(f"{place}/{name}") for name in odd] == [
            name.replace("empty", "").encode() for name in odd
        ]
        hdfs.rm(f"{place}/a*")
        assert names(place) == [name for name in odd if name != "a*"]

    def test_glob(self, place):
        for name in ("2025/12/a.log", "2026/01/a.log", "2026/01/b.txt", "2026/02/c.log", "2026/02/.d.log"):
            write(f"{place}/{name}")
        assert hdfs.glob(f"{place}/2026/*/*.log") == [f"{place}/2026/01/a.log", f"{place}/2026/02/c.log"]
        assert hdfs.glob(f"{place}/**/a.lo?") == [f"{place}/2025/12/a.log", f"{place}/2026/01/a.log"]
        assert hdfs.glob(f"{place}/2027/*") == []

    def test_cp_and_mv(self, place):
        write(f"{place}/in/a", b"1")
        write(f"{place}/in/sub/b", b"2")
        hdfs.cp(f"{place}/in", f"{place}/copy")
        hdfs.mv(f"{place}/in", f"{place}/new/")
        hdfs.mv(f"{place}/copy/a", f"{place}/copy/sub")
        files = [name for name in names(place) if not hdfs.stat(f"{place}/{name}").is_folder]
        assert files == ["copy/sub/a", "copy/sub/b", "new/in/a", "new/in/sub/b"]
        with pytest.raises(FileExistsError):
            hdfs.mv(f"{place}/copy/sub/a", f"{place}/copy/sub/b")
        with pytest.raises(OSError, match="lies within it"):
            hdfs.cp(f"{place}/new", f"{place}/new/in")
        hdfs.mv(f"{place}/copy/sub/a", f"{place}/copy/sub/b", overwrite=True)
        assert (names(f"{place}/copy/sub"), read(f"{place}/copy/sub/b")) == (["b"], b"1")

    def test_commands(self, place, tmp_path):
        (tmp_path / "up" / "logs").mkdir(parents=True)
        (tmp_path / "up" / "logs" / "a.log").write_text("hello\n")
        wikiflow("exists", f"{place}/logs", status=1)
        wikiflow("put", tmp_path / "up" / "logs", f"{place}/")
        again = wikiflow("put", tmp_path / "up" / "logs" / "a.log", f"{place}/logs", status=1)
        assert "--overwrite" in again.stderr
        size, _, path = wikiflow("ls", f"{place}/logs").stdout.split()
        assert (size, path) == ("6", f"{place}/logs/a.log")
        wikiflow("get", f"{place}/logs/*.log", cwd=tmp_path / "up")
        assert (tmp_path / "up" / "a.log").read_text() == "hello\n"
        assert "-r" in wikiflow("rm", f"{place}/logs", status=1).stderr
        wikiflow("exists", f"{place}/logs/a.log")
        wikiflow("rm", "-r", f"{place}/logs")
        assert not hdfs.exists(f"{place}/logs")


class RunContract:
    def test_a_local_run_reads_and_writes_there(self, place):
        expected = wikiflow("run", "intertime", HISTORY)
        hdfs.put(HISTORY, f"{place}/in/")
        write(f"{place}/in/_SUCCESS", b"")
        run = ("run", "intertime", f"{place}/in", "-o", f"{place}/gaps.tsv.gz")
        assert counters(wikiflow(*run)) == counters(expected)
        assert gzip.decompress(read(f"{place}/gaps.tsv.gz")).decode() == expected.stdout
        assert json.loads(read(f"{place}/gaps.tsv.gz.run.json"))["rows"] == counters(expected)["rows written"]
        assert "--overwrite" in wikiflow(*run, status=2).stderr
        assert "up to date" in wikiflow(*run, "--if-changed").stderr
        assert wikiflow("cat", f"{place}/gaps.tsv.gz").stdout == expected.stdout
        assert [entry.name for entry in hdfs.ls(place)] == ["gaps.tsv.gz", "gaps.tsv.gz.run.json", "in"]

    def test_a_failed_run_keeps_the_old_output(self, place):
        write(f"{place}/cut.xml.bz2", HISTORY.read_bytes()[:-2000])
        write(f"{place}/out.tsv", b"old")
        done = wikiflow(
            "run", "revisions", f"{place}/cut*", "-o", f"{place}/out.tsv", "--overwrite", status=1
        )
        assert f"{place}/cut.xml.bz2" in done.stderr
        assert (names(place), read(f"{place}/out.tsv")) == (["cut.xml.bz2", "out.tsv"], b"old")

    def test_an_input_is_never_the_output(self, place):
        hdfs.put(HISTORY, f"{place}/in/")
        done = wikiflow("run", "revisions", f"{place}/in/*", "-o", f"{place}/in/", "--overwrite", status=2)
        assert "input" in done.stderr
        assert names(place) == ["in", f"in/{HISTORY.name}"]
