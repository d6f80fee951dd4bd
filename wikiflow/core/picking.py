"""Rows in memory that a join picks by position. The position after the last gives a row of nulls."""

from collections.abc import Iterator, Mapping
from typing import Protocol

import numpy as np
import numpy.typing as npt
import polars as pl

from wikiflow.core.slices import Integers, Slices

PICKED_BYTES = 8 << 20  # in one batch
INLINE_BYTES = 12  # Polars keeps a text of this size within its cell

Positions = npt.NDArray[np.uint32]


class Pickable(Protocol):
    def pick(self, positions: Positions) -> Iterator[tuple[int, pl.DataFrame]]:
        """The rows, in at least one piece, each with its height: it may have no columns."""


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
            yield part.size, pl.DataFrame([column[piece] for column in batch.iter_columns()])


class PackedRows:
    """For many rows. Long text is copied as it is picked, while the processor can fetch many rows at once.

    Polars would only point to it, and whatever read it next would wait for each row in turn.
    """

    def __init__(self, schema: Mapping[str, pl.DataType]) -> None:
        self._chunks = {name: [pl.Series(name, dtype=dtype)] for name, dtype in schema.items()}
        self._texts: dict[str, _PackedText] = {}
        self._others = BatchRows(pl.DataFrame())

    def add(self, batch: pl.DataFrame) -> None:
        for name in list(self._chunks):
            if batch[name].dtype == pl.String and (batch[name].str.len_bytes() > INLINE_BYTES).any():
                self._texts[name] = _PackedText()
                for earlier in self._chunks.pop(name):
                    self._texts[name].add(earlier)
            else:
                self._chunks[name].append(batch[name])
        for name, text in self._texts.items():
            text.add(batch[name])

    def finish(self) -> None:
        whole = [pl.concat(self._chunks.pop(name), rechunk=True) for name in list(self._chunks)]
        self._others = BatchRows(pl.DataFrame(whole))
        for text in self._texts.values():
            text.finish()

    def pick(self, positions: Positions) -> Iterator[tuple[int, pl.DataFrame]]:
        places = positions.astype(np.intp)
        slices = {name: text.at(places) for name, text in self._texts.items()}
        if (
            places.size > 1
            and sum(each.ends.sum() - each.starts.sum() for each in slices.values()) > PICKED_BYTES
        ):
            del places, slices
            for half in np.array_split(positions, 2):
                yield from self.pick(half)
            return
        start = 0
        for height, others in self._others.pick(positions):
            rows = slice(start, start := start + height)
            texts = (
                text.read(slices[name][rows], places[rows]).alias(name) for name, text in self._texts.items()
            )
            yield height, pl.DataFrame([*others, *texts])


class _PackedText:
    """A column's texts, end to end."""

    def __init__(self) -> None:
        self._data = bytearray()
        self._ends = [np.zeros(1, np.int64)]
        self._empty: list[Integers] = []  # the rows that are "", and not null
        self._rows = 0

    def add(self, column: pl.Series) -> None:
        slices = Slices.of(column)
        self._ends.append(slices.ends + len(self._data))
        self._empty.append((column == "").arg_true().to_numpy().astype(np.int64) + self._rows)
        self._data += slices.data.data
        self._rows += len(column)

    def finish(self) -> None:
        self._bounds = np.concatenate([*self._ends, [len(self._data)]])
        empty = np.concatenate(self._empty)
        self._is_empty = np.isin(np.arange(self._rows + 1), empty) if empty.size else None
        self._ends, self._empty = [], []

    def at(self, rows: Integers) -> Slices:
        return Slices(
            np.frombuffer(self._data, np.uint8), self._bounds.take(rows), self._bounds[1:].take(rows)
        )

    def read(self, slices: Slices, rows: Integers) -> pl.Series:
        texts = slices.to_series()
        return texts if self._is_empty is None else texts.set(pl.Series(self._is_empty.take(rows)), "")
