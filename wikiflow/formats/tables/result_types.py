"""The types of the columns of a result that was written as text."""

import re
from collections.abc import Mapping, Sequence

import polars as pl

from wikiflow.core.arrow import TIME
from wikiflow.core.slices import Slices
from wikiflow.formats.dump.columns import REVISION_SCHEMA
from wikiflow.formats.reader import ReadOptions
from wikiflow.formats.tables.spellings import TimeStyle, named_style
from wikiflow.formats.tables.times import parse_times

_WHOLE, _REAL = pl.Int64(), pl.Float64()

# The types that the built-in jobs' columns may have, the likeliest first.
_KNOWN: Mapping[str, tuple[pl.DataType, ...]] = {
    **{name: (dtype,) for name, dtype in REVISION_SCHEMA.items()},
    **dict.fromkeys(("count", "session", "events", "reverted", "reverted_to", "status"), (_WHOLE,)),
    **dict.fromkeys(("intertime", "duration"), (_WHOLE, _REAL)),
    **dict.fromkeys(("start", "end", "hour"), (TIME,)),
    "day": (pl.Date(),),
    "is_bot": (pl.Boolean(),),
    "tfidf": (_REAL,),
}
_PLAIN_TYPES = re.compile(r"U?Int\d+|Float\d+|Boolean|Date")


def with_types(
    frame: pl.DataFrame, recorded: Sequence[Mapping[str, str] | None], options: ReadOptions | None = None
) -> pl.DataFrame:
    """`recorded` has each input's schema from its run record. A column stays text unless every value fits."""
    style = named_style(options or ReadOptions())
    return pl.DataFrame([_typed(column, _candidates(column.name, recorded), style) for column in frame])


def _candidates(name: str, recorded: Sequence[Mapping[str, str] | None]) -> tuple[pl.DataType, ...]:
    types = {schema.get(name) if schema else None for schema in recorded}
    if len(types) > 1 or not (spelled := types.pop()):
        return _KNOWN.get(name, ())
    if spelled.startswith("Datetime"):
        return (TIME,)
    return (getattr(pl, spelled)(),) if _PLAIN_TYPES.fullmatch(spelled) else ()


def _typed(texts: pl.Series, candidates: tuple[pl.DataType, ...], style: TimeStyle) -> pl.Series:
    for dtype in candidates if texts.dtype == pl.String else ():
        typed = _cast(texts, dtype, style)
        if typed.null_count() == texts.null_count():
            return typed.alias(texts.name)
    return texts


def _cast(texts: pl.Series, dtype: pl.DataType, style: TimeStyle) -> pl.Series:
    """Null where a text is not how such a value is written: `007` is no number."""
    if dtype == TIME:
        times = parse_times(Slices.of(texts), style)
        return times.to_series().scatter(times.invalid, None)
    if dtype == pl.Boolean:
        return texts.replace_strict({"true": True, "false": False}, default=None, return_dtype=dtype)
    if dtype == pl.Date:
        return texts.str.to_date("%Y-%m-%d", strict=False)
    return texts.cast(dtype, strict=False).set(texts.str.contains(r"^(\+|-?0[0-9])").fill_null(False), None)
