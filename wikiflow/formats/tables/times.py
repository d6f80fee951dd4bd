"""Columns of times, from text to microseconds since 1970 in UTC."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wikiflow.core.arrow import TIME
from wikiflow.core.slices import Bytes, Integers, Mask, Slices
from wikiflow.formats.moments import time_zone
from wikiflow.formats.tables import spellings
from wikiflow.formats.tables.spellings import SECOND, TimeStyle

INVALID = np.iinfo(np.int64).min
EARLIEST, LATEST = -62_135_596_800 * SECOND, 253_402_300_800 * SECOND - 1  # the years 1 to 9999

_DIGITS_PAIRS = (0, 2, 4, 6, 8, 10, 12)
_ISO_PAIRS = (0, 2, 5, 8, 11, 14, 17)
_ISO_BYTES = 19


@dataclass(frozen=True)
class Times:
    microseconds: Integers  # INVALID for what is no time
    fractions: int  # how many have a fraction of a second

    @classmethod
    def of(cls, microseconds: Integers) -> Times:
        whole = microseconds // SECOND
        whole *= SECOND
        return cls(microseconds, int(np.count_nonzero(microseconds[whole != microseconds] != INVALID)))

    @property
    def invalid(self) -> Integers:
        return np.flatnonzero(self.microseconds == INVALID)

    def to_series(self) -> pl.Series:
        return pl.Series(self.microseconds).cast(TIME)


def parse_times(cells: Slices, style: TimeStyle) -> Times:
    """Each result depends on its own text and the style alone."""
    sizes = cells.sizes
    if style.pattern:
        return Times.of(_from_wall_clock(*_by_pattern(cells.to_series(), style.pattern), style))
    if style.unit:
        times = _counted(cells, style)
    elif (sizes == 14).all():
        times = _in_utc(_from_digits(cells.prefixes(14), _DIGITS_PAIRS), style.zone)
        if not (times == INVALID).any():
            return Times(times, 0)
    else:
        times = _standard(cells, sizes, style)
    others = np.flatnonzero((times == INVALID) & (sizes > 0))
    if len(others):
        times[others] = _other_spellings(cells[others].to_series(), style)
    return Times.of(times)


def from_typed(column: pl.Series, zone: str | None) -> Times:
    """From a Date or Datetime column."""
    zoned = isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone
    in_microseconds = isinstance(column.dtype, pl.Datetime) and column.dtype.time_unit == "us"
    times = _plausible(column if in_microseconds else column.dt.timestamp("us"))
    return Times.of(times if zoned else _in_utc(times, zone))


def _plausible(microseconds: pl.Series) -> Integers:
    times = _integers(microseconds)
    if times.min(initial=0) < EARLIEST or times.max(initial=0) > LATEST:
        times[(times < EARLIEST) | (times > LATEST)] = INVALID
    return times


def _integers(column: pl.Series) -> Integers:
    numbers = column.cast(pl.Int64)
    return (numbers.fill_null(INVALID) if numbers.has_nulls() else numbers).to_numpy(writable=True)


@functools.cache
def _calendar() -> tuple[NDArray[np.int32], Bytes]:
    """The first day and the length of each month since the year 0."""
    firsts = (np.arange(10_000 * 12 + 1) - 1970 * 12).astype("M8[M]").astype("M8[D]").astype(np.int32)
    return firsts[:-1], np.diff(firsts).astype(np.uint8)


def _civil(year: Any, month: Any, day: Any, hour: Any, minute: Any, second: Any, valid: Mask) -> Integers:
    """Microseconds for arrays of uint16, in which 0 - 1 is large."""
    firsts, lengths = _calendar()
    month, day = month - 1, day - 1
    months = (year * np.int32(12) + month).astype(np.intp)
    valid &= (year > 0) & (month < 12) & (hour < 24) & (minute < 60) & (second < 60)
    valid &= day < lengths.take(months, mode="clip")
    hours = (firsts.take(months, mode="clip") + day) * 24 + hour
    times: Integers = hours.astype(np.int64)
    times *= 3600
    times += minute * 60 + second
    times *= SECOND
    if not valid.all():
        times[~valid] = INVALID
    return times


def _from_digits(matrix: Bytes, places: tuple[int, ...]) -> Integers:
    """From the seven pairs of digits that begin at these places of each row."""
    pairs = np.empty((len(places), len(matrix)), np.uint16)
    for pair, place in zip(pairs, places, strict=True):
        pair[:] = matrix[:, place : place + 2].view(np.uint16)[:, 0]
    digits = pairs.view(np.uint8)
    digits -= ord("0")
    valid = np.ones(len(matrix), np.bool_)
    if digits.max(initial=0) > 9:
        valid &= ~(digits > 9).view(np.uint16).any(axis=0)
    pairs *= 10 * 256 + 1  # the high byte becomes tens * 10 + units
    pairs >>= 8
    return _civil(pairs[0] * 100 + pairs[1], pairs[2], pairs[3], pairs[4], pairs[5], pairs[6], valid)


def _standard(cells: Slices, sizes: Integers, style: TimeStyle) -> Integers:
    """14 digits, and ISO 8601 down to the second."""
    iso = sizes >= _ISO_BYTES
    if iso.all():
        return _iso(cells, style)
    times = np.full(len(cells), INVALID)
    times[iso] = _iso(cells[iso], style)
    short = sizes == 14
    times[short] = _in_utc(_from_digits(cells[short].prefixes(14), _DIGITS_PAIRS), style.zone)
    return times


def _iso(cells: Slices, style: TimeStyle) -> Integers:
    matrix = cells.prefixes(_ISO_BYTES)
    times = _from_digits(matrix, _ISO_PAIRS)
    between = matrix[:, 10].copy()
    valid = (between == ord("T")) | (between == ord(" "))
    for place, mark in zip((4, 7, 13, 16), b"--::", strict=True):
        valid &= matrix[:, place].copy() == mark
    times[~valid] = INVALID
    return _with_endings(times, Slices(cells.data, cells.starts + _ISO_BYTES, cells.ends), style)


def _with_endings(clock: Integers, endings: Slices, style: TimeStyle) -> Integers:
    """Add the fractions and zones that follow the seconds. There are few kinds, so each is read once."""
    valid = clock != INVALID
    if not valid.any():
        return clock
    if valid.all() and endings.equal_to(only := endings.item(0)).all():
        shift, zoned = _ending(only.decode())
        if shift != INVALID:
            return _from_wall_clock(clock + shift if shift else clock, zoned, style)
    # Only after a valid time does an ending surely begin with a whole character.
    endings = Slices(endings.data, endings.starts, np.where(valid, endings.ends, endings.starts))
    texts = endings.to_series().fill_null("")
    kinds = texts.unique()
    places = texts.replace_strict(
        kinds, pl.int_range(len(kinds), eager=True), return_dtype=pl.Int64
    ).to_numpy()
    shifts, zones = _endings(kinds)
    shifts, zones = shifts.take(places), zones.take(places)
    return _from_wall_clock(np.where(valid & (shifts != INVALID), clock + shifts, INVALID), zones, style)


def _endings(texts: pl.Series) -> tuple[Integers, Mask]:
    """What each ending adds to its time, and whether it names a zone."""
    parts = spellings.endings(texts)
    return _integers(parts["shift"]), parts["zoned"].to_numpy()


@functools.lru_cache(64)
def _ending(text: str) -> tuple[int, bool]:
    shifts, zoned = _endings(pl.Series([text]))
    return int(shifts[0]), bool(zoned[0])


def _counted(cells: Slices, style: TimeStyle) -> Integers:
    """Numbers of seconds, of their parts, or of a spreadsheet's days."""
    times = _plausible(spellings.counted(cells.to_series(), style))
    return _in_utc(times, style.zone) if style.unit == "excel" else times


def _other_spellings(texts: pl.Series, style: TimeStyle) -> Integers:
    parts = spellings.parts(texts, style)
    valid = parts.select(pl.all_horizontal(pl.all().is_not_null())).to_series().to_numpy(writable=True)
    year, month, day, hour, minute, second = (
        parts[name].fill_null(0).cast(pl.UInt16).to_numpy() for name in spellings.PARTS
    )
    clock = _civil(year, month, day, hour, minute, second, valid)
    shifted = np.where(clock == INVALID, INVALID, clock + parts["shift"].fill_null(0).to_numpy())
    return _from_wall_clock(shifted, parts["zoned"].to_numpy(), style)


def _by_pattern(texts: pl.Series, pattern: str) -> tuple[Integers, bool]:
    parsed = spellings.by_pattern(texts, pattern)
    times = _integers(parsed)
    times[times < spellings.YEAR_1000] = INVALID  # %Y takes the 14 of 1/2/14 for a whole year
    return times, isinstance(parsed.dtype, pl.Datetime) and (bool(parsed.dtype.time_zone) or "%s" in pattern)


def _from_wall_clock(times: Integers, zoned: Mask | bool, style: TimeStyle) -> Integers:
    return np.where(zoned, times, _in_utc(times, style.zone)) if style.zone else times


def _in_utc(times: Integers, zone: str | None) -> Integers:
    """A time that the zone's clocks skipped, or showed twice, is INVALID."""
    if zone is None:
        return times
    invalid = times == INVALID
    if (offset := time_zone(zone).utcoffset(None)) is not None:
        return np.where(invalid, INVALID, times - int(offset.total_seconds()) * SECOND)
    clock = pl.Series(np.where(invalid, 0, times)).cast(pl.Datetime("us"))
    placed = clock.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
    return np.where(invalid, INVALID, _integers(placed))


def why_invalid(text: str, style: TimeStyle) -> str:
    """The end of a bad record's message."""
    if not text.strip():
        return "the time is empty"
    as_utc = Slices.of(pl.Series([text])), style.without_zone()
    if style.zone and not len(parse_times(*as_utc).invalid):
        return f"clocks in {style.zone} skipped {text!r} or showed it twice, so it needs a zone of its own"
    return f"{text[:80]!r} {spellings.complaint(text, style)}"
