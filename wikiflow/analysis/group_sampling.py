"""Samples that heed groups: some rows of each, or all the rows of some. Neither holds its rows in memory."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wikiflow.analysis.ranking import first_of_each
from wikiflow.analysis.sampling import LOT, NOT_SAMPLED
from wikiflow.core.groups import group_starts, where, with_previous
from wikiflow.core.step import Batches, Node, Step

MAX_HELD_LOTS = 1 << 19  # past this many, a row is no longer ruled out early, but only by the shuffle

_ROW = "\x01row"


def sample_per_group(rows: Node, columns: Sequence[str], size: int, seed: int) -> Step:
    """`size` rows for each value of these columns: those with the lowest of the uniform sample's lots."""
    winners = partial(first_of_each, columns=columns, number=size, counter=NOT_SAMPLED)
    likely = Step(rows, reducer=partial(_likely_rows, columns=columns, size=size, seed=seed))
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


def _likely_rows(batches: Batches, columns: Sequence[str], size: int, seed: int) -> Batches:
    """Leaves out each row that `size` earlier ones of its group are known to beat."""
    generator = np.random.default_rng(seed)
    cutoffs = _Cutoffs(size)
    for batch in _numbered(batches):
        groups, lots = _hashes(batch, columns, 0).to_numpy(), generator.random(batch.height)
        likely = lots < cutoffs.of(groups)
        cutoffs.note(groups[likely], lots[likely])
        yield where(batch.with_columns(pl.Series(LOT, lots)), likely, NOT_SAMPLED)


class _Cutoffs:
    """For each group, a lot that `size` of its rows are known to reach."""

    def __init__(self, size: int) -> None:
        self._size, self._unsorted = size, 0
        self._held = [(np.empty(0, np.uint64), np.empty(0))]
        self._groups, self._lots = self._held[0]

    def of(self, groups: NDArray[np.uint64]) -> NDArray[np.float64]:
        if not len(self._groups):
            return np.ones(len(groups))
        places = np.searchsorted(self._groups[:-1], groups)
        return np.where(self._groups[places] == groups, self._lots[places], 1.0)

    def note(self, groups: NDArray[np.uint64], lots: NDArray[np.float64]) -> None:
        lowest = len(self._held[0][0])
        if lowest <= MAX_HELD_LOTS and len(groups):
            self._held.append((groups, lots))
            self._unsorted += len(groups)
            if 2 * self._unsorted > lowest:
                self._keep_lowest()

    def _keep_lowest(self) -> None:
        groups, lots = map(np.concatenate, zip(*self._held, strict=True))
        order = np.lexsort((lots, groups))
        groups, lots = groups[order], lots[order]
        places = np.arange(1, len(groups) + 1) - np.searchsorted(groups, groups)
        self._held, self._unsorted = [(groups[places <= self._size], lots[places <= self._size])], 0
        self._groups, self._lots = groups[places == self._size], lots[places == self._size]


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
