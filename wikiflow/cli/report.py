"""What a run shows on standard error: a progress bar on a terminal, and its counters at the end."""

import sys
import threading
from collections.abc import Mapping
from typing import Any

import click

from wikiflow.core.counters import RECORDS_READ, ROWS_WRITTEN, current_tally
from wikiflow.core.progress import Progress

MOST_COUNTERS_SHOWN = 60


class TerminalProgress(Progress):
    def __init__(self, quiet: bool, output: str | None) -> None:
        self._quiet = quiet
        # A bar would be torn by rows that scroll past on the same terminal.
        self._drawn = not quiet and sys.stderr.isatty() and (bool(output) or not sys.stdout.isatty())
        self._bar: Any = None
        self._lock = threading.Lock()

    def begin(self, phase: str, total_bytes: int) -> None:
        self.close()
        if self._drawn:
            from tqdm import tqdm  # only a terminal needs it

            self._bar = tqdm(
                desc=phase, total=total_bytes or None, unit="B", unit_scale=True, leave=False, delay=0.2
            )

    def advance(self, done_bytes: int) -> None:
        with self._lock:
            if self._bar is not None:
                total = self._bar.total
                self._bar.set_postfix_str(current_tally().status, refresh=False)
                self._bar.update(min(done_bytes, total - self._bar.n) if total else done_bytes)

    def note(self, message: str) -> None:
        if self._bar is not None:
            self._bar.clear()
        if not self._quiet:
            click.echo(message, err=True)

    def close(self) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.close()
            self._bar = None


def counter_lines(counters: Mapping[str, int]) -> list[str]:
    """What was read, what became of it, and what was written."""
    between = [name for name in counters if name not in (RECORDS_READ, ROWS_WRITTEN)]
    between = [name for name in between if counters[name] or name.startswith("excluded by ")]  # dead rules
    shown = sorted(sorted(between, key=lambda name: (-counters[name], name))[:MOST_COUNTERS_SHOWN])
    lines = [f"{counters.get(name, 0):>13,}  {name}" for name in (RECORDS_READ, *shown, ROWS_WRITTEN)]
    if len(between) > len(shown):
        lines.append(f"({len(between) - len(shown):,} smaller counters are in the run record)")
    return lines


def show_summary(title: str, counters: Mapping[str, int], seconds: float, skipped: bool = False) -> None:
    if skipped:
        click.echo(f"{title}: up to date, skipped", err=True)
    else:
        click.echo("\n".join([f"{title}: done in {seconds:.1f} s", *counter_lines(counters)]), err=True)
