"""Uniform, repeatable samples, in memory that depends only on their size."""

from functools import partial

import numpy as np
import polars as pl

from wikiflow.analysis.ranking import detached
from wikiflow.core.counters import count
from wikiflow.core.errors import InputError
from wikiflow.core.step import Batches, Node, Step

LOT = "\x01lot"  # no name that a table could have
NOT_SAMPLED = "rows not sampled"


def uniform_sample(rows: Node, size: int, seed: int, recorded_rows: int = 0) -> Step:
    """`size` of the rows, in their order. The choice depends only on the seed and the number of rows.

    If run records say how many rows there are, those with no chance are passed over from the start.
    """
    # Fewer than `size` rows have lots this low less than once in 10**30 runs, even if a sixth are missing.
    hopeful = 1.2 * (size + 12 * size**0.5 + 72)
    cutoff = hopeful / max(recorded_rows, hopeful)
    return Step(rows, reducer=partial(_draw, size=size, seed=seed, cutoff=cutoff), name="sample")


def _draw(batches: Batches, size: int, seed: int, cutoff: float) -> Batches:
    """Each row draws a lot, and the lowest win. Of a batch it needs only `height` and picking by position."""
    generator = np.random.default_rng(seed)
    kept: list[pl.DataFrame] = []
    seen = 0
    for batch in batches:
        seen += batch.height
        lots = generator.random(batch.height)
        (lucky,) = np.nonzero(lots < cutoff)
        picked = detached(batch[lucky]) if isinstance(batch, pl.DataFrame) else batch[lucky]
        kept.append(picked.hstack([pl.Series(LOT, lots[lucky])]))
        if sum(frame.height for frame in kept) > 2 * size or len(kept) > 1000:
            kept = [_lowest(kept, size)]
            cutoff = kept[0][LOT].to_numpy().max() if kept[0].height == size else cutoff
    sample = _lowest(kept, size).drop(LOT)
    if sample.height < min(size, seen):
        raise InputError(
            f"The input has only {seen:,} rows, far fewer than its run record says. "
            "If it was changed on purpose, delete the .run.json file beside it."
        )
    count(NOT_SAMPLED, seen - sample.height)
    yield sample


def _lowest(frames: list[pl.DataFrame], size: int) -> pl.DataFrame:
    rows = pl.concat(frames)
    if rows.height <= size:
        return rows
    lots = rows[LOT].to_numpy()
    (lowest,) = np.nonzero(lots <= np.partition(lots, size - 1)[size - 1])
    return detached(rows[lowest[:size]])
