"""A file that one task must read from start to end."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from wikiflow.core.source import Chunk, Source, Split
from wikiflow.formats.compression import Content


@dataclass(frozen=True, eq=False)
class UndividedFile(Source):
    content: Content

    needs_polars = False

    @property
    def size(self) -> int:
        return self.content.size

    def splits(self, split_bytes: int | None) -> Sequence[Split]:
        return [self]

    @abstractmethod
    def chunks(self, chunk_bytes: int) -> Iterator[Chunk]: ...
