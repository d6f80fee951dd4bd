"""How input reaches a step: a source has splits, a split has chunks, and a chunk parses to a batch."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any, Protocol


@dataclass(frozen=True)
class Chunk:
    """Whole records that have been read but not parsed.

    `parse` is the costly half of reading. Chunks are parsed in any order, on any thread, and it is
    picklable, so that a record step can send it to a process. It returns one batch.
    """

    parse: Callable[[], Any]
    stored_bytes: int = 0  # how much of the source's `size` this chunk used up, for progress


class Split(Protocol):
    """A picklable part of the input that one task can read alone."""

    @property
    def size(self) -> int:
        """Its bytes as stored; 0 if unknown."""

    def chunks(self, chunk_bytes: int) -> Iterator[Chunk]:
        """Read, decompress and cut into chunks of about `chunk_bytes`: the serial half, so keep it thin.

        Yields at least one chunk, so that an empty input still gives its columns.
        """


class _Sized(Protocol):
    @property
    def size(self) -> int: ...


def gathered[S: _Sized](splits: Sequence[S], size: int) -> list[Sequence[S]]:
    """Stretches of consecutive splits, each gathered until it has `size` bytes."""
    stretches: list[Sequence[S]] = []
    start = held = 0
    for end, split in enumerate(splits, 1):
        held += split.size
        if held >= size or end == len(splits):
            stretches.append(splits[start:end])
            start, held = end, 0
    return stretches


def small_ones_gathered[S: _Sized](splits: Sequence[S], small: int, size: int) -> Iterator[Sequence[S]]:
    """Those of under `small` bytes are gathered up to `size`, to share chunks. Each other stands alone."""
    for is_small, alike in groupby(splits, lambda split: split.size < min(small, size)):
        yield from gathered(list(alike), size if is_small else 0)


class Source(ABC):
    """A job's input. Its splits, and their chunks, are in input order."""

    @property
    def needs_polars(self) -> bool:
        """Whether parsing its chunks does, which costs a record step's worker memory."""
        return True

    @property
    def known_schema(self) -> Mapping[str, Any] | None:
        """Its batches' columns and types, if they are known before it is read."""
        return None

    @property
    @abstractmethod
    def size(self) -> int:
        """Its bytes as stored; 0 if unknown."""

    @abstractmethod
    def splits(self, split_bytes: int | None) -> Sequence[Split]:
        """Parts of about `split_bytes` where the format allows it. None asks for no cuts that cost time."""


@dataclass(frozen=True, eq=False)
class Concatenation(Source):
    """Several sources, one after another."""

    sources: Sequence[Source]
    schema: Mapping[str, Any] | None = None

    @property
    def known_schema(self) -> Mapping[str, Any] | None:
        return self.schema

    @property
    def needs_polars(self) -> bool:
        return any(source.needs_polars for source in self.sources)

    @property
    def size(self) -> int:
        return sum(source.size for source in self.sources)

    def splits(self, split_bytes: int | None) -> Sequence[Split]:
        return [split for source in self.sources for split in source.splits(split_bytes)]


@dataclass(frozen=True, eq=False)
class Converted(Source):
    """A source whose batches pass through a picklable function."""

    source: Source
    convert: Callable[[Any], Any]

    @property
    def size(self) -> int:
        return self.source.size

    def splits(self, split_bytes: int | None) -> Sequence[Split]:
        return [_ConvertedSplit(split, self.convert, split.size) for split in self.source.splits(split_bytes)]


@dataclass(frozen=True)
class _ConvertedSplit:
    split: Split
    convert: Callable[[Any], Any]
    size: int

    def chunks(self, chunk_bytes: int) -> Iterator[Chunk]:
        for chunk in self.split.chunks(chunk_bytes):
            yield Chunk(partial(self._parse, chunk.parse), chunk.stored_bytes)

    def _parse(self, parse: Callable[[], Any]) -> Any:
        return self.convert(parse())


@dataclass(frozen=True, eq=False)
class InMemory(Source):
    """Batches that are at hand: at least one. An iterator of them can be read once."""

    batches: Iterable[Any]

    @property
    def size(self) -> int:
        return 0

    def splits(self, split_bytes: int | None) -> Sequence[Split]:
        return [self]

    def chunks(self, chunk_bytes: int) -> Iterator[Chunk]:
        return (Chunk(partial(copy.copy, batch)) for batch in self.batches)
