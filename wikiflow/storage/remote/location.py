"""What every kind of storage offers for one of its paths."""

import errno
import fnmatch
import glob
import io
import os
import posixpath
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import BinaryIO, ClassVar, Self

from wikiflow.core.errors import WikiflowError

COPY_BYTES = 4 << 20
USUAL_MODE = 0o666  # before the umask


class StorageError(WikiflowError, OSError):
    """Storage failed. Where the cause has a class of its own, such as FileNotFoundError, it is that too."""

    def __reduce__(self) -> tuple[Callable[[int, str], StorageError], tuple[int, str]]:
        return _storage_error, (self.errno or errno.EIO, str(self))


@cache
def _error_class(code: int) -> type[StorageError]:
    builtin = type(OSError(code, ""))
    return StorageError if builtin is OSError else type(builtin.__name__, (StorageError, builtin), {})


def _storage_error(code: int, message: str) -> StorageError:
    error = _error_class(code)(message)
    error.errno = code
    return error


@dataclass(frozen=True)
class Entry:
    """A file or folder as it was when it was listed."""

    location: Location
    is_folder: bool
    size: int
    modified_ns: int
    mode: int = USUAL_MODE  # its permissions, where the storage has any
    is_link: bool = False

    @property
    def path(self) -> str:
        return str(self.location)

    @property
    def name(self) -> str:
        return self.location.name


@dataclass(frozen=True)
class Location(ABC):
    """A path, which need not exist. It holds no connection and no credentials, and can be pickled."""

    root: str  # such as hdfs://namenode:8020 or s3://bucket; empty on disk
    path: str

    renames_at_once: ClassVar[bool] = True

    def __str__(self) -> str:
        return self.root + self.path

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=posixpath.join(self.path, name))

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def parent(self) -> Self:
        return replace(self, path=posixpath.dirname(self.path))

    def absolute(self) -> Self:
        """A spelling that is the same for all the names of this place."""
        return self

    def holds(self, other: Location) -> bool:
        """Whether `other` is this place or lies within it."""
        return f"{other.absolute()}/".startswith(f"{self.absolute()}".rstrip("/") + "/")

    def error(self, code: int, reason: str = "") -> StorageError:
        return _storage_error(code, f"{self}: {reason or os.strerror(code)}")

    @abstractmethod
    def stat(self) -> Entry: ...

    @abstractmethod
    def children(self) -> list[Entry]:
        """A folder's entries, by name."""

    @abstractmethod
    def open(self) -> BinaryIO:
        """To read, from any position."""

    @abstractmethod
    def create(self, overwrite: bool = False, mode: int = USUAL_MODE) -> AbstractContextManager[BinaryIO]:
        """Write a file, and any folders above it. It appears whole on a clean exit, or not at all.

        It has no permission that `mode` lacks, or that the file it replaces lacked.
        """

    @abstractmethod
    def mkdir(self, mode: int = 0o755) -> None:
        """Make a folder and any above it, unless it exists."""

    @abstractmethod
    def rename(self, target: Self, overwrite: bool = False) -> None:
        """Move within one root. `overwrite` lets a file replace a file."""

    @abstractmethod
    def remove(self) -> None:
        """Delete a file, or a folder with all in it, if it exists."""

    def lock(self) -> AbstractContextManager[None]:
        """Keep other runs from this path, where the storage can. Raises OutputBusyError."""
        return nullcontext()

    def written_ns(self, entry: Entry) -> int:
        """When this file was written. Unlike the time at which it appeared, a writer knows it in advance."""
        return entry.modified_ns

    def find(self) -> Entry | None:
        try:
            return self.stat()
        except FileNotFoundError, NotADirectoryError:
            return None

    def read_bytes(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    def write_bytes(self, data: bytes) -> None:
        with self.create() as stream:
            stream.write(data)

    def glob(self) -> list[Entry]:
        """What this path names, or else what it matches as a pattern of `*`, `?`, `[]` and `**`."""
        if found := self.find():
            return [found]
        if not glob.has_magic(self.path):
            return []
        matches: list[Entry] = []
        for above in self.parent.glob() if self.parent.path else [replace(self, path=".").stat()]:
            if above.is_folder and self.name == "**":
                matches += _folders_within(above)
            elif above.is_folder:
                matches += [entry for entry in above.location.children() if _fits(entry.name, self.name)]
        return matches

    def temporary(self) -> Self:
        """A new hidden name beside this one."""
        return self.parent / f".wikiflow-{secrets.token_hex(8)}.part"

    @contextmanager
    def _create_by_renaming(
        self, overwrite: bool, mode: int, open_new: Callable[[Self, int], BinaryIO]
    ) -> Iterator[BinaryIO]:
        if (existing := self.find()) and (existing.is_folder or not overwrite):
            raise self.error(errno.EISDIR if existing.is_folder else errno.EEXIST)
        temporary = self.temporary()
        stream = open_new(temporary, mode & existing.mode if existing else mode)
        try:
            with stream:
                yield stream
            temporary.rename(self, overwrite)
        except BaseException:
            with suppress(OSError):
                temporary.remove()
            raise


def _fits(name: str, pattern: str) -> bool:
    return fnmatch.fnmatchcase(name, pattern) and (pattern.startswith(".") or not name.startswith("."))


def _folders_within(folder: Entry) -> Iterator[Entry]:
    """Links are not followed, or `rm` would delete outside the folder."""
    yield folder
    for entry in folder.location.children():
        if entry.is_folder and not entry.is_link and not entry.name.startswith((".", "_")):
            yield from _folders_within(entry)


class RangeReader(io.RawIOBase):
    """A file of `size` bytes, read through `fetch(start, length)`."""

    def __init__(self, size: int, fetch: Callable[[int, int], bytes]) -> None:
        self._size, self._fetch, self._position = size, fetch, 0

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def read(self, size: int = -1) -> bytes:
        left = self._size - self._position
        wanted = left if size < 0 else min(size, left)
        data = self._fetch(self._position, wanted) if wanted > 0 else b""
        self._position += len(data)
        return data

    def readall(self) -> bytes:
        return self.read()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True
