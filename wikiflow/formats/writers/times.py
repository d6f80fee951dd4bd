"""Times as ISO 8601 text, from look-up tables: several times as fast as Polars' strftime."""

import functools
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wikiflow.core.slices import Bytes, Integers, Slices

_SECOND = 1_000_000
_ERA_DAYS = 4096
_MAX_TABLE_ERAS = 32
_EARLIEST, _LATEST = -62_167_219_200 * _SECOND, 253_402_300_800 * _SECOND - 1  # four-digit years
_ROW_BYTES = 32


def format_times(times: pl.Series) -> pl.Series:
    """Each in UTC, as 2014-10-25T13:02:53Z, with three or six decimals only if it has a fraction."""
    assert isinstance(times.dtype, pl.Datetime)
    counts = (times if times.dtype.time_unit != "ms" else times.dt.cast_time_unit("us")).cast(pl.Int64)
    microseconds = (counts.fill_null(0) if counts.has_nulls() else counts).to_numpy()
    earliest, latest = int(microseconds.min(initial=0)), int(microseconds.max(initial=0))
    if times.dtype.time_unit == "ns" or earliest < _EARLIEST or latest > _LATEST:
        return times.dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    seconds = microseconds // _SECOND
    days = seconds // 86_400
    rows = _dates_by_table(days, *(time // _SECOND // 86_400 // _ERA_DAYS for time in (earliest, latest)))
    days *= 86_400
    _column(rows, 11, np.uint64)[:] = _clock().take(np.subtract(seconds, days, out=days))
    starts = np.arange(0, rows.size, _ROW_BYTES)
    ends = starts + 20
    seconds *= _SECOND
    if len(fractional := np.flatnonzero(seconds != microseconds)):
        ends[fractional] += _add_fractions(rows, fractional, (microseconds - seconds)[fractional])
    if times.has_nulls():
        ends[times.is_null().to_numpy()] = 0
    return Slices(rows.ravel(), starts, ends).to_series().alias(times.name)


def _column(rows: Bytes, place: int, dtype: Any) -> NDArray[Any]:
    column: NDArray[Any] = rows[:, place : place + np.dtype(dtype).itemsize].view(dtype)[:, 0]
    return column


def _digits(numbers: NDArray[Any], width: int) -> Bytes:
    powers = 10 ** np.arange(width - 1, -1, -1, dtype=np.int32)
    return (numbers.astype(np.int32)[:, None] // powers % 10 + ord("0")).astype(np.uint8)


@functools.cache
def _clock() -> NDArray[np.uint64]:
    """The text of each second of a day."""
    text = np.full((24, 60, 60, 8), ord(":"), np.uint8)
    pairs = _digits(np.arange(60), 2)
    text[..., 0:2], text[..., 3:5], text[..., 6:8] = pairs[:24, None, None], pairs[:, None], pairs
    return text.view(np.uint64).ravel()


def _dates(days: Integers) -> Bytes:
    months = days.astype("M8[D]").astype("M8[M]")
    years, month = np.divmod(months.astype(np.int64), 12)
    rows = np.tile(np.frombuffer(b"0000-00-00T00:00:00Z".ljust(_ROW_BYTES), np.uint8), (len(days), 1))
    rows[:, 0:4], rows[:, 5:7] = _digits(years + 1970, 4), _digits(month + 1, 2)
    rows[:, 8:10] = _digits(days - months.astype("M8[D]").astype(np.int64) + 1, 2)
    return rows


@functools.lru_cache(4)
def _date_table(first_era: int, last_era: int) -> Bytes:
    return _dates(np.arange(first_era * _ERA_DAYS, (last_era + 1) * _ERA_DAYS))


def _dates_by_table(days: Integers, first_era: int, last_era: int) -> Bytes:
    if last_era - first_era >= _MAX_TABLE_ERAS or len(days) < _ERA_DAYS:
        return _dates(days)
    return _date_table(first_era, last_era).take(days - first_era * _ERA_DAYS if first_era else days, axis=0)


def _add_fractions(rows: Bytes, which: Integers, fractions: Integers) -> Integers:
    """Returns how much longer each of these rows has become."""
    groups = np.full((1000, 4), ord("Z"), np.uint8)
    groups[:, :3] = _digits(np.arange(1000), 3)
    texts = groups.view(np.uint32).ravel()
    milliseconds, rest = np.divmod(fractions, 1000)
    finer = rest > 0
    rows[which, 19] = ord(".")
    _column(rows, 20, np.uint32)[which] = texts.take(milliseconds)
    _column(rows, 23, np.uint32)[which[finer]] = texts.take(rest[finer])
    return np.where(finer, 7, 4)
