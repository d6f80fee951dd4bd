"""Putting a batch of selected columns together, whatever kind of table they come from."""

from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from wikiflow.core.counters import count, report_bad
from wikiflow.core.slices import Slices
from wikiflow.formats.as_text import as_text
from wikiflow.formats.reader import FRACTIONAL_TIMES
from wikiflow.formats.tables.spellings import TimeStyle
from wikiflow.formats.tables.times import from_typed, parse_times, why_invalid

TimeColumn = tuple[Slices | pl.Series, TimeStyle]


def make_batch(columns: Mapping[str, pl.Series | TimeColumn], where: Callable[[int], str]) -> pl.DataFrame:
    """Parse the time columns. A row with a time that can't be read is a bad record."""
    batch: dict[str, pl.Series] = {}
    bad = np.empty(0, np.int64)
    for name, column in columns.items():
        if isinstance(column, pl.Series):
            batch[name] = column
            continue
        values, style = column
        if isinstance(values, pl.Series) and not values.dtype.is_temporal():
            values = Slices.of(as_text(values))
        times = parse_times(values, style) if isinstance(values, Slices) else from_typed(values, style.zone)
        count(FRACTIONAL_TIMES, times.fractions)
        batch[name] = times.to_series()
        invalid = times.invalid
        if style.may_be_empty and len(invalid):
            empty = values.sizes == 0 if isinstance(values, Slices) else values.is_null().to_numpy()
            batch[name], invalid = batch[name].set(pl.Series(empty), None), invalid[~empty[invalid]]
        if len(invalid):
            rows = np.setdiff1d(invalid, bad)
            report_bad(
                len(rows),
                (f"{where(row)}: {why_invalid(_text(values, row), style)}" for row in map(int, rows)),
            )
            bad = np.union1d(bad, rows)
    frame = pl.DataFrame(batch)
    return frame.filter(~np.isin(np.arange(frame.height), bad)) if len(bad) else frame


def _text(values: Slices | pl.Series, row: int) -> str:
    return values.item(row).decode() if isinstance(values, Slices) else values.cast(pl.String)[int(row)] or ""
