"""Dumbo's less usual options, and programs that launch more than once."""

import zipfile

import pytest
from support import counters, wikiflow

PARSERS = """
class Pairs:
    def parse(self, line):
        name, number = line.split(",")
        return name, int(number)

class Record:
    def set(self, name, number):
        return name.upper(), number
"""
PROGRAM = """
    import wikiflow, parsers
    bonus = []

    def mapper(key, value):
        yield value[0], value[1] + sum(bonus)

    def runner(job):
        job.initializer = lambda: bonus.append(100)
        job.additer(mapper, wikiflow.sumreducer)

    wikiflow.main(runner)
"""
ECHO = "import wikiflow\ndef mapper(key, value): yield key, value\n"


@pytest.fixture
def egg(write):
    write("in.txt", "a,1\nb,2\nbad\na,5\n")
    write("prog.py", PROGRAM)
    with zipfile.ZipFile("lib.egg", "w") as archive:
        archive.writestr("parsers.py", PARSERS)


@pytest.mark.parametrize(
    "arguments",
    [
        "start prog.py -input in.txt -libegg lib.egg -parser parsers.Pairs",
        "run prog.py in.txt --libegg lib.egg --opt parser=parsers.Pairs",
    ],
)
def test_a_parser_from_an_egg_and_an_initializer(egg, arguments):
    done = wikiflow(*arguments.split())
    assert (done.stdout, counters(done)["bad records"]) == ("a\t206\nb\t102\n", 1)


def test_a_record_class_gets_each_values_items(egg, write):
    write("in.code", "0\t('a', 1)\n")
    flags = "-input in.code -inputformat code -libegg lib.egg -record parsers.Record"
    assert wikiflow("start", "prog.py", *flags.split()).stdout == "A\t101\n"


def test_a_missing_egg_is_named(egg):
    assert "nope.egg: there is no" in wikiflow("run", "prog.py", "--libegg=nope.egg", status=2).stderr


def test_raw_output_and_a_flag_that_says_true(write):
    write("in.txt", "a\nb\n")
    write("prog.py", ECHO + "wikiflow.run(mapper)")
    assert wikiflow("start", "prog.py", "in.txt", "-outputformat", "raw").stdout == "ab"
    assert wikiflow("start", "prog.py", "in.txt", "-addpath", "true").stdout.startswith("in.txt\t0\ta\n")


@pytest.mark.parametrize(
    ("command", "launches", "status"),
    [
        ("run", "wikiflow.run(mapper)\nwikiflow.run(mapper)", 2),
        ("start", "for _ in 1, 2:\n    wikiflow.run(mapper)", 2),
        ("run", "if mapper:\n    wikiflow.run(mapper)\nelse:\n    wikiflow.run(None)", 0),
    ],
)
def test_a_second_launch_is_not_skipped_silently(write, command, launches, status):
    write("in.txt", "a\n")
    write("prog.py", ECHO + launches)
    done = wikiflow(command, "prog.py", "in.txt", status=status)
    assert ("launches again" in done.stderr, done.stdout) == ((True, "") if status else (False, "0\ta\n"))
