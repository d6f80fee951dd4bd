"""scripts/cluster.py's `run`, with a shell in place of Hadoop's daemons."""

import signal
import subprocess
import sys

import psutil
import pytest
from support import PATIENCE, ROOT

# As YARN does with a container, each leaves a process behind in a session of its own.
RUN = """
import os, pathlib, subprocess, sys, cluster
orphan = "setsid sleep 3600 > /dev/null & echo $!"
cluster.start = lambda *_: subprocess.run(["sh", "-c", orphan + sys.argv[1]])
cluster.beside, cluster.environment = lambda _, command: command, lambda _: os.environ
sys.exit(cluster.run(pathlib.Path("cluster"), True, False, ["sh", "-c", orphan + sys.argv[2]]))
"""


@pytest.mark.parametrize(
    ("starting", "command", "orphans", "number"),
    [
        ("; sleep 3600", "", 1, signal.SIGINT),
        ("", "; sleep 3600", 2, signal.SIGINT),
        ("", "; sleep 3600", 2, signal.SIGHUP),
        ("", "; exit 3", 2, None),
    ],
)
def test_nothing_outlives_a_run(tmp_path, monkeypatch, starting, command, orphans, number):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "scripts"))
    with subprocess.Popen(
        [sys.executable, "-c", RUN, starting, command], stdout=subprocess.PIPE, cwd=tmp_path
    ) as run:
        left = [int(run.stdout.readline()) for _ in range(orphans)]
        if number:
            run.send_signal(number)
        assert run.wait(PATIENCE) == (128 + number if number else 3)
    assert not any(map(psutil.pid_exists, left))
