"""Dumps as a source: whole files, or ranges of them, whose fragments become chunks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from wikiflow.core.source import Chunk, Source
from wikiflow.formats.compression import Content
from wikiflow.formats.dump.fragments import Fragment, document_header, fragments, part_fragments

_HEADER_BYTES = 1 << 16


@dataclass(frozen=True)
class Chunking:
    """How a dump is cut, and what becomes of the fragments."""

    to_chunks: Callable[[Iterator[Fragment]], Iterator[Chunk]]
    by_page: bool = False
    scale: int = 1  # a fragment's size, as a multiple of the chunk size that the runner asks for


@dataclass(frozen=True)
class _Split:
    """A whole dump or, given its header, the pages that start in a range of its stored bytes."""

    content: Content
    chunking: Chunking
    start: int
    size: int
    header: bytes | None = None

    def chunks(self, chunk_bytes: int) -> Iterator[Chunk]:
        how, end = self.chunking, self.start + self.size
        if self.header is None:
            return how.to_chunks(fragments(self.content, chunk_bytes * how.scale, how.by_page))
        return how.to_chunks(
            part_fragments(self.content, self.header, self.start, end, chunk_bytes * how.scale, how.by_page)
        )


@dataclass(frozen=True, eq=False)
class DumpSource(Source):
    contents: Sequence[Content]
    chunking: Chunking

    @property
    def size(self) -> int:
        return sum(content.size for content in self.contents)

    def splits(self, split_bytes: int | None) -> Sequence[_Split]:
        return [split for content in self.contents for split in self._splits_of(content, split_bytes)]

    def _splits_of(self, content: Content, split_bytes: int | None) -> list[_Split]:
        size = content.size
        if split_bytes and size > split_bytes and content.divisible:
            header = document_header(content.head(_HEADER_BYTES))
            if header is not None:
                return [
                    _Split(content, self.chunking, start, min(split_bytes, size - start), header)
                    for start in range(0, size, split_bytes)
                ]
        return [_Split(content, self.chunking, 0, size)]
