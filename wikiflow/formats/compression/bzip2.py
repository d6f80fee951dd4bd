"""bzip2, block by block, so that pipes and parts of files are read as whole files are.

indexed_bzip2 does the decoding. On several threads it passes over a block whose magic number is damaged,
and it takes a damaged stream header for the end, so the blocks are found and accounted for here.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import indexed_bzip2
import numpy as np

from wikiflow.core.machine import usable_cores
from wikiflow.formats.compression.decoded import PIECE_BYTES, Pieces, corrupt, truncated

_BLOCK_MAGIC, _END_MAGIC = 0x314159265359, 0x177245385090
_MAGIC_BITS, _CRC_BITS = 48, 32
_HEADER = re.compile(rb"BZh[1-9]")
_MAX_BLOCK_SYMBOLS = 900_000
_MAX_BLOCK_BYTES = 4 << 20  # a symbol takes at most 20 bits
_READ_BYTES = 1 << 19
_LOOKAHEAD = 16  # bytes that a mark and what tells it from chance can take
_MAX_THREADS = 16
_BATCH_BYTES_PER_THREAD = 2 << 20

# A mark starts at any bit. Whichever it is, it fills two even-placed pairs of bytes, after 0 to 15 bits.
_BITS_BEFORE = {
    (magic >> (16 - before) & 0xFFFFFFFF).to_bytes(4): before
    for magic in (_BLOCK_MAGIC, _END_MAGIC)
    for before in range(16)
}
_IS_FIRST_PAIR, _IS_SECOND_PAIR = (
    np.bincount(pairs, minlength=1 << 16) > 0
    for pairs in np.frombuffer(b"".join(_BITS_BEFORE), "<u2").reshape(-1, 2).T
)


@dataclass(frozen=True)
class _Block:
    start: int  # the bytes of the file in which it starts and ends
    end: int
    stream: bytes  # the block alone, as a bzip2 file


def bzip2(stored: BinaryIO, name: str) -> Pieces:
    threads = min(usable_cores(), _MAX_THREADS)
    with stored:
        batch: list[_Block] = []
        for number, block in enumerate(_Blocks(stored, name, 0)):
            batch.append(block)
            # The first goes alone, since it is all that recognising a file needs.
            if not number or block.end - batch[0].start >= threads * _BATCH_BYTES_PER_THREAD:
                yield from _decode(batch, name, min(threads, len(batch)))
                batch = []
        if batch:
            yield from _decode(batch, name, min(threads, len(batch)))


def bzip2_from(stored: BinaryIO, name: str, start: int) -> Iterator[tuple[bytes, int]]:
    """The bytes of the blocks that start at or after byte `start`, each with where its block starts."""
    for block in _Blocks(stored, name, start):
        # Alone on one thread, the decoder itself notices what is not a block.
        for piece, _ in _decode([block], name, threads=1):
            yield piece, block.start


def _decode(blocks: list[_Block], name: str, threads: int) -> Pieces:
    streams = b"".join(block.stream for block in blocks)
    start, end = blocks[0].start, blocks[-1].end
    with indexed_bzip2.IndexedBzip2FileRaw(io.BytesIO(streams), threads) as decoder:
        while True:
            try:
                piece = decoder.read(PIECE_BYTES)
            except (ValueError, RuntimeError, OSError, IndexError, ArithmeticError):
                break
            if not piece:
                yield b"", end
                return
            yield piece, start
    if len(blocks) > 1:  # to find which one it is
        for block in blocks:
            for _ in _decode([block], name, threads=1):
                pass
    raise corrupt(name, start, "bzip2", "a block cannot be decoded, or fails its checksum")


class _Blocks:
    """The blocks of a file from some byte on. Positions are in bits from the start of the file."""

    def __init__(self, stored: BinaryIO, name: str, start: int) -> None:
        self._stored, self._name = stored, name
        self._data, self._base = b"", start  # the bytes at hand, and where they start
        self._needed_from = start * 8
        if start:
            stored.seek(start)

    def __iter__(self) -> Iterator[_Block]:
        whole = self._base == 0
        expected = 32 if whole else None  # where the next mark must be, when that is known
        checksum = 0 if whole else None
        begun = None
        for mark, magic in self._marks():
            if expected not in (None, mark):
                raise corrupt(self._name, self._needed_from // 8, "bzip2", "a header is damaged")
            if begun is not None:
                yield _Block(begun // 8, mark // 8, self._as_stream(begun, mark))
            crc = self._bits(mark + _MAGIC_BITS, _CRC_BITS)
            self._needed_from = mark
            if magic == _BLOCK_MAGIC:
                begun, expected = mark, None
                if checksum is not None:
                    checksum = (checksum << 1 & 0xFFFFFFFF | checksum >> 31) ^ crc
            elif checksum in (None, crc):
                begun, checksum, expected = None, 0, _stream_end(mark) * 8 + 32
            else:
                raise corrupt(self._name, mark // 8, "bzip2", "a block before this is lost or damaged")
        size = self._base + len(self._data)
        if begun is not None or expected not in (None, size * 8 + 32):
            raise truncated(self._name, size, "bzip2")

    def _marks(self) -> Iterator[tuple[int, int]]:
        """Where each block and each stream's end is, and which of the two."""
        searched = self._base
        while True:
            more = self._stored.read(_READ_BYTES)
            dropped = self._needed_from // 8 - self._base
            self._data, self._base = self._data[dropped:] + more, self._base + dropped
            limit = self._base + len(self._data) - (_LOOKAHEAD if more else 0)
            for mark in self._candidates(searched):
                if mark < limit * 8 and (magic := self._magic_at(mark)):
                    yield mark, magic
            searched = max(searched, limit)
            if not more:
                return
            if searched - self._needed_from // 8 > _MAX_BLOCK_BYTES:
                raise corrupt(self._name, self._needed_from // 8, "bzip2", "a block has no end")

    def _candidates(self, start: int) -> list[int]:
        offset = start - self._base
        pairs = np.frombuffer(self._data, "<u2", (len(self._data) - offset) // 2, offset)
        places = np.flatnonzero(_IS_FIRST_PAIR.take(pairs[:-1]))
        places = places[_IS_SECOND_PAIR[pairs[places + 1]]] * 2 + offset
        marks = (
            (self._base + at) * 8 - _BITS_BEFORE.get(self._data[at : at + 4], 0) for at in places.tolist()
        )
        return sorted({mark for mark in marks if mark >= start * 8})

    def _magic_at(self, mark: int) -> int | None:
        """The fields after a magic number tell it from the same bits in the middle of a block."""
        magic = self._bits(mark, _MAGIC_BITS)
        if magic == _BLOCK_MAGIC:
            origin = self._bits(mark + _MAGIC_BITS + _CRC_BITS + 1, 24)
            return magic if origin <= _MAX_BLOCK_SYMBOLS else None
        following = _stream_end(mark) - self._base
        if magic == _END_MAGIC and (following == len(self._data) or _HEADER.match(self._data, following)):
            return magic
        return None

    def _bits(self, start: int, count: int) -> int:
        first, size = start // 8 - self._base, (start % 8 + count + 7) // 8
        word = int.from_bytes(self._data[first : first + size].ljust(size, b"\0"))
        return word >> (-(start + count) % 8) & (1 << count) - 1

    def _as_stream(self, start: int, end: int) -> bytes:
        size, odd_bits = divmod(end - start, 8)
        source = np.frombuffer(self._data, np.uint8, size + 1, start // 8 - self._base)
        aligned = source[:-1] << start % 8 | source[1:] >> 8 - start % 8
        crc = self._bits(start + _MAGIC_BITS, _CRC_BITS)
        ending = (self._bits(end - odd_bits, odd_bits) << _MAGIC_BITS | _END_MAGIC) << _CRC_BITS | crc
        padding = -odd_bits % 8
        return b"".join([b"BZh9", aligned.data, (ending << padding).to_bytes(10 + bool(odd_bits))])


def _stream_end(mark: int) -> int:
    return (mark + _MAGIC_BITS + _CRC_BITS + 7) // 8
