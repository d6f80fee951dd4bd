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
            column = batch[name]
            starts[1:] |= column.slice(1).ne_missing(column.slice(0, batch.height - 1)).to_numpy()
        starts[0] = previous is None or not all(
            previous[name].equals(batch[name].head(1)) for name in columns
        )
    return starts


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
            yield pl.concat([*held, batch.head(starts[-1])])
            held, batch = [], batch.slice(starts[-1])
        held.append(batch)
    yield pl.concat(held)


def where(batch: pl.DataFrame, keep: Mask | pl.Series, counter: str) -> pl.DataFrame:
    """The rows to keep. The others are counted."""
    kept = int(keep.sum()) if isinstance(keep, pl.Series) else int(np.count_nonzero(keep))
    count(counter, batch.height - kept)
    return batch if kept == batch.height else batch.filter(pl.Series(keep))
