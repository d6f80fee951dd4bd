"""The options that every run takes, whatever its job."""

from dataclasses import dataclass
from pathlib import Path

from wikiflow.core.budget import MB, MEMORY_PER_WORKER, MIN_MEMORY, Budget
from wikiflow.core.counters import BadLimit
from wikiflow.core.machine import usable_cores, usable_memory
from wikiflow.core.options import at_least, option, parse_size

MAX_WORKERS = 1024


def _parse_memory(text: str) -> int:
    size = parse_size(text)
    if size < MIN_MEMORY:
        raise ValueError(f"a run needs at least {MIN_MEMORY // MB}M")
    return size


def _parse_counter_limit(text: str) -> tuple[str, int]:
    name, _, limit = text.rpartition("=")
    if not name or not limit.strip().isdigit():
        raise ValueError("expected a counter's name and its maximum, such as 'bad records=10'")
    return name.strip(), int(limit)


@dataclass(frozen=True, kw_only=True)
class ResourceOptions:
    """What a run may use."""

    workers: int | None = option(
        None,
        "Cores to use; 0 runs in one thread, for a debugger. [default: all]",
        metavar="N",
        parse=at_least(0),
    )
    memory: int | None = option(
        None, "Memory for the whole run. [default: 256M a worker]", metavar="SIZE", parse=_parse_memory
    )
    tmp_dir: Path | None = option(None, "Where to spill. [default: $TMPDIR, or /tmp]", metavar="DIR")
    profile: bool = option(False, "Run in one thread, and show where your own code spends its time.")

    def budget(self) -> Budget:
        workers = min(usable_cores() if self.workers is None else self.workers, MAX_WORKERS)
        workers = 0 if self.profile else workers
        memory = self.memory or min(MEMORY_PER_WORKER * max(workers, 1), usable_memory() * 3 // 4)
        return Budget.of(memory, workers, self.tmp_dir)


@dataclass(frozen=True, kw_only=True)
class RunOptions(ResourceOptions):
    """How a job is run, and what must hold before its output is published."""

    overwrite: bool = option(False, "Replace OUTPUT if it exists.")
    if_changed: bool = option(
        False, "Skip the run if OUTPUT is up to date; else replace our own earlier one."
    )
    no_header: bool = option(False, "Write no header line.")
    label: str | None = option(None, "Add a `type` column with this text.", metavar="TEXT")
    sample: int | None = option(None, "Keep a uniform sample of N rows.", metavar="N", parse=at_least(1))
    seed: int = option(0, "The sample's seed.", metavar="S", parse=at_least(0))
    max_bad: BadLimit | None = option(
        None,
        "Skip and count up to this many bad records, or this share.",
        metavar="N|P%",
        parse=BadLimit.parse,
    )
    min_rows: int = option(0, "Fail if there are fewer rows.", metavar="N", parse=at_least(0))
    max_counter: tuple[tuple[str, int], ...] = option(
        (), "Fail if this counter is higher.", metavar="NAME=N", parse=_parse_counter_limit
    )
    allow_empty: bool = option(False, "Publish even if the inputs hold no records.")
    allow_partial: bool = option(False, "Accept inputs that seem to lack part of the history or time window.")
