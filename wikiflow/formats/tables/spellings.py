"""The ways in which people spell times, and which of them a column uses."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from wikiflow.core.errors import InputError, UsageError
from wikiflow.formats.moments import MAX_SECONDS_DIGITS, ORDERS, UNITS
from wikiflow.formats.reader import ReadOptions

SECOND = 1_000_000
YEAR_1000 = -30_610_224_000 * SECOND
FIRST_VALUES = 20  # of a column, settle its style
PARTS = ("year", "month", "day", "hour", "minute", "second")

_EXCEL_DAYS_TO_1970 = 25_569
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {"sept": 9} | {
    spelling: number
    for number, name in enumerate(_MONTHS, 1)
    for spelling in (name, name[:3], str(number), f"{number:02}")
}
_FRACTION = r"(?:[.,](?P<fraction>[0-9]+))?"
_ZONE = r" ?(?P<utc>z|utc|gmt|\(utc\))? ?(?:(?P<sign>[+-])(?P<ahead>[01][0-9])(?::?(?P<past>[0-5][0-9]))?)?"
_CLOCK = (
    r"(?:(?:t|,? |_|:|,? at )(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)" + _FRACTION + ")?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?" + _ZONE + ")?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY, _NAME, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})\.?", r"(?P<year>\d{4}|\d\d)"
_SPELLINGS = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)" + _CLOCK,
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)t?(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)"
    + _FRACTION
    + _ZONE,
    rf"{_WEEKDAY}{_DAY}\.?[-/ ]{_NAME}[-/ ]{_YEAR}{_CLOCK}",
    rf"{_WEEKDAY}{_NAME} {_DAY},? {_YEAR}{_CLOCK}",
    rf"(?P<hour>\d\d):(?P<minute>\d\d), {_DAY} {_NAME} (?P<year>\d{{4}}){_ZONE}",  # page histories
)
_BY_ORDER = {
    "dmy": rf"(?P<day>\d\d?)[-/.](?P<month>\d\d?)[-/.]{_YEAR}{_CLOCK}",
    "mdy": rf"(?P<month>\d\d?)[-/.](?P<day>\d\d?)[-/.]{_YEAR}{_CLOCK}",
    "ymd": rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?){_CLOCK}",
}
_GROUPS = (*PARTS, "fraction", "half", "utc", "sign", "ahead", "past")
_DAY_AND_MONTH = re.compile(r"\s*(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)(?!\d)")
_SHORT_YEAR_FIRST = r"^\s*(?P<year>\d\d)(?P<mark>[-/.])(?:0[1-9]|1[0-2])[-/.](?P<day>0[1-9]|[12]\d|3[01])\b"
_DIGIT = re.compile(r"\d")
_NUMBER = re.compile(r"\s*-?(\d+)([.,]\d*)?\s*", re.ASCII)


@dataclass(frozen=True)
class TimeStyle:
    """What a time's own text doesn't say. It is settled for a whole column before any chunk is parsed."""

    zone: str | None = None
    unit: str | None = None  # of numbers: a key of UNITS, or "excel"; without one they have 14 digits
    guessed: bool = False  # the unit was, so a number far too large for it is refused
    order: str | None = None
    pattern: str | None = None
    may_be_empty: bool = False

    def without_zone(self) -> TimeStyle:
        return replace(self, zone=None)


def named_style(options: ReadOptions) -> TimeStyle:
    """As much of it as the options give."""
    style, named = TimeStyle(options.timezone), options.time_format
    if named in ORDERS:
        return replace(style, order=named)
    return replace(style, unit=named) if named in (*UNITS, "excel") else replace(style, pattern=named)


def choose_style(
    where: str, first: Iterable[str], more: Iterable[pl.Series], options: ReadOptions
) -> TimeStyle:
    """The style of a column from its `first` values. `more` is read only until it tells days from months."""
    style = named_style(options)
    if options.time_format:
        return style
    first = list(filter(_DIGIT.search, first))
    if any(map(_DAY_AND_MONTH.match, first)):
        return replace(style, order=_order(where, more))
    unit = _unit(where, first)
    return replace(style, unit=unit, guessed=bool(unit))


def _unit(where: str, values: Sequence[str]) -> str | None:
    numbers = [number for number in map(_NUMBER.fullmatch, values) if number]
    if len(numbers) * 2 <= len(values):
        return None
    digits = Counter(len(number[1]) for number in numbers).most_common(1)[0][0]
    if digits == 14:
        return None
    if rival := _rival_reading(numbers):
        raise InputError(
            f"{where}: {numbers[0][0]!r} could be {rival[0]} or Unix time. Say which with "
            f"--time-format {rival[1]} or --time-format {'unix-ms' if digits == 12 else 'unix'}."
        )
    digits = sorted(len(number[1]) for number in numbers)[len(numbers) // 2]
    return next((unit for unit, below in UNITS.items() if digits <= MAX_SECONDS_DIGITS + below), None)


def _rival_reading(numbers: Sequence[re.Match[str]]) -> tuple[str, str] | None:
    date = r"(199|20[0-3])\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
    for clock, pattern in ("", "%Y%m%d"), (r"([01]\d|2[0-3])", "%Y%m%d%H"), (r"[0-2]\d[0-5]\d", "%Y%m%d%H%M"):
        if all(re.fullmatch(date + clock, number[0].strip()) for number in numbers):
            return "a date", pattern
    if all(len(number[1]) == 5 and 32_000 < int(number[1]) < 55_000 for number in numbers):
        return "a spreadsheet's day number", "excel"
    return None


def _order(where: str, columns: Iterable[pl.Series]) -> str:
    example = None
    for texts in columns:
        found = texts.str.extract_groups(r"^\s*(?P<a>[0-9]{1,2})[-/.](?P<b>[0-9]{1,2})[-/.]").struct.unnest()
        first, second = found["a"].cast(pl.Int8), found["b"].cast(pl.Int8)
        telling = ((first > 12) != (second > 12)).arg_true()
        if len(telling):
            _refuse_if_year_may_lead(where, texts.filter(first.is_not_null()))
            return "dmy" if first[telling[0]] > 12 else "mdy"
        example = example or texts.filter(first != second).first()
    if example is None:
        return "dmy"
    raise InputError(
        f"{where}: in {example!r} either the day or the month could come first. "
        "Say which with --time-format dmy or --time-format mdy."
    )


def _refuse_if_year_may_lead(where: str, dates: pl.Series) -> None:
    """24-01-13 and 24-01-14 are likelier a day apart than a year."""
    found = dates.str.extract_groups(_SHORT_YEAR_FIRST).struct.unnest()
    if found["year"].has_nulls():
        return
    if found["day"].n_unique() + (found["mark"][0] == "-") > found["year"].n_unique():
        raise InputError(
            f"{where}: in {dates[0]!r} the year could come first or last. "
            "Say which with --time-format ymd, dmy or mdy."
        )


def _number(group: str) -> pl.Expr:
    return pl.col(group).cast(pl.Int64, strict=False)


def _decimals(digits: int) -> pl.Expr:
    return (
        pl.col("fraction")
        .fill_null("")
        .str.pad_end(digits + 1, "0")
        .str.head(digits)
        .cast(pl.Int64, strict=False)
    )


def _shift_and_zone() -> dict[str, pl.Expr]:
    minutes = (_number("ahead") * 60 + _number("past").fill_null(0)).fill_null(0)
    ahead = pl.when(pl.col("sign") == "-").then(-minutes).otherwise(minutes)
    zoned = pl.col("utc").is_not_null() | pl.col("sign").is_not_null()
    return {"shift": _decimals(6) - ahead * 60 * SECOND, "zoned": zoned}


def endings(texts: pl.Series) -> pl.DataFrame:
    """For what follows the seconds: the microseconds to add (null if unreadable), and if it has a zone."""
    found = texts.str.extract_groups(f"(?i)^(?P<all>{_FRACTION}{_ZONE})$").struct.unnest()
    read = found.select("all", **_shift_and_zone())
    return read.select(pl.when(pl.col("all").is_not_null()).then("shift"), "zoned")


def parts(texts: pl.Series, style: TimeStyle) -> pl.DataFrame:
    """PARTS, shift and zoned for each text, with a null in a row that fits no spelling."""
    left = (
        texts.str.strip_chars()
        .str.replace_all(r"\s+", " ")
        .str.to_lowercase()
        .to_frame("text")
        .with_row_index()
    )
    matched = [pl.DataFrame(schema={"index": left["index"].dtype} | dict.fromkeys(_GROUPS, pl.String))]
    for spelling in ([_BY_ORDER[style.order]] if style.order else []) + list(_SPELLINGS):
        fits = left["text"].str.contains(f"^{spelling}$").fill_null(False)
        if fits.any():
            groups = left.filter(fits).with_columns(pl.col("text").str.extract_groups(f"^{spelling}$"))
            matched.append(groups.unnest("text"))
            left = left.filter(~fits)
    found = pl.concat([*matched, left.drop("text")], how="diagonal").sort("index")
    return found.with_columns(pl.col("hour", "minute", "second").fill_null("0")).select(
        _full_year(),
        pl.col("month").replace_strict(_MONTH_NUMBERS, default=None, return_dtype=pl.Int64),
        _number("day"),
        _hour_of_day(),
        _number("minute"),
        _number("second"),
        **_shift_and_zone(),
    )


def _full_year() -> pl.Expr:
    year = _number("year")
    century = pl.when(pl.col("year").str.len_bytes() == 4).then(0).when(year < 69).then(2000).otherwise(1900)
    return year + century


def _hour_of_day() -> pl.Expr:
    hour, half = _number("hour"), pl.col("half")
    return (
        pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + (half == "p") * 12).alias("hour")
    )


def counted(texts: pl.Series, style: TimeStyle) -> pl.Series:
    """Microseconds from numbers in the style's unit, with no rounding through floats; null for the rest."""
    if style.unit == "excel":
        days = texts.str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False)
        # Spreadsheets print too few digits of a day to give its fractions of a second.
        seconds = ((days - _EXCEL_DAYS_TO_1970) * 86_400).round()
        return (seconds * SECOND).cast(pl.Int64, strict=False)
    below = UNITS[style.unit or "unix"]
    whole, micros = texts.cast(pl.Int64, strict=False), None
    if whole.null_count() > texts.null_count():
        number = r"^\s*(?P<whole>(?P<minus>-)?[0-9]+)(?:[.,](?P<fraction>[0-9]*))?\s*$"
        found = texts.str.extract_groups(number).struct.unnest()
        sign = pl.when(pl.col("minus").is_null()).then(1).otherwise(-1)
        whole = found["whole"].cast(pl.Int64, strict=False)
        micros = found.select(_decimals(6) // 10**below * sign).to_series()
    largest = min((10**MAX_SECONDS_DIGITS if style.guessed else 10**12) * 10**below, 2**63 - 1)
    # Among milliseconds, a number this small is far likelier to be seconds than a day early in 1970.
    smallest = 10 ** (MAX_SECONDS_DIGITS + below - 3) // 10 if style.guessed and below else -largest
    if not smallest <= (whole.min() or 0) <= (whole.max() or 0) < largest:  # type: ignore[operator]
        whole = whole.set(~whole.is_between(smallest, largest, closed="left").fill_null(False), None)
    times = whole * 10 ** (6 - below) if below <= 6 else whole // 1000
    return times if micros is None else times + micros


def by_pattern(texts: pl.Series, pattern: str) -> pl.Series:
    """Times by a strftime pattern. As in Python, `.%f` is a fraction of any length."""
    texts, native = texts.str.strip_chars(), pattern.replace(".%f", "%.f")
    if "%H" in native and "%M" not in native:
        texts, native = texts + " 00", native + " %M"
    try:
        return texts.str.to_datetime(native, time_unit="us", strict=False, cache=False)
    except pl.exceptions.PolarsError as error:
        raise UsageError(f"--time-format {pattern!r}: {str(error).splitlines()[0]}") from None


def complaint(text: str, style: TimeStyle) -> str:
    """Why a text is no time in this style."""
    if style.pattern:
        return f"is not a possible time in the format {style.pattern!r}"
    if re.fullmatch(r"\d[.,]\d+[eE]\+?\d+", text.strip()):
        return "has an exponent, so digits of the time may be lost; export the column as text"
    if _DAY_AND_MONTH.match(text):
        return f"is not a possible time in the order {style.order or 'ymd'} (see --time-format)"
    return "is not a possible time, or not spelled like the column's first (see --time-format)"
