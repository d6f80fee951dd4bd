"""Finding input files, and reading their bytes as stored."""

import glob
import io
import os
import re
import select
import stat
import sys
import zlib
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

from wikiflow.core.errors import InputError

STANDARD_STREAM = "-"
RUN_RECORD_SUFFIX = ".run.json"
_KEPT_BYTES = 16


class File(ABC):
    """An input as it was when the run began. All but pipes can be pickled, and opened many times."""

    name: str
    size: int  # 0 for a pipe
    modified_ns: int
    identity: Hashable  # equal for two names of one file
    seekable: bool = True

    @abstractmethod
    def open(self) -> BinaryIO:
        """Its first `size` bytes: what is appended during the run is left for the next."""

    def peek(self) -> BinaryIO:
        """Open it to look at its start, leaving a pipe unconsumed."""
        return self.open()

    def head(self, size: int) -> bytes:
        with self.peek() as stream:
            return stream.read(size)


@dataclass(frozen=True)
class LocalFile(File):
    name: str
    path: str  # absolute, since a task may work in another folder
    size: int
    modified_ns: int
    identity: tuple[int, int]
    ends: int  # a checksum of its first and last bytes
    start: bytes  # enough to tell its compression, which saves opening each of many files once more

    @classmethod
    def at(cls, path: str) -> LocalFile:
        with io.FileIO(path) as raw:
            status = os.fstat(raw.fileno())
            ends, start = _checksum_of_ends(raw, status.st_size), raw.read(min(status.st_size, _KEPT_BYTES))
        absolute = path if os.path.isabs(path) else os.path.join(os.getcwd(), path)
        identity = status.st_dev, status.st_ino
        return cls(path, absolute, status.st_size, status.st_mtime_ns, identity, ends, start)

    def head(self, size: int) -> bytes:
        if size <= _KEPT_BYTES:
            return self.start[:size]
        with self._raw() as raw:
            head = raw.read(min(size, self.size))
        return head if len(head) == min(size, self.size) else super().head(size)

    def open(self) -> BinaryIO:
        return io.BufferedReader(_FixedSize(self._raw(), self))

    def _raw(self) -> io.FileIO:
        with suppress(FileNotFoundError):
            raw = io.FileIO(self.path)
            status = os.fstat(raw.fileno())
            if (status.st_dev, status.st_ino) == self.identity:
                return raw
            raw.close()
        raise InputError(f"{self.name} was rotated, replaced or removed during the run. Run it again.")


def _checksum_of_ends(raw: io.FileIO, size: int) -> int:
    length = min(size, 1024)
    return zlib.crc32(os.pread(raw.fileno(), length, 0) + os.pread(raw.fileno(), length, size - length))


class _FixedSize(io.RawIOBase):
    def __init__(self, raw: io.FileIO, file: LocalFile) -> None:
        self._raw, self._file, self._position = raw, file, 0

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        wanted = min(len(buffer), self._file.size - self._position)
        if wanted <= 0:
            return 0
        got = os.preadv(self._raw.fileno(), [memoryview(buffer)[:wanted]], self._position)
        # A log that is emptied in place may have grown past this point again.
        written_to = os.fstat(self._raw.fileno()).st_mtime_ns != self._file.modified_ns
        if not got or (written_to and _checksum_of_ends(self._raw, self._file.size) != self._file.ends):
            raise InputError(f"{self._file.name} was truncated or rewritten during the run. Run it again.")
        self._position += got
        return got

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._raw.close()
        super().close()


class Pipe(File):
    """Standard input or a FIFO. It is read once; what `peek` read is replayed."""

    seekable = False

    def __init__(self, path: str) -> None:
        self.name = "standard input" if path == STANDARD_STREAM else path
        self.size = self.modified_ns = 0
        self.identity = path
        self._raw = (
            io.FileIO(sys.stdin.fileno(), closefd=False) if path == STANDARD_STREAM else io.FileIO(path)
        )
        self._peeked = bytearray()

    def __getstate__(self) -> dict[str, object]:
        """A chunk that goes to another process takes only its pipe's name along."""
        return {"name": self.name, "size": 0}

    def open(self) -> BinaryIO:
        return io.BufferedReader(_Replay(self._raw, self._peeked, remember=False))

    def peek(self) -> BinaryIO:
        return io.BufferedReader(_Replay(self._raw, self._peeked, remember=True))


class _Replay(io.RawIOBase):
    def __init__(self, raw: io.FileIO, peeked: bytearray, remember: bool) -> None:
        self._raw, self._peeked, self._remember, self._position = raw, peeked, remember, 0

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        if replayed := self._peeked[self._position : self._position + len(buffer)]:
            got = len(replayed)
            buffer[:got] = replayed
        else:
            got = self._read(buffer)
            if self._remember:
                self._peeked += buffer[:got]
        self._position += got
        return got

    def _read(self, buffer: memoryview) -> int:
        """A pipe that its maker set not to block gives None while it is empty, which is not its end."""
        while (got := self._raw.readinto(buffer)) is None:
            select.select([self._raw], [], [])
        return got

    def tell(self) -> int:
        return self._position

    def readable(self) -> bool:
        return True


def find_files(pattern: str) -> list[File]:
    """The files that a path, folder or glob names, in order, each once."""
    files = {file.identity: file for file in _matches(pattern)}
    if not files:
        raise InputError(f"{pattern}: no input file matches. Check the path.")
    return list(files.values())


def is_remote(path: str) -> bool:
    """Whether it is a URL, such as hdfs:///logs or s3://bucket/key."""
    return bool(re.match(r"[A-Za-z][\w+.-]*://", path))


def is_data(name: str) -> bool:
    """Folders and globs pass over hidden files, markers such as _SUCCESS, and run records."""
    return not name.startswith((".", "_")) and not name.endswith(RUN_RECORD_SUFFIX)


def _matches(pattern: str) -> Iterator[File]:
    if pattern == STANDARD_STREAM:
        yield Pipe(pattern)
    elif is_remote(pattern):
        from wikiflow.storage.remote.inputs import remote_files  # loaded only when it is used

        yield from remote_files(pattern)
    elif os.path.exists(pattern):
        yield from _files_at(pattern, set())
    else:
        for path in sorted(_glob(pattern)):
            if is_data(os.path.basename(path)) and not (os.path.islink(path) and _leads_back(path, set())):
                yield from _files_at(path, set())


def _glob(pattern: str) -> Iterator[str]:
    """Python's own `**` goes round a loop of links until the path is too long."""
    above, *below = re.split(r"(?<![^/])(?:\*\*(?:/|$))+", pattern, maxsplit=1)
    if not below:
        yield from glob.glob(pattern)
        return
    for top in glob.glob(above) if above else [""]:
        for folder in _folders_within(top, set()):
            yield from _glob(os.path.join(glob.escape(folder), below[0] or "*"))


def _folders_within(folder: str, seen: set[str]) -> Iterator[str]:
    yield folder
    with suppress(PermissionError):  # as in any glob
        for path in filter(os.path.isdir, _children(folder, seen)):
            yield from _folders_within(path, seen)


def _children(folder: str, seen: set[str]) -> Iterator[str]:
    """Its data, without links to a folder that has been `seen`, or that lies above this one."""
    seen.add(os.path.realpath(folder))
    for entry in sorted(os.scandir(folder or "."), key=lambda entry: entry.name):
        if is_data(entry.name) and not (entry.is_symlink() and _leads_back(entry.path, seen)):
            yield os.path.join(folder, entry.name)


def _leads_back(link: str, seen: set[str]) -> bool:
    target, folder = os.path.realpath(link), os.path.realpath(os.path.dirname(link))
    return target in seen or os.path.commonpath([target, folder]) == target


def _files_at(path: str, seen: set[str]) -> Iterator[File]:
    status = os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        for child in _children(path, seen):
            yield from _files_at(child, seen)
    elif stat.S_ISREG(status.st_mode):
        yield LocalFile.at(path)
    else:
        yield Pipe(path)
