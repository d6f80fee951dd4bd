"""A step's result, kept on disk for the later steps of a local run."""

import itertools
import pickle
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from wikiflow.core.source import Chunk, Split
from wikiflow.core.spill import Extent, SpillFile
from wikiflow.core.step import Stored
from wikiflow.runners.pipeline import Lane, Work


class StoredBatches(Stored):
    """Pickled batches in a file that only this process can reach."""

    def __init__(self, file: SpillFile) -> None:
        self._file = file
        self._lanes: list[list[Extent]] = []
        self._lock = threading.Lock()
        self.rows = 0

    def encode(self, batch: Any) -> list[Extent]:
        with self._lock:
            self.rows += len(batch)
            if isinstance(batch, pl.DataFrame):
                self.schema = batch.schema
        return [self._file.append(pickle.dumps(batch))]

    def lane(self, works: Iterator[Work]) -> Lane:
        self._lanes.append([])
        return Lane(works, self._lanes[-1].append)

    @property
    def size(self) -> int:
        return self._file.size

    def splits(self, split_bytes: int | None) -> Sequence[Split]:
        extents = list(itertools.chain(*self._lanes))
        each = max(len(extents) * (split_bytes or self.size) // max(self.size, 1), 1)
        return [_StoredSplit(self._file, extents[at : at + each]) for at in range(0, len(extents), each)]

    @property
    def needs_polars(self) -> bool:
        return hasattr(self, "schema")


@dataclass(frozen=True)
class _StoredSplit:
    file: SpillFile
    extents: Sequence[Extent]

    @property
    def size(self) -> int:
        return sum(end - start for start, end in self.extents)

    def chunks(self, chunk_bytes: int) -> Iterator[Chunk]:
        for extent in self.extents:
            yield Chunk(partial(pickle.loads, self.file.read(extent)), extent.end - extent.start)
