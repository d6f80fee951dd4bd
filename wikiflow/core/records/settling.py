"""Giving all of a record step's batches the same column types, which only the last batch can settle."""

import pickle
from collections.abc import Iterator
from typing import Any

import polars as pl

from wikiflow.core.records.batches import Pairs
from wikiflow.core.records.cells import column_of, widened
from wikiflow.core.records.frames import to_frame
from wikiflow.core.scratch import spooled_file

HELD_BYTES = 1 << 20


class Settling:
    """Keeps batches of pairs, or their frames, on disk until all have come."""

    def __init__(self) -> None:
        self._file, self._number = spooled_file(HELD_BYTES), 0
        self._types: dict[str, Any] = {}
        self._empty = to_frame([])

    def close(self) -> None:
        self._file.close()

    def add(self, batch: Any) -> None:
        frame = to_frame(batch, dict.fromkeys(self._types)) if isinstance(batch, Pairs) else batch
        if frame.is_empty():
            self._empty = frame
            return
        for column in frame:
            known = self._types.setdefault(column.name, column.dtype)
            if column.dtype != known:
                self._types[column.name] = widened(column.name, known, column.to_list())
        pickle.dump(frame, self._file, pickle.HIGHEST_PROTOCOL)
        self._number += 1

    def frames(self) -> Iterator[pl.DataFrame]:
        """At least one."""
        self._file.seek(0)
        for _ in range(self._number):
            yield pl.DataFrame([self._settled(column) for column in pickle.load(self._file)])
        if not self._number:
            yield self._empty

    def _settled(self, column: pl.Series) -> pl.Series:
        dtype = self._types[column.name]
        return column if column.dtype == dtype else column_of(column.name, dtype, column.to_list())
