"""Running the real command, and finding the real files."""

import csv
import io
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import strategies as st

from wikiflow.core.budget import Budget
from wikiflow.core.counters import Tally
from wikiflow.runners.local import LocalRunner

ROOT = Path(__file__).parent.parent
WIKIFLOW = str(Path(sys.executable).with_name("wikiflow"))
PATIENCE = 300  # seconds; it only turns a hang into a failure, so it must outlast any load on the machine


def wikiflow(*arguments, status=0, stdin=b"", **popen):
    """Run the command and assert its exit status. The result's stdout and stderr are text."""
    done = subprocess.run([WIKIFLOW, *map(str, arguments)], input=stdin, capture_output=True, **popen)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, done.stderr
    return done


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def tsv_rows(text):
    """The header and the rows, as lists of text."""
    return list(csv.reader(io.StringIO(text, newline=""), delimiter="\t"))


def counters(done):
    """The summary that a run printed."""
    pairs = (line.strip().partition("  ") for line in done.stderr.splitlines())
    return {
        name: int(number.replace(",", "")) for number, _, name in pairs if number.replace(",", "").isdigit()
    }


def real_file(name):
    """A real file from the shared data folder; the test is skipped where there is none."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"no {name}")
    return path


@st.composite
def budgets(draw):
    """From a few bytes, so that small inputs take many chunks, runs and merge passes, to roomy."""
    sizes = st.sampled_from([1, 40, 300, 5000, 1 << 20])
    return Budget(
        workers=draw(st.integers(0, 4)),
        memory=1 << 28,
        chunk_bytes=max(draw(sizes), 40),
        run_bytes=draw(sizes),
        batch_bytes=draw(sizes),
        spare_bytes=draw(st.sampled_from([0, 1 << 26])),
    )


def run_steps(build, budget):
    """The rows and counters of `build(flow)`, in this process."""
    with closing(LocalRunner(budget)) as runner, Tally().active() as tally:
        return runner.collect(build(runner)), tally.counters
