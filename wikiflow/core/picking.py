"""Rows in memory that a join picks by position. The position after the last gives a row of nulls."""

from collections.abc import Iterator, Mapping
from typing import Protocol

import numpy as np
import numpy.typing as npt
import polars as pl

from wikiflow.core._rowstore import RowStore
from wikiflow.core.rowcodec import RowCodec

PICKED_BYTES = 8 << 20  # in one batch

Positions = npt.NDArray[np.uint32]


class Pickable(Protocol):
    def pick(self, positions: Positions) -> Iterator[tuple[int, pl.DataFrame]]:
        """The rows, in at least one piece, each with its height: it may have no columns."""


class PackedRows:
    """For many rows: they take less room than as columns, and picking one is one cache miss."""

    def __init__(self, schema: Mapping[str, pl.DataType]) -> None:
        self._codec, self._store = RowCodec(schema, (), ()), RowStore()

    def add(self, batch: pl.DataFrame) -> None:
        self._store.add(self._codec.encode(batch))

    def finish(self) -> None:
        self.add(pl.DataFrame(schema=self._codec.schema).clear(1))

    def pick(self, positions: Positions) -> Iterator[tuple[int, pl.DataFrame]]:
        if not self._codec.schema:
            yield positions.size, pl.DataFrame()
            return
        while True:
            rows, taken = self._store.take(positions, PICKED_BYTES)
            yield taken, self._codec.decode(rows)
            if not (positions := positions[taken:]).size:
                return


class BatchRows:
    """For one batch, which is in the cache already."""

    def __init__(self, batch: pl.DataFrame) -> None:
        self._batch = batch

    def pick(self, positions: Positions) -> Iterator[tuple[int, pl.DataFrame]]:
        batch = self._batch
        step = int(PICKED_BYTES * (batch.height + 1) / (batch.estimated_size() + 1)) + 1
        for start in range(0, positions.size or 1, step):
            piece = pl.Series(part := positions[start : start + step])
            if part.size and part.max() == batch.height:
                piece = piece.set(piece == batch.height, None)
            yield part.size, pl.DataFrame([column.gather(piece) for column in batch.iter_columns()])
