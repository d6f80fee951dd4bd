"""A server's local clock. Times are in microseconds."""

from collections.abc import Callable
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from wikiflow.core.arrow import TIME
from wikiflow.core.counters import count
from wikiflow.formats.moments import EPOCH, time_zone

QUARTER_HOUR = 900_000_000  # clocks change, and every zone's hours begin, on one of these
HOUR, DAY = 4 * QUARTER_HOUR, 96 * QUARTER_HOUR
_CALENDAR = (-719_160 * 96, 2_932_894 * 96)  # the quarter hours that any zone can show in the years 1 to 9999


def zone_offsets(times: pl.Series, timezone: str | None) -> pl.Series:
    """How far the zone's clocks are ahead of UTC at each time."""
    zone = time_zone(timezone)
    return _for_each(times, lambda moment: moment.astimezone(zone))


def placed_in_zone(times: pl.Series, zoned: pl.Series, timezone: str) -> pl.Series:
    """The true times, where those with no zone of their own were read as UTC.

    In autumn the clocks show one hour twice. To refuse its requests would spoil that night's count, so
    they are put in the first.
    """
    zone = time_zone(timezone)
    first = _for_each(times, lambda moment: moment.replace(tzinfo=zone)) * (1 - zoned)
    second = _for_each(times, lambda moment: moment.replace(tzinfo=zone, fold=1)) * (1 - zoned)
    count("times in the hour when the clocks changed", int((first != second).sum()))
    return (times.to_physical() - first).cast(TIME)


def _for_each(times: pl.Series, localise: Callable[[datetime], datetime]) -> pl.Series:
    quarters, places = np.unique((times.to_physical() // QUARTER_HOUR).clip(*_CALENDAR), return_inverse=True)
    moments = (localise(EPOCH + timedelta(minutes=15 * quarter)) for quarter in quarters.tolist())
    offsets = [(moment.utcoffset() or timedelta()) // timedelta(microseconds=1) for moment in moments]
    return pl.Series(offsets, dtype=pl.Int64).gather(places)
