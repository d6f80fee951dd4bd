"""A step's result on HDFS: a part for each task, of compressed, pickled batches."""

import pickle
from collections.abc import Iterator, Sequence
from compression import zstd
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO, NamedTuple

from wikiflow.core.source import Chunk, Split, gathered
from wikiflow.core.step import Stored
from wikiflow.storage.remote import Location

_QUICK_LEVEL = -1


class Frame(NamedTuple):
    """One batch in a part."""

    start: int
    length: int
    size: int  # before compression


class FrameWriter:
    """A sink."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.frames: list[Frame] = []

    def encode(self, batch: Any) -> bytes:
        return pickle.dumps(batch, pickle.HIGHEST_PROTOCOL)

    def write(self, encoded: bytes) -> None:
        compressed = zstd.compress(encoded, _QUICK_LEVEL)
        self.frames.append(Frame(self._stream.tell(), len(compressed), len(encoded)))
        self._stream.write(compressed)


@dataclass(frozen=True)
class Part:
    """Consecutive frames of one file."""

    file: Location
    frames: Sequence[Frame]

    @property
    def size(self) -> int:
        return sum(frame.size for frame in self.frames)

    def chunks(self, chunk_bytes: int) -> Iterator[Chunk]:
        with self.file.open() as stream:
            for frame in self.frames:
                stream.seek(frame.start)
                yield Chunk(partial(_load, stream.read(frame.length)), frame.size)


def _load(compressed: bytes) -> Any:
    return pickle.loads(zstd.decompress(compressed))


class StoredParts(Stored):
    def __init__(self, parts: Sequence[Part], rows: int, schema: Any) -> None:
        self._parts, self.rows, self.schema = parts, rows, schema

    @property
    def size(self) -> int:
        return sum(part.size for part in self._parts)

    def splits(self, split_bytes: int | None) -> Sequence[Split]:
        if split_bytes is None:
            return self._parts
        return [Part(part.file, run) for part in self._parts for run in gathered(part.frames, split_bytes)]
