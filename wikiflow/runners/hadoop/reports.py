"""What a task tells the client, and what a mapper tells each reducer.

A report is a file in the task's output, so Hadoop keeps that of one attempt only. Hadoop's own counters
can't do this: it allows 120, cuts their names, and drops those with a comma.
"""

import pickle
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from wikiflow.core.counters import BAD_RECORDS, BadLimit, Tally

REPORTS = "_reports"


@dataclass(frozen=True)
class Counted:
    """What a tally has gained since some moment."""

    counters: dict[str, int]
    first_bad: list[str]
    default_max_bad: BadLimit
    time_span: tuple[int, int] | None

    @classmethod
    def of(cls, tally: Tally, since: Counted | None = None) -> Counted:
        before = Counter(since.counters if since else {})
        gained = {name: number - before[name] for name, number in tally.counters.items()}
        new_bad = tally.first_bad[len(since.first_bad) if since else 0 :]
        return cls(gained, new_bad, tally.default_max_bad, tally.time_span)

    def add_to(self, tally: Tally) -> None:
        tally.add({name: 0 if name == BAD_RECORDS else number for name, number in self.counters.items()})
        if self.time_span:
            tally.add_times(*self.time_span)
        if bad := self.counters.get(BAD_RECORDS):
            tally.add_bad(bad, self.first_bad, self.default_max_bad)


@dataclass(frozen=True)
class Report:
    counted: Counted
    schema: Any = None  # of the batches that the task gave, if they were data frames
    rows: int = 0
    frames: Sequence[Any] = ()  # of its stored part
    sent_bytes: int = 0  # to the reducer that gets this report

    def dump(self) -> bytes:
        return pickle.dumps(self)

    @staticmethod
    def load(data: bytes) -> Report:
        report: Report = pickle.loads(data)
        return report
