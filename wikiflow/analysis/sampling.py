"""Uniform, repeatable samples, in memory that depends only on their size."""

from functools import partial

import numpy as np
import polars as pl

from wikiflow.analysis.ranking import detached
from wikiflow.core.counters import count
from wikiflow.core.step import Batches, Node, Step

LOT = "\x01lot"  # no name that a table could have
NOT_SAMPLED = "rows not sampled"


def uniform_sample(rows: Node, size: int, seed: int) -> Step:
    """`size` of the rows, in their order. The choice depends only on the seed and the number of rows."""
    return Step(rows, reducer=partial(_draw, size=size, seed=seed), name="sample")


def _draw(batches: Batches, size: int, seed: int) -> Batches:
    """Each row draws a lot, and the lowest win. Of a batch it needs only `height` and picking by position."""
    generator = np.random.default_rng(seed)
    kept: list[pl.DataFrame] = []
    seen, cutoff = 0, 1.0
    for batch in batches:
        seen += batch.height
        lots = generator.random(batch.height)
        (lucky,) = np.nonzero(lots < cutoff)
        kept.append(detached(batch[lucky]).with_columns(pl.Series(LOT, lots[lucky])))
        if sum(frame.height for frame in kept) > 2 * size or len(kept) > 1000:
            kept = [_lowest(kept, size)]
            cutoff = kept[0][LOT].to_numpy().max() if kept[0].height == size else cutoff
    sample = _lowest(kept, size).drop(LOT)
    count(NOT_SAMPLED, seen - sample.height)
    yield sample


def _lowest(frames: list[pl.DataFrame], size: int) -> pl.DataFrame:
    rows = pl.concat(frames)
    if rows.height <= size:
        return rows
    lots = rows[LOT].to_numpy()
    (lowest,) = np.nonzero(lots <= np.partition(lots, size - 1)[size - 1])
    return detached(rows[lowest[:size]])
