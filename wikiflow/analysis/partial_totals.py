"""Adding up across batches before a shuffle, for keys that recur in most batches but not within one."""

import threading
from collections import defaultdict

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wikiflow.analysis.ranking import detached
from wikiflow.core.rowcodec import KeyIndex
from wikiflow.core.source import InMemory
from wikiflow.core.step import Batches, Flow, Node, Step

BYTES_PER_KEY = 96  # besides its text: its cell, its sum, and its slots while the index grows


def partial_totals(flow: Flow, rows: Node, key: str, column: str) -> Node:
    """Fewer rows with the same sum of `column` for each text in `key`. No batch may have a key twice.

    Each thread holds the keys that it meets first. Once the memory is full, other keys pass through.
    """
    if not (room := flow.spare_memory // 2):
        return rows
    tables: dict[int, _Table] = defaultdict(lambda: _Table(key))

    def add(batch: pl.DataFrame) -> pl.DataFrame:
        may_grow = sum(table.size for table in list(tables.values())) < room
        return tables[threading.get_ident()].add(batch, column, may_grow)

    def drain(_: pl.DataFrame) -> Batches:
        while tables:
            yield from tables.popitem()[1].rows(column)

    return Step([Step(rows, mapper=add), Step(InMemory([pl.DataFrame()]), mapper=drain)])


class _Table:
    def __init__(self, key: str) -> None:
        self._key, self._index = key, KeyIndex({key: pl.String()})
        self._keys: list[pl.DataFrame] = []
        self._sums = np.zeros(1, np.int64)  # the last is for id -1
        self.size = 0

    def add(self, batch: pl.DataFrame, column: str, may_grow: bool) -> pl.DataFrame:
        """Gives the rows whose keys it doesn't hold."""
        ids = self._grown(batch) if may_grow else self._index.find(batch)
        self._sums[ids.astype(np.intp)] += batch[column].to_numpy()
        self._sums[-1] = 0
        return batch.filter(pl.Series(ids < 0))

    def _grown(self, batch: pl.DataFrame) -> NDArray[np.int32]:
        known = len(self._index)
        ids = self._index.add(batch)
        if len(self._index) > known:
            self._keys.append(new := detached(batch[[self._key]].filter(pl.Series(ids >= known))))
            self.size += BYTES_PER_KEY * new.height + 2 * int(new.estimated_size())
        if len(self._index) >= self._sums.size:
            self._sums = np.concatenate([self._sums, np.zeros(len(self._index), np.int64)])
        return ids

    def rows(self, column: str) -> Batches:
        del self._index
        start = 0
        for keys in self._keys:
            yield keys.hstack([pl.Series(column, self._sums[start : (start := start + keys.height)])])
