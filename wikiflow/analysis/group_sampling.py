"""Samples that heed groups: some rows of each, or all the rows of some. Neither holds its rows in memory."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wikiflow.analysis.ranking import first_of_each
from wikiflow.analysis.sampling import LOT, NOT_SAMPLED
from wikiflow.core.counters import count
from wikiflow.core.groups import group_starts, only, where, with_previous
from wikiflow.core.rowcodec import KeyIndex
from wikiflow.core.slices import Integers
from wikiflow.core.step import Batches, Node, Step

MAX_HELD_LOTS = 1 << 19  # past this many, a row is no longer ruled out early, but only by the shuffle
MIN_CUTOFF_BYTES = 4 << 20

_ROW, _GROUP = "\x01row", "\x01group"
_INDEX_BYTES_PER_GROUP, _FEW_PILES = 80, 16


def sample_per_group(rows: Node, columns: Sequence[str], size: int, seed: int, memory: int = 0) -> Step:
    """`size` rows for each value of these columns: those with the lowest of the uniform sample's lots.

    More `memory` rules out more rows before the shuffle.
    """

    def with_group(batch: pl.DataFrame) -> pl.DataFrame:
        return batch.hstack([only(batch, columns).hash_rows().reinterpret(signed=True).alias(_GROUP)])

    winners = partial(first_of_each, columns=columns, number=size, counter=NOT_SAMPLED)
    likely = Step(
        rows,
        mapper=with_group,
        reducer=partial(_likely_rows, size=size, seed=seed, memory=max(memory, MIN_CUTOFF_BYTES)),
    )
    return _in_input_order(Step(likely, group_by=columns, sort_by=[LOT], reducer=winners, name="sample"))


def sample_whole_groups(rows: Node, columns: Sequence[str], size: int, seed: int) -> Step:
    """All the rows of `size` values of these columns. A value's lot is its hash, wherever its rows stand."""

    def draw(batch: pl.DataFrame) -> pl.DataFrame:
        nameless = batch.select(pl.all_horizontal(_texts(columns) == "")).to_series()
        batch = where(batch, ~nameless, f"dropped: no {' or '.join(columns)}")
        return batch.with_columns(_hashes(batch, columns, seed).alias(LOT))

    def winners(batches: Batches) -> Batches:
        groups = 0
        for batch, previous in with_previous(batches):
            starts = group_starts(batch, columns, previous)
            yield where(batch, groups + starts.cumsum() <= size, NOT_SAMPLED)
            groups += int(starts.sum())

    likely = Step(rows, mapper=draw, reducer=partial(_likely_groups, size=size))
    return _in_input_order(Step(likely, sort_by=[LOT, *columns], reducer=winners, name="sample"))


def _likely_rows(batches: Batches, size: int, seed: int, memory: int) -> Batches:
    """Leaves out each row that `size` others of its group are known to beat."""
    generator, cutoffs, seen = np.random.default_rng(seed), _Cutoffs(size, memory), 0
    for batch in batches:
        lots = generator.random(batch.height)
        likely = cutoffs.rows_within(batch[_GROUP], lots)
        count(NOT_SAMPLED, batch.height - likely.size)
        kept = pl.DataFrame([column[likely] for column in batch if column.name != _GROUP])
        yield kept.hstack([pl.Series(_ROW, likely + seen), pl.Series(LOT, lots.take(likely))])
        seen += batch.height


class _Cutoffs:
    """A group's lots are dealt into `size` piles. Each pile's lowest beats any lot above all of those.

    Groups that come once the memory is full have no cutoff.
    """

    def __init__(self, size: int, memory: int) -> None:
        self._size, self._most_groups = size, memory // (16 * size + _INDEX_BYTES_PER_GROUP)
        self._index = KeyIndex({_GROUP: pl.Int64()})
        self._lowest = np.ones((0, size))
        self._cutoffs = np.ones(1)  # the last is for the groups that have none

    def rows_within(self, groups: pl.Series, lots: NDArray[np.float64]) -> Integers:
        if not self._most_groups:
            return np.arange(lots.size)
        ids = self._ids(groups)
        rows = np.flatnonzero(lots < self._cutoffs.take(ids))
        ids, lots = ids.take(rows), lots.take(rows)
        self._note(*((ids[ids >= 0], lots[ids >= 0]) if ids.min(initial=0) < 0 else (ids, lots)))
        return rows.compress(lots <= self._cutoffs.take(ids))

    def _ids(self, groups: pl.Series) -> Integers:
        """Outputs are in key order, so a stretch of one group is looked up once."""
        starts = np.flatnonzero(group_starts(groups.to_frame(), [_GROUP]))
        look_up = self._index.add if len(self._index) < self._most_groups else self._index.find
        ids = look_up(groups[starts].to_frame()).astype(np.int64)
        self._grow(min(len(self._index), self._most_groups))
        ids[ids >= self._most_groups] = -1
        return ids if len(ids) == len(groups) else np.repeat(ids, np.diff(starts, append=len(groups)))

    def _grow(self, groups: int) -> None:
        if groups > len(self._lowest):
            more = min(2 * groups, self._most_groups) - len(self._lowest)
            self._lowest = np.pad(self._lowest, [(0, more), (0, 0)], constant_values=1)
            self._cutoffs = np.pad(self._cutoffs, (0, more), constant_values=1)

    def _note(self, ids: NDArray[Any], lots: NDArray[np.float64]) -> None:
        fine = lots * 2**24  # the digits that have no say in which lot is lower
        piles = ((fine - np.floor(fine)) * self._size).astype(np.int64)
        np.minimum.at(self._lowest.ravel(), ids * self._size + piles, lots)
        if self._size > _FEW_PILES:
            ids = np.unique(ids)
            self._cutoffs[ids] = self._lowest[ids].max(axis=1)
        else:  # NumPy is slow along a short axis
            ids = ids[np.diff(ids, prepend=-1) != 0]
            self._cutoffs[ids] = reduce(np.maximum, self._lowest.take(ids, axis=0).T)


def _likely_groups(batches: Batches, size: int) -> Batches:
    """Leaves out the rows of each group that `size` earlier ones beat."""
    lowest = np.empty(0, np.uint64)
    for batch in _numbered(batches):
        lots = batch[LOT].to_numpy()
        if size <= MAX_HELD_LOTS:
            lowest = np.union1d(lowest, lots[lots < lowest[-1]] if len(lowest) == size else lots)[:size]
        yield where(batch, lots <= lowest[-1], NOT_SAMPLED) if len(lowest) == size else batch


def _texts(columns: Sequence[str]) -> pl.Expr:
    """As text, so that a table gives the same sample from TSV and from Parquet."""
    return pl.selectors.by_name(columns).as_expr().cast(pl.String).fill_null("")


def _hashes(batch: pl.DataFrame, columns: Sequence[str], seed: int) -> pl.Series:
    hashes = np.full(batch.height, np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])
    for column in batch.select(_texts(columns)):
        hashes ^= column.hash().to_numpy()
        for multiplier in (
            0xBF58476D1CE4E5B9,
            0x94D049BB133111EB,
        ):  # SplitMix64's, so that seeds are unrelated
            hashes ^= hashes >> 30
            hashes *= multiplier
    return pl.Series(hashes)


def _numbered(batches: Batches) -> Batches:
    seen = 0
    for batch in batches:
        yield batch.with_columns(pl.Series(_ROW, np.arange(seen, seen + batch.height)))
        seen += batch.height


def _in_input_order(winners: Step) -> Step:
    return Step(Step(winners, sort_by=[_ROW], name="order"), mapper=lambda batch: batch.drop(_ROW, LOT))
