"""A file's content: its bytes with any compression undone."""

from dataclasses import dataclass
from typing import BinaryIO

from wikiflow.storage.files import File


@dataclass(frozen=True)
class Content:
    """One stream of bytes: a plain file, a compressed one, or a member of an archive."""

    file: File

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def seekable(self) -> bool:
        """Whether a reader can start in the middle."""
        return self.file.seekable

    def open(self) -> BinaryIO:
        """Reading raises InputError, with the file and position, where it is truncated or corrupt."""
        return self.file.open()

    def head(self, size: int) -> bytes:
        """Its first bytes, leaving a pipe unconsumed."""
        with self.file.peek() as stream:
            return stream.read(size)


def contents(file: File) -> list[Content]:
    return [Content(file)]
