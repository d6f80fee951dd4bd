"""Measuring a run's time and memory."""

import resource
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any


class Meter:
    """The time and memory of one run, in a process that may do several."""

    def __init__(self, started: float) -> None:
        self.started = started
        self._cpu_before = self._cpu_seconds()
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # resets Linux's high-water mark

    @staticmethod
    def _cpu_seconds() -> float:
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)

    def read(self) -> dict[str, Any]:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        with suppress(OSError):
            peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
        return {
            "seconds": round(time.time() - self.started, 3),
            "cpu_seconds": round(self._cpu_seconds() - self._cpu_before, 3),
            "peak_memory_bytes": peak,
        }
