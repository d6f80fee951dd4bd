"""Counters and bad records. Readers, mappers and reducers report to the run that is calling them."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from wikiflow.core.errors import CancelledError, InputError

RECORDS_READ = "records read"
BAD_RECORDS = "bad records"
ROWS_WRITTEN = "rows written"
EVENTS_IN_WINDOW = "events in the time window"  # for the run record, and not the summary
SHOWN_BAD_RECORDS = 5


@dataclass(frozen=True)
class BadLimit:
    """A run fails once its bad records exceed both `count` and `share` of the records read."""

    count: int = 0
    share: float = 0.0

    @classmethod
    def parse(cls, text: str) -> BadLimit:
        limit = cls(share=float(text[:-1]) / 100) if text.endswith("%") else cls(count=int(text))
        if limit.count < 0 or not 0 <= limit.share <= 1:
            raise ValueError("expected a count such as 10 or a share such as 1%")
        return limit

    def __str__(self) -> str:
        return f"{self.share * 100:g}%" if self.share else str(self.count)


NO_BAD_RECORDS = BadLimit()


class Tally:
    """All that one run, or one of its tasks in another process, has counted."""

    signalled = False  # the whole process

    def __init__(self, max_bad: BadLimit | None = None) -> None:
        self.counters: Counter[str] = Counter()
        self.first_bad: list[str] = []
        self.max_bad = max_bad
        self.default_max_bad = NO_BAD_RECORDS
        self.status = ""
        self.time_span: tuple[int, int] | None = None  # of all events read, in microseconds since 1970
        self.first_failure: Exception | None = None  # the others may only be its echoes
        self._lock = threading.Lock()

    def add(self, counters: Mapping[str, int]) -> None:
        with self._lock:
            self.counters.update(counters)

    def add_times(self, earliest: int, latest: int) -> None:
        with self._lock:
            known = self.time_span or (earliest, latest)
            self.time_span = min(known[0], earliest), max(known[1], latest)

    def cancel(self, failure: Exception) -> Exception:
        """End the run's other threads. Returns the failure that came first."""
        with self._lock:
            self.first_failure = self.first_failure or failure
            return self.first_failure

    def add_bad(self, number: int, examples: Iterable[str], default: BadLimit) -> None:
        with self._lock:
            self.counters[BAD_RECORDS] += number
            self.default_max_bad = default
            remaining = iter(examples)
            while len(self.first_bad) < SHOWN_BAD_RECORDS and (example := next(remaining, None)):
                self.first_bad.append(example)
        if not (self.max_bad or default).share:
            self.check_bad()

    def check_bad(self) -> None:
        """Runners call this after each input is read, since a share is only known then."""
        limit = self.max_bad or self.default_max_bad
        bad = self.counters[BAD_RECORDS]
        if bad > limit.count and bad > limit.share * self.counters[RECORDS_READ]:
            advice = "Mend the input, or skip and count bad records with --max-bad N or --max-bad P%."
            if limit != NO_BAD_RECORDS:
                advice = f"{bad:,} bad records are more than --max-bad {limit} allows."
            raise InputError("\n".join([*self.first_bad, advice]))

    @contextmanager
    def active(self) -> Iterator[Tally]:
        """Make this the tally of the calling thread."""
        token = _current.set(self)
        try:
            yield self
        finally:
            _current.reset(token)


_current: ContextVar[Tally] = ContextVar("tally")


def current_tally() -> Tally:
    """Outside a run, as in a mapper's unit test, counts go to a tally that nobody reads."""
    return _current.get(None) or Tally()


def count(name: str, amount: int = 1) -> None:
    """Add to a counter of the run's summary."""
    current_tally().add({name: int(amount)})


def total(name: str) -> int:
    """A counter's value. In a reducer it is complete for all that mappers and earlier steps count."""
    return current_tally().counters[name]


def observe_events(number: int, earliest: int, latest: int) -> None:
    """Report some events in the time window, so that a rerun notices when logs have gone."""
    count(EVENTS_IN_WINDOW, number)
    current_tally().add_times(earliest, latest)


def report_bad(number: int, examples: Iterable[str], default: BadLimit = NO_BAD_RECORDS) -> None:
    """Count records that a reader skipped; raises past `--max-bad`, or `default` if that isn't given.

    Each example is "file, line 7: what is wrong". Only the first few are taken, so pass a generator.
    """
    if number:
        current_tally().add_bad(number, examples, default)


def cancel_every_run() -> None:
    """For a signal's handler, so it takes no lock."""
    Tally.signalled = True


def check_cancelled() -> None:
    """Long loops call this, so that a signal or another worker's failure ends them promptly."""
    if Tally.signalled or current_tally().first_failure:
        raise CancelledError
