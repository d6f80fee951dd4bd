"""Shell commands, and Hadoop's rules for key fields."""

import functools
import itertools
import os
import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path
from unittest import mock

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, counters, tsv_rows, wikiflow

from wikiflow.core._fastgroup import sort_rows
from wikiflow.core.records import line_rows
from wikiflow.core.records._groups import joined_values
from wikiflow.core.records.keyfields import KeyFields, parse_specs


def in_order(lines, specs, fields=9):
    return shuffled([line.encode() for line in lines], KeyFields(fields, parse_specs(specs)), 1)[0]


def shuffled(lines, keys, partitions):
    text, found = b"".join(line + b"\n" for line in lines), [[] for _ in range(partitions)]
    for partition, rows in line_rows.rows_of(text, keys, partitions) if lines else ():
        found[partition] = joined_values(sort_rows(*rows)).decode().split("\n")[:-1]
    return found


@pytest.mark.parametrize(
    ("specs", "lines", "expected"),
    [
        ("-k1,1n", "7 1e3 2 -1 1.50 1.5 -0 0", "-1 -0 0 1e3 1.50 1.5 2 7"),
        ("-k1,1n", "1 Alice Adam", "Alice Adam 1"),
        (
            "-nr",
            "9 10 -2.5 99999999999999999999.1 99999999999999999999.2",
            "99999999999999999999.2 99999999999999999999.1 10 9 -2.5",
        ),
        ("-k 2,2", "a|b c a|a", "c a|a a|b"),
        ("-k2,2r", "c a|a a|ab a|b", "a|b a|ab a|a c"),
        ("-r -k1,1 -k2,2n", "a|10 b|1 a|9", "b|1 a|9 a|10"),
        ("-k1.2,1.3", "zab abz bab", "zab bab abz"),
    ],
)
def test_hadoops_order(specs, lines, expected):
    assert in_order(lines.replace("|", "\t").split(" "), specs) == expected.replace("|", "\t").split(" ")


fields = st.integers(-20, 20).map(str) | st.sampled_from(["a", "ab", "B", "é", "1.5", "-0.25"])


@settings(max_examples=30)
@given(
    st.lists(st.tuples(fields, fields).map("\t".join)),
    st.sampled_from(["-k1,1n -k2,2r", "-k2,2nr -k1,1", "-k2"]),
)
def test_order_against_unix_sort(lines, specs):
    text = "".join(line + "\n" for line in lines).encode()
    done = subprocess.run(
        ["sort", "-s", "-t\t", *specs.split()],
        input=text,
        capture_output=True,
        env=os.environ | {"LC_ALL": "C"},
    )
    assert in_order(lines, specs) == done.stdout.decode().splitlines()


def test_the_partition_is_javas_string_hash():
    keys = KeyFields(2, partition_by=parse_specs("-k1,1"))
    assert shuffled([b"hello\tx"], keys, 1000)[99162322 % 1000] == ["hello\tx"]


def cut(line, count, spec):
    """Hadoop's rule, a line at a time. None where the key is too short."""
    parts = line.split(b"\t")[:count]
    key = b"\t".join(parts)
    offsets = [0, *itertools.accumulate(len(part) + 1 for part in parts)]
    if len(parts) < spec.field or (start := offsets[spec.field - 1] + spec.character - 1) >= len(key):
        return None
    if not 0 < spec.end_field <= len(parts):
        return key[start:]
    return key[start : offsets[spec.end_field - 1] + (spec.end_character or len(parts[spec.end_field - 1]))]


def rank(line, count, spec):
    if (part := cut(line, count, spec)) is None:
        return ()
    minus, whole, fraction = re.match(rb"(-?)(\d*)(?:\.(\d*))?", part).groups(b"")
    return (Decimal((minus + b"0" + whole + b"." + fraction).decode()) if "n" in spec.flags else part,)


def java_hash(line, keys):
    parts = [cut(line, keys.count, spec) or b"" for spec in keys.partition_by or parse_specs("")]
    signed = memoryview(b"".join(parts)).cast("b")
    return functools.reduce(
        lambda value, byte: (31 * value + byte) % 2**31, signed, int(not keys.partition_by)
    )


pieces = st.sampled_from([*"\t\t\t--..0001259a\0\x01\x0bé", "7" * 125, "8" * 300, "x" * 17_000])
places = st.sampled_from(["1", "1", "2", "2", "3", "1.2", "2.3"])
one_spec = st.tuples(places, st.just("") | places.map(",{}".format), st.sampled_from(["", "n", "r", "nr"]))
some_specs = st.lists(one_spec.map(lambda parts: "-k" + "".join(parts)), max_size=3).map(
    lambda words: parse_specs(" ".join(words)) if words else ()
)


@settings(max_examples=80)
@given(
    st.lists(st.lists(pieces, max_size=8).map("".join).map(str.encode), min_size=5, max_size=25),
    st.builds(KeyFields, st.integers(1, 4), some_specs, some_specs),
    st.sampled_from([1, 3]),
    st.sampled_from([0, line_rows.MAX_GATHERED_BYTES]),
)
def test_any_specs_against_a_line_at_a_time(lines, keys, partitions, gathered):
    expected = list(lines)
    for spec in reversed(keys.sort_by or parse_specs("")):
        expected.sort(key=lambda line, spec=spec: rank(line, keys.count, spec), reverse="r" in spec.flags)
    chosen = [java_hash(line, keys) % partitions for line in expected]
    with mock.patch.object(line_rows, "MAX_GATHERED_BYTES", gathered):
        assert shuffled(lines, keys, partitions) == [
            [line.decode() for line, own in zip(expected, chosen, strict=True) if own == partition]
            for partition in range(partitions)
        ]


def test_every_kind_of_line_end_and_output(write):
    write("in", b"b\r\nc\ra\xff\n\nd")
    for mapper in ("cat", "cat -"):
        wikiflow("stream", "in", "--mapper", mapper, "--reducers", 1, "-o", "out.tsv", "--overwrite")
        assert Path("out.tsv").read_bytes() == b"\na\xff\nb\nc\nd\n"
    wikiflow("stream", "in", "--mapper", "grep '^[bd]'", "-o", "out.tb")
    assert wikiflow("cat", "out.tb").stdout == "b\nd\n"


def test_intertimes_with_a_script(write):
    script = f"""
        #!{sys.executable}
        import sys
        last = None, None
        for line in sys.stdin:
            user, time = line.split()
            if user == last[0]:
                print(user, int(time) - last[1], sep="\\t")
                print("reporter:counter:Gaps,found,1", file=sys.stderr)
            last = user, int(time)
        print("reporter:status:done\\nplain words", file=sys.stderr)
    """
    os.chmod(write("intertime.py", script), 0o755)
    write("in", "10\t100\n9\t5\n10\t20\n9\t30\n10\t3\n")
    flags = [
        "--mapper",
        "cat",
        "--reducer",
        "./intertime.py",
        "--key-fields",
        2,
        "--partition-by=-k1,1n",
        "--sort-by=-k1,1n -k2,2n",
    ]
    done = wikiflow("stream", "in", *flags)
    assert done.stdout == "9\t25\n10\t17\n10\t80\n"
    assert counters(done)["Gaps: found"] == 3
    assert "plain words" in done.stderr and "reporter" not in done.stderr
    assert sorted(tsv_rows(wikiflow("stream", "in", *flags, "--reducers", 3).stdout)) == sorted(
        tsv_rows(done.stdout)
    )


def test_one_reducer_answers_once_for_several_mappers(write):
    write("in", "word\n" * 250_000)
    assert wikiflow(
        "stream", "in", "--mapper", "cat", "--reducer", "wc -l", "--workers", 2
    ).stdout.split() == ["250000"]


def test_a_combiner_and_a_parameter(write):
    add = """awk -F'\t' '{n[$1] += $2} END {for (w in n) print w "\t" n[w]}' | sort"""
    mapper = """tr ' ' '\\n' | sed "s/$/\t$weight/" """
    done = wikiflow(
        "stream",
        "-",
        "--mapper",
        mapper,
        "--combiner",
        add,
        "--reducer",
        "cat",
        "--param",
        "weight=2",
        stdin=b"b a b\n",
    )
    assert done.stdout == "a\t2\nb\t4\n"


def test_a_mapper_may_stop_reading():
    assert wikiflow("stream", ROOT / "datasets" / "access.log", "--mapper", "head -c 2").stdout == "10\n"


def test_a_spec_that_hadoop_would_ignore_is_refused():
    assert "-rn is not" in wikiflow("stream", "-", "--sort-by=-rn", status=2).stderr
    assert "--key-fields 2" in wikiflow("stream", "-", "--sort-by=-k2,2", status=2).stderr


@pytest.mark.parametrize("name", ["pairs.tb", "pairs.seq"])
def test_a_file_of_pairs_keeps_its_keys(tmp_path, name):
    (tmp_path / "in.txt").write_text("a b b\n")
    wikiflow("run", ROOT / "examples/wordcount.py", tmp_path / "in.txt", "-o", tmp_path / name)
    assert wikiflow("stream", tmp_path / name, "--mapper", "cat").stdout == "a\t1\nb\t2\n"


def test_a_command_reads_a_tables_rows_as_fields(tmp_path):
    path, program = tmp_path / "rows.parquet", tmp_path / "program.py"
    pl.DataFrame({"ip": ["a", None], "count": [1, 2], "bot": [True, False]}).write_parquet(path)
    program.write_text("import wikiflow\nif __name__ == '__main__': wikiflow.run('cut -f1-')\n")
    assert wikiflow("stream", path, "--mapper", "cat").stdout == "a\t1\ttrue\n\t2\tfalse\n"
    assert wikiflow("run", program, path).stdout == "a\t1\ttrue\n\t2\tfalse\n"
