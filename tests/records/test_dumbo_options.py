"""Dumbo's less usual options, and programs that launch more than once."""

import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support import counters, wikiflow

from wikiflow import run_job
from wikiflow.core.errors import UsageError
from wikiflow.core.records.script import Script
from wikiflow.runners.records.worker import Task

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


@pytest.mark.parametrize("arguments", [["-c", "conf/prog.yaml"], ["--workers", 1]])
def test_an_egg_in_a_config_serves_the_programs_top_level(egg, write, arguments):
    write("conf/prog.yaml", "input: ../in.txt\nlibegg: ../lib.egg\nopt: parser=parsers.Pairs\n")
    assert wikiflow("run", "prog.py", *arguments).stdout == "a\t206\nb\t102\n"


def test_the_default_configs_egg_is_not_applied_to_other_inputs(egg, write):
    write("conf/prog.yaml", "libegg: ../lib.egg\n")
    assert "No module named 'parsers'" in wikiflow("run", "prog.py", "in.txt", status=1).stderr


def test_each_job_of_a_batch_and_of_a_script_imports_from_its_own_library(write):
    write("in.txt", "x\n")
    write("prog.py", "import wikiflow, own\nwikiflow.run(lambda key, line: [(own.NAME, line)])")
    for name in "abc":
        write(f"lib/{name}/own.py", f"NAME = {name!r}")
    write("lib/c.yaml", "job: ../prog.py\nlibegg: [c]")
    batch = """
        defaults: {input: in.txt, libegg: lib/a, workers: 0}
        jobs:
          a: {job: prog.py, output: a.txt}
          b: {job: prog.py, output: b.txt, libegg: lib/b}
          c: {config: lib/c.yaml, output: c.txt}
    """
    wikiflow("batch", write("batch.yaml", batch))
    assert [Path(f"{name}.txt").read_text() for name in "abc"] == ["a\tx\n", "b\tx\n", "c\tx\n"]
    for name, how in {"a": {"libegg": Path("lib/a")}, "c": {"config": "lib/c.yaml"}}.items():
        assert run_job("prog.py", "in.txt", workers=0, **how).to_polars().rows() == [(name, "x")]


def test_a_task_stays_among_its_files_while_another_thread_reads_its_input(write):
    """A command's input is read beside its combiner, so the working folder must not change for that."""
    seen = []
    inputs = (seen.append(os.listdir()) or b"block" for _ in range(2))
    folder = Path(write("links/list", "")).parent.absolute()
    Task("a step", lambda blocks, emit: list(blocks), str(folder)).run(inputs, None)
    assert seen == [["list"], ["list"]]


@pytest.mark.parametrize("workers", [0, 1])
def test_a_file_may_have_an_inputs_name_and_an_input_may_lie_above(write, workers):
    for name in ("above", "here/in", "lists/in"):
        write(name, name)
    write("here/prog.py", "import wikiflow\nwikiflow.run(lambda key, line: [(line, open('in').read())])")
    done = wikiflow(
        "run", "prog.py", "in", "../above", "--file", "../lists/in", "--workers", workers, cwd="here"
    )
    assert done.stdout == "here/in\tlists/in\nabove\tlists/in\n"


def test_the_next_run_clears_the_links_of_a_killed_one_but_not_of_a_live_one(write):
    program = """
        import os, signal, subprocess, sys, wikiflow
        def mapper(key, line):
            if line == "die":
                os.kill(os.getpid(), signal.SIGKILL)
            if line == "outer":
                subprocess.run([sys.executable, __file__, "list", "-tmp_dir", ".."], check=True)
            yield line, open("list").read()
        wikiflow.run(mapper)
    """
    for name in ("die", "outer", "lists/list"):
        write(name, name)
    os.mkdir("tmp")
    run = ["run", write("prog.py", program), "--file", "lists/list", "--tmp-dir", "tmp", "--workers", 0]
    wikiflow(*run, "die", status=-signal.SIGKILL)
    assert len(os.listdir("tmp")) == 1
    assert wikiflow(*run, "outer").stdout == "outer\tlists/list\n"
    assert not os.listdir("tmp") and Path("lists/list").exists()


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


FUNCTIONS = "import sys, time\ndef first(): wikiflow.run(mapper)\ndef second(): wikiflow.run(mapper)\n"


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("wikiflow.run(mapper)\nwikiflow.run(mapper)", 2),
        ("for _ in 1, 2:\n    wikiflow.run(mapper)", 1),
        ("first()\nsecond()", 2),
        ("first(); second()", 1),
        ("first() or second()", 1),
        ("[launch() for launch in (first, second)]", 1),
        ("if mapper:\n    first()\nif mapper:\n    second()", 4),
        ("def both():\n    if mapper:\n        first()\n    second()\nboth()", 4),
        ("try:\n    first()\nfinally:\n    second()", 4),
        ("first()\nprint(second())", 2),
        ("first()\nimport another_program", 2),
        ("first()\nopen('report', 'w')", 2),
        ("if mapper:\n    first()\nelif sys:\n    second()\nelse:\n    second()", None),
        ("first() if mapper else second()", None),
        ("match 1:\n    case 1: first()\n    case 2: second()", None),
        ("def one():\n    if mapper:\n        return first()\n    second()\nsys.exit(one())", None),
        ("if mapper:\n    first()\n    sys.exit()\nsecond()", None),
        ("try:\n    first()\nexcept OSError:\n    second()", None),
        ("(wikiflow\n  .run(mapper))\nprint('done', time.time())\ndef unused(): second()", None),
    ],
)
def test_what_follows_a_launch_is_not_skipped_silently(write, code, line):
    script = Script.at(Path(write("prog.py", ECHO + FUNCTIONS + code)))
    if line:
        with pytest.raises(UsageError, match=f"prog.py, line {line + 5}: the program goes on"):
            script.definition()
    else:
        assert len(script.definition().job().iterations) == 1


@pytest.mark.parametrize("command", ["run", "start"])
def test_launches_in_another_module_are_refused_and_python_runs_them(write, command):
    write("in.txt", "a\n")
    write("stages.py", ECHO + FUNCTIONS + "def both():\n    first()\n    second()")
    write("prog.py", "import stages\nstages.both()")
    done = wikiflow(command, "prog.py", "in.txt", status=2)
    assert ("stages.py, line 8: the program goes on" in done.stderr, done.stdout) == (True, "")
    assert subprocess.check_output([sys.executable, "prog.py", "-input", "in.txt"]) == b"0\ta\n" * 2
