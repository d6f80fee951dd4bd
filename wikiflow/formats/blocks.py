"""Cutting a content into blocks of whole records."""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

from wikiflow.core.counters import check_cancelled
from wikiflow.core.errors import InputError
from wikiflow.formats.compression import Content, stored_position

MAX_LINE_BYTES = 64 << 20
SMALL_FILE_BYTES = 1 << 20
GATHERED_BYTES = 16 << 20  # of small files, in one split
_USUAL_RATIO = 16  # a guess at how much a compressed file grows; it only sizes the first block
_KEPT_BUFFERS = 32


@dataclass(frozen=True)
class Block:
    data: bytearray
    offset: int  # of its first byte, in the content
    stored_bytes: int
    last: bool  # it ends with its range, so perhaps within a record


def after_last_line(data: bytearray) -> int:
    return data.rfind(b"\n") + 1


def read_blocks(
    content: Content,
    block_bytes: int,
    cut: Callable[[bytearray], int] = after_last_line,
    start: int = 0,
    end: int | None = None,
    max_record_bytes: int = MAX_LINE_BYTES,
) -> Iterator[Block]:
    """At least one block. `cut` gives the length of the whole records at the start of some data."""
    with content.open() as stream:
        if start:
            stream.seek(start)
        expected = (content.size * (_USUAL_RATIO if content.compression else 1) - start) or block_bytes
        yield from cut_blocks(stream, content.name, block_bytes, cut, start, end, max_record_bytes, expected)


def cut_blocks(
    stream: BinaryIO,
    name: str,
    block_bytes: int,
    cut: Callable[[bytearray], int],
    offset: int,
    end: int | None,
    max_record_bytes: int,
    expected_bytes: int,
) -> Iterator[Block]:
    """`read_blocks` on an open stream that stands at `offset`."""
    buffers, rest, stored = _Buffers(), bytearray(), 0
    wanted = min(block_bytes, max(expected_bytes, 0) + 1)
    while True:
        check_cancelled()
        if end is not None:
            wanted = min(wanted, end - offset - len(rest))
        data = buffers.take(len(rest) + wanted)
        data[: len(rest)] = rest
        got = stream.readinto(memoryview(data)[len(rest) :])  # type: ignore[attr-defined]
        del data[len(rest) + got :]
        last = got < wanted or offset + len(data) == end
        whole = len(data) if last else cut(data)
        rest = data[whole:]
        if len(rest) > max_record_bytes:
            raise InputError(
                f"{name}, byte {offset + whole:,}: a record is longer than the limit of "
                f"{max_record_bytes >> 20} MB. Is this the right file?"
            )
        if whole or last:
            del data[whole:]
            position = stored_position(stream)
            used = whole if position is None else position - stored
            yield Block(data, offset, used, last)
            offset, stored = offset + whole, stored + used
        if last:
            return
        del data
        wanted = max(block_bytes - len(rest), block_bytes // 2, len(rest), 1)


class _Buffers:
    """Hands out again the buffers that nobody holds any more: a fresh one must be faulted in and zeroed."""

    def __init__(self) -> None:
        self._lent: deque[bytearray] = deque(maxlen=_KEPT_BUFFERS)
        self._unheld = self._holders(deque([bytearray()]), 0)

    @staticmethod
    def _holders(buffers: deque[bytearray], place: int) -> int:
        return sys.getrefcount(buffers[place])

    def take(self, size: int) -> bytearray:
        """A buffer of this size, with any bytes in it."""
        free = [place for place in range(len(self._lent)) if self._holders(self._lent, place) == self._unheld]
        buffer = self._lent[free[-1]] if free else bytearray(size)
        for place in reversed(free):
            del self._lent[place]
        del buffer[size:]
        buffer += bytes(size - len(buffer))
        self._lent.append(buffer)
        return buffer
