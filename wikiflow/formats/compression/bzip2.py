"""bzip2, block by block, so that pipes and parts of files are read as whole files are.

indexed_bzip2 does the decoding. On several threads it passes over a block whose magic number is damaged,
and it takes a damaged stream header for the end, so the blocks are found and accounted for here.
"""

import bz2
import io
import itertools
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import BinaryIO

import indexed_bzip2

from wikiflow.core.errors import InputError
from wikiflow.formats.compression.bzip2_marks import (
    BLOCK,
    END,
    FILE_END,
    HEADER_BITS,
    MAX_BLOCK_BYTES,
    Mark,
    Marks,
)
from wikiflow.formats.compression.decoded import Pieces, corrupt, truncated
from wikiflow.formats.compression.threads import share

_BATCH_BYTES_PER_THREAD = 2 << 20
_BATCH_MARKS = 4096
_BLOCK_PIECE_BYTES = 1 << 20  # a usual block in one call
_UNDECODABLE = (ValueError, RuntimeError, OSError, IndexError, ArithmeticError)


def bzip2(stored: BinaryIO, name: str) -> Pieces:
    with stored, share() as allowed:
        blocks = _Blocks(stored, name, 0)
        yield from blocks.decode_one()  # it is all that recognising a file needs
        while not blocks.done:
            if allowed.all_threads > 1:
                # On one thread the decoder keeps the interpreter's lock, which other workers need.
                yield from blocks.decode_many(max(allowed.threads, 2))
            else:
                yield from blocks.decode_one()
        yield b"", blocks.position


def bzip2_from(stored: BinaryIO, name: str, start: int) -> Iterator[tuple[bytes, int]]:
    """The bytes of the blocks that start at or after byte `start`, each with where its block starts."""
    for begin in [*range(start, 0, -MAX_BLOCK_BYTES), 0]:
        stored.seek(begin)
        try:
            first = next(pieces := iter(_Blocks(stored, name, begin)), None)
        except InputError:
            if begin:
                continue  # only an earlier block tells whether the first mark is damaged or there by chance
            raise
        yield from (piece for piece in itertools.chain([first] if first else [], pieces) if piece[1] >= start)
        return


def _decoded(streams: bytes, threads: int) -> Iterator[bytes]:
    """On one thread, it notices what is not a block. On more, it checks a block before it gives any."""
    with indexed_bzip2.IndexedBzip2FileRaw(io.BytesIO(streams), threads) as decoder:
        yield from iter(partial(decoder.read, _BLOCK_PIECE_BYTES), b"")


class _Blocks:
    """The blocks of a file from some byte on. Every bit after the first mark must be accounted for."""

    def __init__(self, stored: BinaryIO, name: str, start: int) -> None:
        self._marks, self._name = Marks(stored, name, start), name
        self._checksum = None if start else 0  # of the stream's blocks so far, if all have been seen
        if not start:
            self._marks.drop(self._after_header(0, 0))

    @property
    def done(self) -> bool:
        return self._marks[0].magic == FILE_END

    @property
    def position(self) -> int:
        return self._marks[0].at // 8

    def __iter__(self) -> Pieces:
        while not self.done:
            yield from self.decode_one()

    def decode_one(self) -> Pieces:
        """Pass a block or a stream's end, and any false marks within it."""
        mark, position = self._marks[0], self.position
        if mark.magic == END:
            at_file_end = self._marks[1] == (mark.stream_end, FILE_END, 0)
            self._pass(1 if at_file_end else self._after_header(mark.stream_end, 1))
            return
        pieces = self._block_up_to(marks := 1) or self._block_up_to(marks := self._true_end())
        if not pieces:
            raise self._corrupt("a block cannot be decoded, or fails its checksum")
        self._pass(marks)
        yield from ((piece, position) for piece in pieces)

    def decode_many(self, threads: int) -> Pieces:
        """A batch, taking all its marks to be true. If that fails, it is gone through again singly."""
        spans, position, given = self._batch(threads * _BATCH_BYTES_PER_THREAD), self.position, 0
        if all(map(_is_regular, spans)):
            blocks = [self._marks.as_stream(mark, end.at) for mark, end in spans if mark.magic == BLOCK]
            try:
                for piece in _decoded(b"".join(blocks), threads) if blocks else ():
                    given += len(piece)
                    yield piece, position
            except _UNDECODABLE:
                pass
            else:
                for _ in spans:
                    self._pass(1)
        while self._marks[0].at < spans[-1][1].at:
            for piece, position in self.decode_one():
                yield piece[given:], position
                given = max(given - len(piece), 0)

    def _batch(self, size: int) -> list[tuple[Mark, Mark]]:
        """Marks, each with the next. A stream's end stays with the block that it seems to end."""
        marks, limit = [self._marks[0]], self._marks[0].at + size * 8
        while marks[-1].magic != FILE_END and marks[-1].at < limit and len(marks) < _BATCH_MARKS:
            marks.append(self._marks[len(marks)])
        if marks[-1].magic == END:
            marks.append(self._marks[len(marks)])
        return list(itertools.pairwise(marks))

    def _block_up_to(self, place: int) -> list[bytes]:
        """Nothing, if it doesn't end at that mark."""
        if self._marks[place].magic == FILE_END:
            raise truncated(self._name, self._marks[place].at // 8, "bzip2")
        with suppress(*_UNDECODABLE):
            return list(_decoded(self._marks.as_stream(self._marks[0], self._marks[place].at), threads=1))
        return []

    def _true_end(self) -> int:
        """Which mark the block reaches to. The standard library gives nothing until it has a whole block."""
        probe, fed, place = bz2.BZ2Decompressor(), self._marks[0].at, 0
        probe.decompress(b"BZh9")
        with suppress(OSError):
            while self._marks[place].magic != FILE_END and fed < (self.position + MAX_BLOCK_BYTES) * 8:
                size = (self._marks[place := place + 1].at - fed + 7) // 8
                if probe.decompress(self._marks.aligned(fed, size), 1):
                    break
                fed += size * 8
        return place

    def _after_header(self, header: int, place: int) -> int:
        """Which mark follows the stream header at this bit."""
        while (mark := self._marks[place]).magic != FILE_END and mark.at < header + HEADER_BITS:
            place += 1
        if mark.magic == FILE_END:
            raise truncated(self._name, mark.at // 8, "bzip2")
        if mark.at > header + HEADER_BITS:
            raise corrupt(self._name, header // 8, "bzip2", "a header is damaged")
        return place

    def _pass(self, marks: int) -> None:
        mark, checksum = self._marks[0], self._checksum
        if mark.magic == END:
            if checksum not in (None, mark.crc):
                raise self._corrupt("a block before this is lost or damaged")
            self._checksum = 0
        elif checksum is not None:
            self._checksum = (checksum << 1 & 0xFFFFFFFF | checksum >> 31) ^ mark.crc
        self._marks.drop(marks)

    def _corrupt(self, cause: str) -> InputError:
        return corrupt(self._name, self.position, "bzip2", cause)


def _is_regular(span: tuple[Mark, Mark]) -> bool:
    mark, end = span
    if mark.magic == BLOCK:
        return end.magic != FILE_END
    return end.at == mark.stream_end + (0 if end.magic == FILE_END else HEADER_BITS)
