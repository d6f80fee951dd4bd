"""Shell commands, and Hadoop's rules for key fields."""

import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, counters, tsv_rows, wikiflow

from wikiflow.core.records._pairtable import key_bytes
from wikiflow.core.records.keyfields import KeyFields, parse_specs


def in_order(lines, specs, fields=9):
    keyed = KeyFields(fields, parse_specs(specs)).keyed([line.encode() for line in lines], 1)
    return [line.decode() for _, line in sorted(keyed, key=lambda pair: key_bytes(pair[0]))]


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
    assert (
        KeyFields(2, partition_by=parse_specs("-k1,1")).partition([b"hello", b"x"], 1000) == 99162322 % 1000
    )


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
