"""Reducers that add up and rank. A group may span many of their sorted batches."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from wikiflow.core.groups import group_starts, where, with_previous
from wikiflow.core.step import Batches


def first_of_each(batches: Batches, columns: Sequence[str], number: int, counter: str = "") -> Batches:
    """The first `number` rows of each group; with no `columns`, of all. A `counter` counts the others."""
    seen = 0  # of the last group
    for batch, previous in with_previous(batches):
        rows = np.arange(batch.height)
        places = rows - np.maximum.accumulate(np.where(group_starts(batch, columns, previous), rows, -seen))
        seen = places[-1] + 1 if batch.height else seen
        yield where(batch, places < number, counter) if counter else batch.filter(places < number)


def totals(batches: Batches, column: str) -> Batches:
    """One row for each group of the other columns, with the sum of this one, which holds whole numbers."""
    summed = None
    for batch in batches:
        if summed is not None:
            yield summed.head(-1)
            batch = pl.concat([summed.tail(1), batch], rechunk=True)
        keys = batch.drop(column)
        starts = np.flatnonzero(group_starts(batch, keys.columns))
        summed = keys[starts].hstack([pl.Series(column, np.add.reduceat(batch[column].to_numpy(), starts))])
    if summed is not None:
        yield summed


def busiest(counts: pl.DataFrame, number: int) -> pl.DataFrame:
    """A combiner: the rows of a batch that could be among the first by `count`, and then `ip`."""
    return counts.top_k(min(number, counts.height), by=["count", "ip"], reverse=[False, True])


def detached(rows: pl.DataFrame) -> pl.DataFrame:
    """A copy to keep. Rows picked from a batch share its text buffers, and would keep them all alive."""
    return pl.DataFrame.deserialize(rows.serialize())
