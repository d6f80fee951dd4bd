"""Finding groups in a reducer's batches. A group may span many."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from wikiflow.core.counters import count
from wikiflow.core.slices import Mask
from wikiflow.core.step import Batches


def group_starts(batch: pl.DataFrame, columns: Sequence[str], previous: pl.DataFrame | None = None) -> Mask:
    """Which rows differ in these columns from the row before. `previous` is the row before the batch."""
    starts = np.zeros(batch.height, np.bool_)
    if batch.height:
        for name in columns:
            starts[1:] |= _changes(batch[name]).to_numpy()
        starts[0] = previous is None or not all(previous[name].equals(batch[name][:1]) for name in columns)
    return starts


def _changes(column: pl.Series) -> pl.Series:
    later, earlier = column.slice(1), column.slice(0, len(column) - 1)
    return later.ne_missing(earlier) if column.has_nulls() or column.dtype.is_nested() else later != earlier


def with_previous(batches: Batches) -> Iterator[tuple[pl.DataFrame, pl.DataFrame | None]]:
    """Each batch, with the last row before it if there is one."""
    previous = None
    for batch in batches:
        yield batch, previous
        if batch.height:
            previous = batch.tail(1)


def whole_groups(batches: Batches, *columns: str) -> Batches:
    """The same rows, cut only between groups. Each group must fit in memory."""
    held: list[pl.DataFrame] = []
    for batch, previous in with_previous(batches):
        (starts,) = np.nonzero(group_starts(batch, columns, previous))
        if held and starts.size:
            last = int(starts[-1])
            yield pl.concat([*held, batch.head(last)])
            held, batch = [], batch.slice(last)
        held.append(batch)
    yield pl.concat(held)


def where(batch: pl.DataFrame, keep: Mask | pl.Series, counter: str) -> pl.DataFrame:
    """The rows to keep. The others are counted."""
    kept = int(keep.sum()) if isinstance(keep, pl.Series) else int(np.count_nonzero(keep))
    count(counter, batch.height - kept)
    return batch if kept == batch.height else filtered(batch, keep)


def filtered(batch: pl.DataFrame, keep: Mask | pl.Series) -> pl.DataFrame:
    """`batch.filter(keep)`, with no wait for Polars' threads."""
    mask = pl.Series(keep)
    return pl.DataFrame([column.filter(mask) for column in batch])


def only(batch: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """`batch[columns]`, with no query to plan."""
    return pl.DataFrame([batch[name] for name in columns])
