"""Hadoop's own classes: as parts of a step, as the judge of SequenceFiles, and in the classic recipe."""

import glob
import io
import itertools
import os
import shlex
import subprocess
import zipfile
from collections import Counter

import pytest
from on_cluster import assert_ran_on_yarn, on_hadoop, program, streaming
from storage_contract import read
from support import ROOT, WIKIFLOW, counters, wikiflow

from wikiflow import hdfs, typedbytes

LIB = "org.apache.hadoop.mapred.lib"
EDITS = ROOT / "datasets" / "edits.tsv"
TEXT = "to be or not to be\nthat is the question\n"
WORDS = Counter(TEXT.split())
PAIRS = [(n, ("é" * (n % 90), [n / 2, True], {"bytes": b"\xff" * 3})) for n in range(-5, 20_000)]


def lines(pairs):
    return "".join(f"{key}\t{value}\n" for key, value in sorted(pairs))


def as_typed_bytes(pairs):
    typedbytes.PairedOutput(data := io.BytesIO()).writes(pairs)
    return data.getvalue()


def test_a_java_mapper_and_reducer_feed_a_python_step(tmp_path):
    job = program(
        tmp_path,
        f"""
        import wikiflow

        def doubled(word, number):
            yield word, 2 * number

        def runner(job):
            job.additer("{LIB}.TokenCountMapper", "{LIB}.LongSumReducer")
            job.additer(doubled)

        wikiflow.main(runner)
        """,
    )
    (tmp_path / "_odd, name").write_text(TEXT)
    classes = ["key.class=org.apache.hadoop.io.Text", "value.class=org.apache.hadoop.io.LongWritable"]
    settings = [word for setting in classes for word in ("-D", f"mapreduce.map.output.{setting}")]
    done = on_hadoop("run", job, tmp_path / "_odd, name", *settings)
    assert done.stdout == lines((word, 2 * number) for word, number in WORDS.items())
    assert counters(done) == {"records read": 2, "rows written": len(WORDS)}


def test_java_formats_and_a_partitioner_round_a_python_mapper_and_reducer(tmp_path, place):
    """The input format comes from a --libjar. Its keys and values are the fields before and after a tab."""
    (tmp_path / "Fields.java").write_text(
        "package own; public class Fields extends org.apache.hadoop.mapred.KeyValueTextInputFormat {}"
    )
    jars = glob.glob(os.path.expandvars("$HADOOP_HOME/share/hadoop/common/lib/hadoop-*.jar"))
    subprocess.run(
        ["javac", "-proc:none", "-cp", ":".join(jars), "-d", tmp_path, tmp_path / "Fields.java"], check=True
    )
    with zipfile.ZipFile(tmp_path / "own.jar", "w") as jar:
        jar.write(tmp_path / "own" / "Fields.class", "own/Fields.class")
    job = program(
        tmp_path,
        f"""
        import wikiflow

        def mapper(name, text):
            for word in text.split():
                yield word, len(name)

        formats = dict(inputformat="own.Fields", outputformat="org.apache.hadoop.mapred.TextOutputFormat")
        wikiflow.run(mapper, wikiflow.sumreducer, partitioner="{LIB}.HashPartitioner", opts=formats)
        """,
    )
    (tmp_path / "in").write_text("".join(f"abc\t{line}\n" for line in TEXT.splitlines()))
    done = on_hadoop(
        "run", job, tmp_path / "in", "-o", f"{place}/out", "--libjar", tmp_path / "own.jar", "--reducers", 2
    )
    assert counters(done) == {"records read": 2, "rows written": len(WORDS)}

    def partition(word):
        code = 1
        for byte in typedbytes.dumps(word):
            code = (31 * code + byte) % 2**32
        return code % 2**31 % 2

    expected = [
        lines((word, 3 * n) for word, n in WORDS.items() if partition(word) == part) for part in (0, 1)
    ]
    assert sorted(read(part).decode() for part in hdfs.glob(f"{place}/out/part-*")) == sorted(expected)


def test_a_java_reducer_after_a_python_mapper(tmp_path):
    source = f"""
        import wikiflow

        def mapper(key, line):
            yield line, (None, 1.5)

        wikiflow.run(mapper, "{LIB}.IdentityReducer")
    """
    done = on_hadoop("run", program(tmp_path, source), "-", stdin=b"aa\nb\n")
    assert done.stdout == "b\t\t1.5\naa\t\t1.5\n"  # Hadoop sorts typed bytes by length first


@pytest.mark.parametrize("extension", ["seq", "record.seq", "block.seq"])
def test_dumptb_reads_our_sequence_files(tmp_path, place, extension):
    (tmp_path / "in.tb").write_bytes(data := as_typed_bytes(PAIRS))
    identity = program(tmp_path, "import wikiflow\nwikiflow.run(wikiflow.identitymapper)")
    wikiflow("run", identity, tmp_path / "in.tb", "-o", f"{place}/out.{extension}")
    assert streaming("dumptb", f"{place}/out.{extension}").stdout == data


@pytest.mark.parametrize("kind", ["NONE", "RECORD", "BLOCK"])
def test_we_read_the_sequence_files_of_loadtb(tmp_path, place, monkeypatch, kind):
    (conf := tmp_path / "conf").mkdir()
    entry = f"<property><name>io.seqfile.compression.type</name><value>{kind}</value></property>"
    (conf / "core-site.xml").write_text(f"<configuration>{entry}</configuration>")
    with monkeypatch.context() as patch:
        patch.setenv("HADOOP_CONF_DIR", str(conf))
        streaming("loadtb", f"{place}/in", stdin=(data := as_typed_bytes(PAIRS)))
    flags = read(f"{place}/in").split(b"TypedBytesWritable")[2][:2]
    assert flags == bytes([kind != "NONE", kind == "BLOCK"])
    identity = program(tmp_path, "import wikiflow\nwikiflow.run(wikiflow.identitymapper)")
    wikiflow("run", identity, f"{place}/in", "-o", tmp_path / "out.tb")
    assert (tmp_path / "out.tb").read_bytes() == data


def test_we_read_snappy_blocks_of_long_and_text(place):
    hdfs.put(EDITS, f"{place}/in")
    compress = "mapreduce.output.fileoutputformat.compress"
    settings = [
        f"{compress}=true",
        f"{compress}.type=BLOCK",
        f"{compress}.codec=org.apache.hadoop.io.compress.SnappyCodec",
    ]
    settings += ["mapreduce.job.maps=1", "io.compression.codec.snappy.buffersize=4096"]
    streaming(
        *(word for setting in settings for word in ("-D", setting)),
        *("-input", f"{place}/in", "-output", f"{place}/out", "-numReduceTasks", 0),
        *(
            "-mapper",
            f"{LIB}.IdentityMapper",
            "-outputformat",
            "org.apache.hadoop.mapred.SequenceFileOutputFormat",
        ),
    )
    header = read(f"{place}/out/part-00000")[:150]
    assert all(name in header for name in (b"LongWritable", b"io.Text", b"SnappyCodec"))
    rows = EDITS.read_text().splitlines(keepends=True)
    offsets = itertools.accumulate(map(len, rows), initial=0)
    assert wikiflow("cat", f"{place}/out").stdout == "".join(
        f"{at}\t{row}" for at, row in zip(offsets, rows, strict=False)
    )


def test_the_classic_recipe(tmp_path, place):
    table = "".join("\t".join(line.split("\t")[2:]) for line in EDITS.read_text().splitlines(keepends=True))
    (tmp_path / "edits.tsv").write_text(table)
    hdfs.put(tmp_path / "edits.tsv", f"{place}/")
    settings = [
        "stream.num.map.output.key.fields=2",
        f"mapreduce.job.output.key.comparator.class={LIB}.KeyFieldBasedComparator",
        "mapreduce.partition.keycomparator.options=-k1,1 -k2,2",
        "mapreduce.partition.keypartitioner.options=-k1,1",
        "stream.reduce.output=keyonlytext",
    ]
    reducer = [WIKIFLOW, "run", "intertime", "-", "--sorted", "--columns", "user_id,timestamp", "--no-header"]
    done = streaming(
        *(word for setting in settings for word in ("-D", setting)),
        *("-input", f"{place}/edits.tsv", "-output", f"{place}/out", "-numReduceTasks", 2),
        *(
            "-partitioner",
            f"{LIB}.KeyFieldBasedPartitioner",
            "-mapper",
            "cat",
            "-reducer",
            shlex.join(reducer),
        ),
    )
    assert_ran_on_yarn(done.stderr.decode())
    found = b"".join(map(read, hdfs.glob(f"{place}/out/part-*"))).decode()
    expected = wikiflow("run", "intertime", tmp_path / "edits.tsv", "--no-header").stdout
    assert expected and sorted(found.splitlines()) == sorted(expected.splitlines())
