"""Dumps as a source: whole files, or ranges of them, whose fragments become chunks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from wikiflow.core.source import Chunk, Source
from wikiflow.formats.compression import Content
from wikiflow.formats.dump.fragments import Fragment, document_header, fragments, part_fragments

_HEADER_BYTES = 1 << 16

ToChunks = Callable[[Iterator[Fragment]], Iterator[Chunk]]


@dataclass(frozen=True)
class _Split:
    """A whole dump or, given its header, the pages that start in a range of its stored bytes."""

    content: Content
    to_chunks: ToChunks
    by_page: bool
    start: int
    size: int
    header: bytes | None = None

    def chunks(self, chunk_bytes: int) -> Iterator[Chunk]:
        if self.header is None:
            return self.to_chunks(fragments(self.content, chunk_bytes, self.by_page))
        end = self.start + self.size
        return self.to_chunks(
            part_fragments(self.content, self.header, self.start, end, chunk_bytes, self.by_page)
        )


@dataclass(frozen=True, eq=False)
class DumpSource(Source):
    contents: Sequence[Content]
    to_chunks: ToChunks
    by_page: bool = False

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
                    _Split(
                        content, self.to_chunks, self.by_page, start, min(split_bytes, size - start), header
                    )
                    for start in range(0, size, split_bytes)
                ]
        return [_Split(content, self.to_chunks, self.by_page, 0, size)]
