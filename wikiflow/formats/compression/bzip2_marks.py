"""Finding the magic numbers that start a bzip2 block or end a stream. Positions are in bits."""

import re
from collections import deque
from typing import BinaryIO, NamedTuple

import numpy as np

from wikiflow.formats.compression.decoded import corrupt

BLOCK, END = 0x314159265359, 0x177245385090
FILE_END = 0  # in place of a magic number
HEADER_BITS = 32
MAX_BLOCK_BYTES = 4 << 20  # a symbol takes at most 20 bits

_MAGIC_BITS, _CRC_BITS = 48, 32
_HEADER = re.compile(rb"BZh[1-9]")
_MAX_BLOCK_SYMBOLS = 900_000
_READ_BYTES = 1 << 19
_LOOKAHEAD = 16  # bytes that a mark and the fields after it can take

# A mark starts at any bit. Whichever it is, it fills two even-placed pairs of bytes, after 0 to 15 bits.
_BITS_BEFORE = {
    (magic >> (16 - before) & 0xFFFFFFFF).to_bytes(4): before
    for magic in (BLOCK, END)
    for before in range(16)
}
_IS_FIRST_PAIR, _IS_SECOND_PAIR = (
    np.bincount(pairs, minlength=1 << 16) > 0
    for pairs in np.frombuffer(b"".join(_BITS_BEFORE), "<u2").reshape(-1, 2).T
)


class Mark(NamedTuple):
    at: int
    magic: int
    crc: int

    @property
    def stream_end(self) -> int:
        """Where the padding after an END ends."""
        return (self.at + _MAGIC_BITS + _CRC_BITS + 7) // 8 * 8


class Marks:
    """A queue of the marks from byte `start`, where the stream stands, to FILE_END.

    It holds the bytes from its first mark on. The same bits may occur inside a block, and only
    decoding tells those from true marks.
    """

    def __init__(self, stored: BinaryIO, name: str, start: int) -> None:
        self._stored, self._name = stored, name
        self._data, self._base, self._searched = bytearray(), start, start
        self._found: deque[Mark] = deque()

    def __getitem__(self, place: int) -> Mark:
        while place >= len(self._found):
            self._search_on()
        return self._found[place]

    def drop(self, number: int) -> None:
        for _ in range(number):
            self._found.popleft()
        first = self[0].at // 8
        del self._data[: first - self._base]
        self._base = first

    def aligned(self, start: int, size: int) -> bytes:
        """The bytes that start at this bit."""
        first = start // 8 - self._base
        source = np.frombuffer(self._data[first : first + size + 1].ljust(size + 1, b"\0"), np.uint8)
        return (source[:-1] * (1 << start % 8) | source[1:] >> 8 - start % 8).tobytes()

    def as_stream(self, block: Mark, end: int) -> bytes:
        """The block alone, as a bzip2 file."""
        size, odd_bits = divmod(end - block.at, 8)
        ending = (self._bits(end - odd_bits, odd_bits) << _MAGIC_BITS | END) << _CRC_BITS | block.crc
        padded = (ending << -odd_bits % 8).to_bytes(10 + bool(odd_bits))
        return b"".join([b"BZh9", self.aligned(block.at, size), padded])

    def _search_on(self) -> None:
        latest = self._found[-1].at // 8 if self._found else self._base
        if self._searched - latest > MAX_BLOCK_BYTES:
            raise corrupt(self._name, latest, "bzip2", "a block has no end")
        self._data += (more := self._stored.read(_READ_BYTES))
        limit = self._base + len(self._data) - (_LOOKAHEAD if more else 0)
        marks = (self._mark_at(at) for at in self._candidates() if self._searched * 8 <= at < limit * 8)
        self._found += filter(None, marks)
        self._searched = max(self._searched, limit)
        if not more:
            self._found.append(Mark(limit * 8, FILE_END, 0))

    def _candidates(self) -> list[int]:
        start = self._searched
        data = bytes(self._data[start - self._base :])
        pairs = np.frombuffer(data, "<u2", len(data) // 2)
        places = np.flatnonzero(_IS_FIRST_PAIR.take(pairs[:-1]))
        places = places[_IS_SECOND_PAIR[pairs[places + 1]]] * 2
        return sorted({(start + at) * 8 - _BITS_BEFORE.get(data[at : at + 4], 0) for at in places.tolist()})

    def _mark_at(self, at: int) -> Mark | None:
        """The fields after a magic number rule out most that are there by chance."""
        mark = Mark(at, self._bits(at, _MAGIC_BITS), self._bits(at + _MAGIC_BITS, _CRC_BITS))
        if mark.magic == BLOCK:
            origin = self._bits(at + _MAGIC_BITS + _CRC_BITS + 1, 24)
            return mark if origin <= _MAX_BLOCK_SYMBOLS else None
        following = mark.stream_end // 8 - self._base
        ends_stream = following == len(self._data) or _HEADER.match(self._data, following)
        return mark if mark.magic == END and ends_stream else None

    def _bits(self, start: int, count: int) -> int:
        first, size = start // 8 - self._base, (start % 8 + count + 7) // 8
        word = int.from_bytes(self._data[first : first + size].ljust(size, b"\0"))
        return word >> (-(start + count) % 8) & (1 << count) - 1
