"""What a run says, and leaves behind, when user code or a process fails."""

import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from support import PATIENCE, WIKIFLOW, wait_until, wikiflow


def failure(write, body, input="in.txt", *flags):
    write("prog.py", f"import os, sys, threading, wikiflow\n{body}")
    done = wikiflow("run", "prog.py", input, "-o", "out", *flags, status=1)
    assert not Path("out").exists()
    return done.stderr


def test_an_exception_names_its_step_and_line_in_a_later_split(write):
    write("in.txt", "1\n" * 400_000 + "oops\n2\n")
    message = failure(
        write, "def mapper(k, v):\n    yield int(v), 1\nwikiflow.run(mapper)", "in.txt", "--workers", 2
    )
    assert "The mapper of step '1 of 1: mapper', on in.txt, line 400001 ('oops'), failed." in message
    assert 'prog.py", line 3, in mapper\n    yield int(v), 1' in message
    assert "core/records" not in message


def test_an_exception_names_the_line_of_a_row(write):
    write("in.csv", 'id,note\n1,"two\nlines"\n\nx,bad\n3,fine\n')
    message = failure(
        write, "wikiflow.run(lambda k, row: [(int(row['id']), 1)])", "in.csv", "--input-format", "rows"
    )
    assert "in.csv, line 5 ({'id': 'x', 'note': 'bad'})" in message


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (
            "lambda k, v: [(v, threading.Lock())], wikiflow.sumreducer",
            "line 1 ('a'), failed: a value of type _thread.lock",
        ),
        ("lambda k, v: [v]", "expected a (key, value) pair, but got 'a'"),
        ("wikiflow.identitymapper, lambda k, vs: [(k, 1 / k)]", "on the key 0, failed"),
        ("wikiflow.identitymapper, wikiflow.sumreducer, wikiflow.sumreducer", "The combiner of step"),
        ("lambda k, v: sys.exit(0)", "called sys.exit(0)"),
        ("lambda k, v: os._exit(0)", "exited with status 0 before its work was done"),
        (
            "lambda k, v: (os.fork() or os.system('sleep 60'), os.kill(os.getpid(), 9))",
            "was killed by signal 9",
        ),
        ("wikiflow.identitymapper, 'cat; exit 3'", "exited with status 3"),
    ],
)
def test_failures_are_explained(write, arguments, said):
    write("in.txt", "a\nb\n")
    assert said in failure(write, f"wikiflow.run({arguments})")


def test_a_java_class_is_refused_locally(write):
    write("prog.py", "import wikiflow\nwikiflow.run('org.apache.hadoop.mapred.lib.IdentityMapper')")
    assert "only with --runner hadoop" in wikiflow("run", "prog.py", write("in", "a"), status=2).stderr


@pytest.mark.parametrize("workers", [0, 1])
def test_writing_to_descriptor_one_cannot_reach_the_data(write, workers):
    write("prog.py", "import os, wikiflow\nwikiflow.run(lambda k, v: [(v, os.write(1, b'noise'))])")
    done = wikiflow("run", "prog.py", write("in", "a"), "--workers", workers)
    assert (done.stdout, "noise" in done.stderr) == ("a\t5\n", True)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_no_process_outlives_the_run(write, number):
    program = """
        import re, subprocess, wikiflow
        def mapper(key, line):
            subprocess.Popen(["sleep", "600"])
            open("started", "w").close()
            re.match("(a*)*b", "a" * 99)  # holds the GIL for ever
        wikiflow.run(mapper)
    """
    run = subprocess.Popen([WIKIFLOW, "run", write("prog.py", program), write("in", "a"), "-o", "out"])
    while not Path("started").exists():
        assert run.poll() is None
        time.sleep(0.02)
    descendants = psutil.Process(run.pid).children(recursive=True)
    run.send_signal(number)
    assert (run.wait(), len(descendants)) == (-number, 2)
    wait_until(lambda: not any(map(is_alive, descendants)))
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("number", "lines", "handler"),
    [
        (signal.SIGTERM, 1, "break"),
        (signal.SIGINT, 1, "raise ValueError"),
        (signal.SIGINT, 1000, "break"),
        (signal.SIGTERM, 1, "continue"),
    ],
)
def test_a_mapper_cannot_swallow_a_signal(write, number, lines, handler):
    program = f"""
        import os, time, wikiflow
        def mapper(offset, line):
            while True:
                try:
                    offset or os.kill(os.getpid(), {number})
                    time.sleep(600)
                except:
                    offset = 1
                    {handler}
            yield "n", 1
        wikiflow.run(mapper, wikiflow.sumreducer)
    """
    files = write("prog.py", program), write("in", "a\n" * lines)
    wikiflow("run", *files, "-o", "out", "--workers", 0, status=-number, timeout=PATIENCE)
    assert not Path("out").exists()
    assert handler == "continue" or not list(Path().glob(".out*"))


@pytest.mark.parametrize(
    "arguments",
    ["wikiflow.identitymapper, Top", "Top", "wikiflow.identitymapper, mapclose=lambda: [('a', 1)]"],
)
def test_pairs_from_close_are_refused(write, arguments):
    write("in.txt", "a")
    top = "class Top:\n  def __call__(self, k, v): pass\n  def close(self): yield 'a', 1\n"
    message = failure(write, f"{top}wikiflow.run({arguments})")
    assert "close() gave ('a', 1)" in message and "cleanup()" in message


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
