"""Recognising compression by a file's first bytes. Each decompressor is imported when a file needs it."""

import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO

from wikiflow.core.errors import InputError
from wikiflow.core.scratch import seekable_copy
from wikiflow.formats.compression.decoded import PIECE_BYTES, Decoded, PieceStream
from wikiflow.storage.files import File

if TYPE_CHECKING:
    from wikiflow.formats.compression.sevenzip_header import Entry

_SIGNATURE_BYTES = 10
_SIGNATURES = {
    "gzip": re.compile(rb"\x1f\x8b"),
    "bzip2": re.compile(rb"BZh[1-9](1AY|...&SY|\x17rE8P\x90|.{0,5}\Z)", re.DOTALL),
    "xz": re.compile(rb"\xfd7zXZ\0"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),  # pzstd starts with a skippable frame
    "7z": re.compile(rb"7z\xbc\xaf\x27\x1c"),
}


@dataclass(frozen=True)
class Content:
    """One stream of bytes: a plain file, a compressed one, or a member of an archive."""

    file: File
    compression: str | None = None
    member: str = ""  # its name, in an archive of several
    entry: Entry | None = None

    @property
    def name(self) -> str:
        return f"{self.file.name} ({self.member})" if self.member else self.file.name

    @property
    def size(self) -> int:
        """Its bytes as stored; 0 if unknown."""
        if not self.entry:
            return self.file.size
        from wikiflow.formats.compression.sevenzip import stored_range

        return len(stored_range(self.entry))

    @property
    def seekable(self) -> bool:
        """Whether a reader can start in the middle."""
        return self.file.seekable and not self.compression

    @property
    def divisible(self) -> bool:
        """Whether `pieces_from` can start in the middle."""
        return self.file.seekable and self.compression in (None, "bzip2")

    def open(self) -> BinaryIO:
        """Reading raises InputError, with the file and position, where it is truncated or corrupt."""
        return self._decompressed(peek=False)

    def head(self, size: int) -> bytes:
        """Its first bytes, leaving a pipe unconsumed."""
        if not self.compression:
            return self.file.head(size)
        with self._decompressed(peek=True) as stream:
            return stream.read(size)

    def pieces_from(self, start: int, end: int) -> Iterator[tuple[bytes, bool]]:
        """The content from stored byte `start` on, and whether each piece lies before stored byte `end`.

        Over adjoining ranges, every byte of the content is before the end in just one.
        """
        with self.file.open() as stored:
            if self.compression:
                from wikiflow.formats.compression.bzip2 import bzip2_from

                yield from ((piece, at < end) for piece, at in bzip2_from(stored, self.name, start))
                return
            stored.seek(start)
            while piece := stored.read(min(PIECE_BYTES, end - start) if start < end else PIECE_BYTES):
                yield piece, start < end
                start += len(piece)

    def _decompressed(self, peek: bool) -> BinaryIO:
        if self.entry:
            from wikiflow.formats.compression.sevenzip import member

            return io.BufferedReader(PieceStream(member(self.file, self.entry, self.name, ahead=not peek)))
        stored = self.file.peek() if peek else self.file.open()
        return io.BufferedReader(self._decoder(stored, peek)) if self.compression else stored

    def _decoder(self, stored: BinaryIO, peek: bool) -> Decoded:
        if self.compression == "bzip2":
            from wikiflow.formats.compression.bzip2 import bzip2

            return PieceStream(bzip2(stored, self.name))
        if self.compression == "xz":
            from wikiflow.formats.compression.xz import xz

            return PieceStream(xz(stored, self.name, 0 if peek else self.file.size))
        from wikiflow.formats.compression.streams import Gzip, zstd

        return Gzip(stored, self.name) if self.compression == "gzip" else PieceStream(zstd(stored, self.name))


def stored_position(stream: BinaryIO) -> int | None:
    """How many stored bytes a stream from `Content.open` has used, if it is compressed."""
    raw = getattr(stream, "raw", None)
    return raw.stored_position if isinstance(raw, Decoded) else None


def contents(file: File) -> list[Content]:
    """The one content of a file, or each member of a 7z archive."""
    start = file.head(_SIGNATURE_BYTES)
    compression = next((name for name, signature in _SIGNATURES.items() if signature.match(start)), None)
    if compression != "7z":
        return [Content(file, compression)]
    from wikiflow.formats.compression.sevenzip import list_members

    archive = file if file.seekable else _Spooled(file)
    members = list_members(archive)
    if not members:
        raise InputError(f"{file.name}: this 7z archive holds no files. Check the path.")
    return [Content(archive, "7z", name if len(members) > 1 else "", entry) for name, entry in members]


class _Spooled(File):
    """A pipe copied to a nameless file, since a 7z archive's table of contents comes last."""

    def __init__(self, pipe: File) -> None:
        self._copy = seekable_copy(pipe.open(), pipe.name)
        self.name, self.identity, self.modified_ns = pipe.name, pipe.identity, pipe.modified_ns
        self.size = self._copy.tell()

    def open(self) -> BinaryIO:
        return io.BufferedReader(_Positioned(self._copy.fileno()))


class _Positioned(io.RawIOBase):
    """A reader with a position of its own in a file that others share."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._position = descriptor, 0

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        size = os.preadv(self._descriptor, [buffer], self._position)
        self._position += size
        return size

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (self._position if whence == os.SEEK_CUR else 0)
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True
