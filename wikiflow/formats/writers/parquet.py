"""Typed Parquet, one row group at a time."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from wikiflow.core.errors import WikiflowError
from wikiflow.core.slices import Integers
from wikiflow.storage.callback_writer import CallbackWriter

ROW_GROUP_BYTES = 6 << 20


class ParquetSink:
    """A row group ends at the row that fills it, so the bytes don't depend on where batches end."""

    def __init__(self, stream: BinaryIO) -> None:
        self._abandoned = False  # a failed file must get no footer
        self._file = CallbackWriter(lambda data: self._abandoned or stream.write(data))
        self._writer: Any = None
        self._schema: pl.Schema | None = None
        self._held: list[pl.DataFrame] = []
        self._room = ROW_GROUP_BYTES

    def encode(self, batch: pl.DataFrame) -> tuple[pl.DataFrame, Integers]:
        """The batch, and its size up to each row."""
        batch = batch.with_columns(pl.selectors.categorical().cast(pl.String))
        sizes = np.full(batch.height, 8 * batch.width + 1)
        for column in batch.iter_columns():
            if column.dtype in (pl.String, pl.Binary):
                sizes += column.cast(pl.Binary).bin.size().fill_null(0).to_numpy()
            elif column.dtype == pl.List:
                sizes += column.list.len().fill_null(0).to_numpy() * np.int64(16)
        return batch, np.cumsum(sizes)

    def write(self, encoded: tuple[pl.DataFrame, Integers]) -> None:
        batch, ends = encoded
        if batch.is_empty() and self._held:
            return
        start = used = 0
        while (last := int(np.searchsorted(ends, used + self._room))) < batch.height:
            self._held.append(batch[start : last + 1])
            self._write_group()
            start, used = last + 1, int(ends[last])
        self._held.append(batch[start:])
        self._room -= int(ends[-1]) - used if batch.height else 0

    def _write_group(self) -> None:
        rows = pl.concat(
            [part for part in self._held if part.height] or self._held[:1], how="vertical_relaxed"
        )
        self._held, self._room = [], ROW_GROUP_BYTES
        self._schema = self._schema or rows.schema
        if rows.height and rows.schema != self._schema:
            raise WikiflowError(
                f"The result's columns changed from {dict(self._schema)} to {dict(rows.schema)}, "
                "and a Parquet file has one schema. Cast them to the same types in every batch."
            )
        table = rows.to_arrow(compat_level=pl.CompatLevel.oldest()).combine_chunks()
        if self._writer is None:
            import pyarrow.parquet as pq  # it takes long, and by now the other threads have work

            texts = [name for name, dtype in rows.schema.items() if dtype == pl.String]
            self._writer = pq.ParquetWriter(
                self._file, table.schema, compression="zstd", use_dictionary=texts
            )
        if rows.height:
            self._writer.write_table(table, row_group_size=rows.height)

    def finish(self) -> None:
        self._held = self._held or [pl.DataFrame()]
        self._write_group()
        self._writer.close()

    def abandon(self) -> None:
        self._abandoned = True
        if self._writer:
            with suppress(Exception):  # the run's own failure is the one to report
                self._writer.close()


@contextmanager
def parquet_writer(stream: BinaryIO) -> Iterator[ParquetSink]:
    sink = ParquetSink(stream)
    try:
        yield sink
        sink.finish()
    finally:
        sink.abandon()
