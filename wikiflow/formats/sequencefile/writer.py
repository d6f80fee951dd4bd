"""Writing pairs as a SequenceFile of TypedBytesWritable, which is what Dumbo stores and Pig loads."""

import hashlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, BinaryIO, Literal

from wikiflow.core.records._typedbytes import value_ends
from wikiflow.core.records.frames import to_typed_pairs
from wikiflow.core.sink import Sink
from wikiflow.formats.sequencefile.writables import (
    INT,
    MAGIC,
    SYNC_BYTES,
    SYNC_ESCAPE,
    TYPED_BYTES,
    ZLIB_CODEC,
    text,
    vint,
)

Compression = Literal["none", "record", "block"]

# Between sync marks, as Hadoop's own writer has them.
RECORDS_BYTES = 100 << 10
BLOCK_BYTES = 1_000_000


@contextmanager
def sequence_writer(stream: BinaryIO, compression: Compression = "none") -> Iterator[Sink]:
    writer = _Writer(stream, compression)
    yield writer
    writer.flush()


class _Writer:
    """The bytes depend on the pairs alone, and not on how they came in batches."""

    def __init__(self, stream: BinaryIO, compression: Compression) -> None:
        self._stream, self._compression = stream, compression
        self._limit = BLOCK_BYTES if compression == "block" else RECORDS_BYTES
        self._held: list[tuple[bytes, bytes]] = []
        self._held_bytes = 0
        self._sync = b""

    def encode(self, batch: Any) -> Iterator[tuple[bytes, bytes]]:
        data = to_typed_pairs(batch).data
        items = [INT.pack(end - start) + data[start:end] for start, end in pairwise([0, *value_ends(data)])]
        values = list(map(zlib.compress, items[1::2])) if self._compression == "record" else items[1::2]
        return zip(items[0::2], values, strict=True)

    def write(self, pairs: Iterator[tuple[bytes, bytes]]) -> None:
        for pair in pairs:
            self._held.append(pair)
            self._held_bytes += len(pair[0]) + len(pair[1])
            if self._held_bytes >= self._limit:
                self.flush()

    def flush(self) -> None:
        data = self._block() if self._compression == "block" else self._records()
        first = not self._sync
        if first:
            # A fixed mark would turn up within any value that holds another such file.
            self._sync = hashlib.sha256(data).digest()[:SYNC_BYTES]
            self._stream.write(self._header())
        if self._held:
            marked = self._compression == "block" or not first
            self._stream.write((SYNC_ESCAPE + self._sync) * marked + data)
        self._held, self._held_bytes = [], 0

    def _header(self) -> bytes:
        compressed = self._compression != "none"
        flags = bytes([compressed, self._compression == "block"])
        return (
            MAGIC + 2 * text(TYPED_BYTES) + flags + compressed * text(ZLIB_CODEC) + INT.pack(0) + self._sync
        )

    def _records(self) -> bytes:
        pack = INT.pack
        return b"".join(
            [pack(len(key) + len(value)) + pack(len(key)) + key + value for key, value in self._held]
        )

    def _block(self) -> bytes:
        pieces = [vint(len(self._held))]
        for items in zip(*self._held, strict=True):
            for buffer in (b"".join(map(vint, map(len, items))), b"".join(items)):
                compressed = zlib.compress(buffer, 1)
                pieces += vint(len(compressed)), compressed
        return b"".join(pieces)
