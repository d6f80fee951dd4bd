"""--since and --until."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import ClassVar, cast

import polars as pl

from wikiflow.core.counters import observe_events
from wikiflow.core.errors import UsageError
from wikiflow.core.groups import where
from wikiflow.core.options import option
from wikiflow.formats.moments import parse_moment
from wikiflow.formats.reader import ReadOptions


@dataclass(frozen=True, kw_only=True)
class WindowOptions:
    window_comes_first: ClassVar[bool] = False  # so that no other option of the job changes what it holds

    since: str | None = option(None, "Only from this time on; a date is its midnight.", metavar="TIME")
    until: str | None = option(None, "Only before this time.", metavar="TIME")


@dataclass(frozen=True)
class Window:
    """The times from `since` up to, but not including, `until`."""

    since: datetime | None
    until: datetime | None

    @classmethod
    def of(cls, options: WindowOptions, reading: ReadOptions) -> Window:
        since = _moment("--since", options.since, reading.timezone)
        until = _moment("--until", options.until, reading.timezone)
        if since and until and since >= until:
            raise UsageError(
                f"--until {options.until} is not after --since {options.since}. The window ends before "
                "--until, so for one day give the next day, as in '{date+1}'."
            )
        return cls(since, until)

    def __bool__(self) -> bool:
        return bool(self.since or self.until)

    def select(
        self, batch: pl.DataFrame, column: str = "timestamp", events: str | None = None
    ) -> pl.DataFrame:
        """If a row stands for several `events`, that column has their number."""
        if not self:
            return batch
        tests = [batch[column] >= self.since] if self.since else []
        tests += [batch[column] < self.until] if self.until else []
        inside = where(batch, tests[0] & tests[-1], "outside the time window")
        if inside.height:
            times = inside[column].to_physical()
            number = int(inside[events].sum()) if events else inside.height
            observe_events(number, cast(int, times.min()), cast(int, times.max()))
        return inside


def _moment(flag: str, text: str | None, timezone: str | None) -> datetime | None:
    try:
        return parse_moment(text, timezone).astimezone(UTC) if text else None
    except ValueError as error:
        raise UsageError(f"{flag} {text!r}: {error}") from None
