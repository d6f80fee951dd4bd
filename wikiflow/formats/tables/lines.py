"""The source that all text tables share. It cuts files into whole records, and knows where each came from."""

import bisect
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO, Protocol

from wikiflow.core.errors import InputError
from wikiflow.core.source import Chunk, Source, Split, small_ones_gathered
from wikiflow.formats.blocks import GATHERED_BYTES, MAX_LINE_BYTES, SMALL_FILE_BYTES, Block, cut_blocks
from wikiflow.formats.compression import Content

if TYPE_CHECKING:
    import polars as pl

_SCAN_BYTES = 1 << 20
_SCALE_FOR_FEW = 3  # chunks may be larger where little is kept, since each batch has a fixed cost
_LONE_RETURN = re.compile(rb"[^\n]*\r[^\n]+\r?")


@dataclass(frozen=True)
class Lines:
    """A content as UTF-8 in which lines end with a line feed."""

    content: Content
    encoding: str | None = None
    lone_returns: bool = False  # its lines end with a carriage return, as on old Macs

    @classmethod
    def of(cls, content: Content, head: bytes, encoding: str | None) -> tuple[Lines, bytes]:
        """Also gives the head as the lines have it."""
        if encoding:
            head = head.decode(encoding, "replace").encode()
        if b"\n" not in head and _LONE_RETURN.fullmatch(head):
            return cls(content, encoding, True), head.replace(b"\r", b"\n")
        return cls(content, encoding), head

    @property
    def recoded(self) -> bool:
        return bool(self.encoding or self.lone_returns)

    @property
    def seekable(self) -> bool:
        return self.content.seekable and not self.recoded

    @contextmanager
    def open(self, start: int) -> Iterator[BinaryIO]:
        with self.content.open() as stored:
            stream = io.BufferedReader(_Recoded(stored, self)) if self.recoded else stored
            if self.seekable:
                stream.seek(start)
            else:
                stream.read(start)
            yield stream

    def number_at(self, offset: int) -> int:
        """The number of the line at this offset, by reading up to it again."""
        number = 1
        with self.open(0) as stream:
            while data := stream.read(min(offset, _SCAN_BYTES)):
                number, offset = number + _line_feeds(data), offset - len(data)
        return number


class _Recoded(io.RawIOBase):
    def __init__(self, stored: BinaryIO, lines: Lines) -> None:
        self._text = io.TextIOWrapper(
            stored, lines.encoding or "utf-8", newline=None if lines.lone_returns else ""
        )
        self._name, self._ready = lines.content.name, bytearray()

    def readinto(self, buffer: Any) -> int:
        try:
            self._ready = self._ready or bytearray(self._text.read(len(buffer)).encode())
        except UnicodeError as error:
            raise InputError(
                f"{self._name} is not {self._text.encoding} text ({error}). "
                "Name its encoding with --encoding."
            ) from None
        size = min(len(buffer), len(self._ready))
        buffer[:size] = self._ready[:size]
        del self._ready[:size]
        return size

    def readable(self) -> bool:
        return True


def _line_feeds(data: bytes | bytearray) -> int:
    import numpy as np  # a record step's worker needs it only for a message

    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


@dataclass(frozen=True)
class Origin:
    """Where a stretch of a Text began in its file."""

    lines: Lines
    offset: int
    number: int | None  # of its first line; None where it is cheaper to count only for a message


@dataclass(frozen=True)
class Text:
    """Whole records from one or more files, ending with a line feed."""

    data: bytearray
    origins: Sequence[Origin]
    starts: Sequence[int]  # of each origin's stretch

    @classmethod
    def of(cls, block: Block, origin: Origin) -> Text:
        return cls(block.data, [origin], [0])

    def where(self, position: int) -> str:
        stretch = bisect.bisect_right(self.starts, position) - 1
        origin = self.origins[stretch]
        first = origin.number or origin.lines.number_at(origin.offset)
        number = first + self.data.count(b"\n", self.starts[stretch], position)
        return f"{origin.lines.content.name}, line {number}"


class Parser(Protocol):
    """How one layout's records are read. Files with equal parsers may share a chunk."""

    @property
    def one_line_each(self) -> bool:
        """Whether every line feed ends a record."""

    @property
    def reads_few(self) -> bool:
        """Whether it keeps little of each record."""

    def cut(self, data: bytearray) -> int:
        """The length of the whole records at the start of some data."""

    def __call__(self, text: Text) -> pl.DataFrame: ...


@dataclass(frozen=True)
class Part:
    """A range of one file that begins and ends with a record."""

    lines: Lines
    parser: Parser
    start: int = 0
    first_line: int | None = 1
    end: int | None = None

    @property
    def size(self) -> int:
        size = self.lines.content.size
        return (self.end or size) - self.start if self.lines.seekable else size

    def blocks(self, block_bytes: int) -> Iterator[tuple[Block, Origin]]:
        number, name = self.first_line, self.lines.content.name
        expected = self.size if self.lines.seekable else self.size * 16 or block_bytes
        with self.lines.open(self.start) as stream:
            for block in cut_blocks(
                stream, name, block_bytes, self._cut, self.start, self.end, MAX_LINE_BYTES, expected
            ):
                if block.data and not block.data.endswith(b"\n"):
                    block.data.append(ord("\n"))
                origin = Origin(self.lines, block.offset, number)
                counts = number and not (self.lines.seekable or block.last)
                number = number + _line_feeds(block.data) if number and counts else None
                yield block, origin

    def _cut(self, data: bytearray) -> int:
        whole = self.parser.cut(data)
        if len(data) - whole > MAX_LINE_BYTES and data.find(b"\n", whole) >= 0:
            start = data[whole : whole + 60].decode(errors="replace")
            raise InputError(
                f"{self.lines.content.name}: the row that starts {start!r} opens a quote that isn't closed "
                f"within the limit of {MAX_LINE_BYTES >> 20} MB. "
                "If quotes are plain data, use --dialect plain."
            )
        return whole

    def divided(self, split_bytes: int) -> list[Part]:
        if not self.lines.seekable or self.size <= split_bytes:
            return [self]
        starts = [self.start]
        find = self._line_starts if self.parser.one_line_each else self._record_starts
        for start in find(split_bytes):
            if starts[-1] + split_bytes <= start < self.lines.content.size:
                starts.append(start)
        ends: list[int | None] = [*starts[1:], None]
        return [
            replace(self, start=start, end=end, first_line=None)
            for start, end in zip(starts, ends, strict=True)
        ]

    def _line_starts(self, split_bytes: int) -> Iterator[int]:
        with self.lines.open(0) as stream:
            start = self.start
            while (start := start + split_bytes) < self.lines.content.size:
                stream.seek(start)
                line = stream.readline(MAX_LINE_BYTES)
                start += len(line)
                if line.endswith(b"\n"):
                    yield start

    def _record_starts(self, split_bytes: int) -> Iterator[int]:
        """Only reading from the start tells whether a line feed lies within quotes."""
        return (block.offset for block, _ in self.blocks(min(max(split_bytes // 4, 1), _SCAN_BYTES)))


@dataclass(frozen=True)
class _Parts:
    parts: Sequence[Part]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def chunks(self, chunk_bytes: int) -> Iterator[Chunk]:
        for parser, parts in itertools.groupby(self.parts, lambda part: part.parser):
            wanted = chunk_bytes * _SCALE_FOR_FEW if parser.reads_few else chunk_bytes
            held: list[tuple[Block, Origin]] = []
            size = 0
            for block, origin in itertools.chain.from_iterable(part.blocks(wanted) for part in parts):
                held.append((block, origin))
                size += len(block.data)
                # A quote that one file leaves open must not reach into the next.
                if not block.last or size * 2 >= wanted or parser.cut(block.data) < len(block.data):
                    yield _chunk(parser, held)
                    held, size = [], 0
            if held:
                yield _chunk(parser, held)


def _chunk(parser: Parser, held: Sequence[tuple[Block, Origin]]) -> Chunk:
    datas = [block.data for block, _ in held]
    starts = [0, *itertools.accumulate(map(len, datas[:-1]))]
    text = Text(
        datas[0] if len(datas) == 1 else bytearray().join(datas), [origin for _, origin in held], starts
    )
    return Chunk(partial(parser, text), sum(block.stored_bytes for block, _ in held))


@dataclass(frozen=True, eq=False)
class LineSource(Source):
    parts: Sequence[Part]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def splits(self, split_bytes: int | None) -> Sequence[Split]:
        parts = [
            part for whole in self.parts for part in (whole.divided(split_bytes) if split_bytes else [whole])
        ]
        together = small_ones_gathered(parts, SMALL_FILE_BYTES, split_bytes or GATHERED_BYTES)
        return [_Parts(some) for some in together]
