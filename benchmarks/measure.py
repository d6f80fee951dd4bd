"""Timing one whole command, with the peak memory of all its processes together."""

import os
import subprocess
import threading
import time
from contextlib import suppress
from typing import NamedTuple

import psutil


class Measurement(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def measure(command, **popen):
    """The caller must be small, since a child's peak starts from its parent's size."""
    os.sync()  # so that no command pays for the writes of the one before
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), **popen)
    ended, peaks = threading.Event(), [0]

    def watch():
        while not ended.wait(0.2):
            with suppress(psutil.Error):
                root = psutil.Process(process.pid)
                peaks.append(sum(each.memory_info().rss for each in [root, *root.children(recursive=True)]))

    threading.Thread(target=watch, daemon=True).start()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    ended.set()
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Measurement(seconds, usage.ru_utime + usage.ru_stime, max(*peaks, usage.ru_maxrss * 1024))
