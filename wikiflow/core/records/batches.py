"""The batches of record steps: what a chunk parses to, and what a step hands on."""

import io
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from operator import length_hint
from typing import Any, BinaryIO

from wikiflow.core.counters import RECORDS_READ, count
from wikiflow.core.errors import InputError
from wikiflow.core.records._typedbytes import count_pairs, load_block
from wikiflow.core.records.custom import TypedBytesError

type Pair = tuple[Any, Any]

# Objects take many times the room of their bytes, so few are alive at once.
SLICE_BYTES = 1 << 16
SLICE_ROWS = 256


class Unswallowed(Iterator[Any]):
    """Input whose failure ends the task, even if user code catches it and carries on."""

    def __init__(self, items: Iterable[Any]) -> None:
        self._items = iter(items)
        self.failure: Exception | None = None

    def __next__(self) -> Any:
        try:
            return next(self._items)
        except StopIteration:
            raise
        except Exception as error:
            self.failure = error
            raise

    def check(self) -> None:
        if self.failure:
            raise self.failure


class Pairs(ABC):
    """A batch of pairs that knows where each came from."""

    path: str = ""  # of the input file; empty for a step's result

    following: Iterator[Any] = iter(())  # the task's later batches, for a record that runs on into them

    _slices = Unswallowed(())
    _before = 0
    _slice: list[Pair] | None = None
    _remaining: Iterator[Pair]

    @abstractmethod
    def slices(self) -> Iterator[list[Pair]]:
        """The pairs, a few at a time."""

    def locate(self, index: int) -> str:
        """Where its pair number `index` is in the input, as in "access.log, line 7"."""
        return self.path

    def as_lines(self) -> bytes | None:
        """What a command reads of a batch whose keys mean nothing: its lines, or its rows as TSV."""
        return None

    def __iter__(self) -> Iterator[Pair]:
        self._before, self._slice, self._slices = 0, None, Unswallowed(self.slices())
        return chain.from_iterable(map(self._enter, self._slices))

    def check(self) -> None:
        """Raise again what iterating raised."""
        self._slices.check()

    def _enter(self, pairs: list[Pair]) -> Iterator[Pair]:
        self._before, self._slice, self._remaining = self.taken, pairs, iter(pairs)
        return self._remaining

    @property
    def taken(self) -> int:
        """How many pairs have been iterated over. Asking the list's iterator costs nothing per pair."""
        return self._before + len(self._slice) - length_hint(self._remaining) if self._slice else self._before

    @property
    def latest(self) -> Pair | None:
        return self._slice[self.taken - self._before - 1] if self._slice else None


@dataclass
class TypedPairs(Pairs):
    """Whole pairs as typed bytes: key, value, key, value. A step's own pickles are trusted."""

    data: bytes
    path: str = ""
    offset: int | None = None  # of `data` in its file, where that has a meaning
    allow_pickle: bool = True

    def __len__(self) -> int:
        return count_pairs(self.data)

    def slices(self) -> Iterator[list[Pair]]:
        offset = 0
        while offset < len(self.data):
            try:
                pairs, offset = load_block(self.data, offset, SLICE_BYTES, True, self.allow_pickle)
            except TypedBytesError as error:
                raise InputError(f"{self._at(error.offset) or 'an earlier step'}: {error}.") from None
            yield pairs

    def locate(self, index: int) -> str:
        offset = 0
        for _ in range(index):
            offset = load_block(self.data, offset, 1, True, self.allow_pickle)[1]
        return self._at(offset)

    def _at(self, offset: int) -> str:
        return self.path if self.offset is None else f"{self.path}, byte {self.offset + offset:,}"


@dataclass
class PrintedLines(Pairs):
    """What a command printed. Each line is a key with no value."""

    data: bytes

    def __len__(self) -> int:
        return self.data.count(b"\n")

    def slices(self) -> Iterator[list[Pair]]:
        yield [(line, ()) for line in self.data.splitlines()]


@dataclass
class FramePairs(Pairs):
    """A data frame's rows as dicts. Their key is that of `key_column`, or else None."""

    frame: Any
    path: str = ""
    key_column: str | None = None
    find_row: Callable[[int], str] | None = None

    def locate(self, index: int) -> str:
        return self.find_row(index) if self.find_row else self.path

    def slices(self) -> Iterator[list[Pair]]:
        for part in self.frame.iter_slices(SLICE_ROWS):
            yield [(row.get(self.key_column), row) for row in part.to_dicts()]


@dataclass
class FilePiece(Pairs):
    """Some of a file's bytes, for a step's own reader. The file's first piece gives all its pairs."""

    data: bytes | bytearray
    path: str = ""
    size: int = 0
    last: bool = True
    reader: Callable[[BinaryIO], Iterable[Pair]] = iter  # type: ignore[assignment]  # the task sets it

    def slices(self) -> Iterator[list[Pair]]:
        pieces = self._pieces()
        for pair in self.reader(stream_of(pieces, self.path, self.size)):
            count(RECORDS_READ)
            yield [pair]
        deque(pieces, maxlen=0)

    def _pieces(self) -> Iterator[bytes | bytearray]:
        piece = self
        while not piece.last:
            yield piece.data
            piece = next(self.following)
        yield piece.data

    def locate(self, index: int) -> str:
        return f"{self.path}, record {index + 1:,}"


def stream_of(pieces: Iterator[bytes | bytearray], name: str, size: int = 0) -> BinaryIO:
    """The pieces as one binary file."""
    return io.BufferedReader(_Joined(pieces, name, size))


class _Joined(io.RawIOBase):
    def __init__(self, pieces: Iterator[bytes | bytearray], name: str, size: int) -> None:
        self._pieces, self._piece, self._position = pieces, io.BytesIO(), 0
        self.name, self.stored_size = name, size

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        while not (got := self._piece.readinto(buffer)) and (piece := next(self._pieces, None)) is not None:
            self._piece = io.BytesIO(piece)
        self._position += got
        return got

    def tell(self) -> int:
        return self._position

    def readable(self) -> bool:
        return True
