"""Running the real command, and finding the real files."""

import csv
import io
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
WIKIFLOW = str(Path(sys.executable).with_name("wikiflow"))


def wikiflow(*arguments, status=0, stdin=b"", **popen):
    """Run the command and assert its exit status. The result's stdout and stderr are text."""
    done = subprocess.run([WIKIFLOW, *map(str, arguments)], input=stdin, capture_output=True, **popen)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, done.stderr
    return done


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
