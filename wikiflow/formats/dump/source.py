"""Dumps as a source: whole files, or ranges of them, whose fragments become chunks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from wikiflow.core.source import Chunk, Source, Split, small_ones_gathered
from wikiflow.formats.compression import Content
from wikiflow.formats.dump.fragments import Fragment, document_header, fragments, part_fragments

_HEADER_BYTES = 1 << 16
_GATHERED_BYTES = 1 << 18


@dataclass(frozen=True)
class Chunking:
    """How a dump is cut, and what becomes of the fragments."""

    to_chunks: Callable[[Iterator[Fragment], int], Iterator[Chunk]]  # also given their usual size
    by_page: bool = False
    scale: int = 1  # a fragment's size, as a multiple of the chunk size that the runner asks for


@dataclass(frozen=True)
class _WholeDumps:
    contents: Sequence[Content]
    chunking: Chunking

    @property
    def size(self) -> int:
        return sum(content.size for content in self.contents)

    def chunks(self, chunk_bytes: int) -> Iterator[Chunk]:
        size, by_page = chunk_bytes * self.chunking.scale, self.chunking.by_page
        each = (fragments(content, size, by_page) for content in self.contents)
        return self.chunking.to_chunks(chain.from_iterable(each), size)


@dataclass(frozen=True)
class _Part:
    """The pages that start in a range of a dump's stored bytes."""

    content: Content
    chunking: Chunking
    header: bytes
    start: int
    size: int

    def chunks(self, chunk_bytes: int) -> Iterator[Chunk]:
        size, by_page = chunk_bytes * self.chunking.scale, self.chunking.by_page
        found = part_fragments(self.content, self.header, self.start, self.start + self.size, size, by_page)
        return self.chunking.to_chunks(found, size)


@dataclass(frozen=True, eq=False)
class DumpSource(Source):
    contents: Sequence[Content]
    chunking: Chunking

    @property
    def size(self) -> int:
        return sum(content.size for content in self.contents)

    def splits(self, split_bytes: int | None) -> Sequence[Split]:
        splits: list[Split] = []
        few_bytes = min(split_bytes or _GATHERED_BYTES, _GATHERED_BYTES)
        for dumps in small_ones_gathered(self.contents, few_bytes, few_bytes):
            splits += self._parts(dumps[0], split_bytes) or [_WholeDumps(dumps, self.chunking)]
        return splits

    def _parts(self, content: Content, split_bytes: int | None) -> list[Split]:
        """None where the dump is small enough, or cannot be cut."""
        size = content.size
        if not split_bytes or size <= split_bytes or not content.divisible:
            return []
        header = document_header(content.head(_HEADER_BYTES))
        return [
            _Part(content, self.chunking, header, start, min(split_bytes, size - start))
            for start in range(0, size, split_bytes)
            if header is not None
        ]
