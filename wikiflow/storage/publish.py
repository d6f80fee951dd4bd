"""Outputs that appear whole or not at all."""

import ctypes
import fcntl
import hashlib
import io
import os
import select
import shutil
import stat
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from wikiflow.core.errors import OutputBusyError, OutputClosedError, UsageError, WikiflowError
from wikiflow.storage.files import RUN_RECORD_SUFFIX, STANDARD_STREAM, File, LocalFile, is_remote

WRITE_BACK_BYTES = 16 << 20
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


class Stamp(NamedTuple):
    """What tells one version of an output from another. A folder's covers all its files."""

    size: int
    modified_ns: int
    folder: bool = False


class Output(ABC):
    """Where a run writes. Whatever has not been published when it is closed is discarded."""

    name: str
    staged = True  # False for a stream, where rows are seen as they are written

    @abstractmethod
    def open(self) -> BinaryIO:
        """The file to write. `publish` closes it."""

    def folder(self) -> Path:
        """A local folder to fill, in place of the one file."""
        raise UsageError(
            f"This job writes several files, so it needs a folder: give -o, and not {self.name}."
        )

    def existing(self) -> Stamp | None:
        """What is there now."""
        return None

    def holds(self, file: File) -> bool:
        """Whether publishing would replace this input."""
        return False

    def read_record(self) -> bytes | None:
        return None

    def finish(self) -> Stamp | None:
        """Make what was written durable, and return the stamp that it will have."""
        return None

    @abstractmethod
    def publish(self, record: bytes) -> None:
        """Put the run record in place, unless it is empty, and then the output."""

    @abstractmethod
    def close(self) -> None: ...


def open_output(name: str | None) -> Output:
    """Claim an output; None is standard output. Raises OutputBusyError if another run has."""
    if name is None or name == STANDARD_STREAM:
        return _Stream("standard output", os.dup(sys.stdout.fileno()))
    if is_remote(name):
        from wikiflow.storage.remote.outputs import RemoteOutput  # loaded only when it is used

        return RemoteOutput(name)
    with explaining_errors(name):
        special = os.path.exists(name) and not (os.path.isfile(name) or os.path.isdir(name))
        if special or name.startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/")):
            return _Stream(name, name)
        return _LocalOutput(name)


@contextmanager
def explaining_errors(name: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise OutputClosedError(f"{name} was closed by its reader.") from None
    except OSError as error:
        raise WikiflowError(
            f"Can't write {name}: {error.strerror}. Mend that, or choose another output."
        ) from None


def stamp_of(path: Path) -> Stamp | None:
    if not path.exists():
        return None
    files = [file.stat() for file in ([path] if path.is_file() else path.rglob("*")) if file.is_file()]
    newest = max((file.st_mtime_ns for file in files), default=0)
    return Stamp(sum(file.st_size for file in files), newest, path.is_dir())


class _Writer(io.FileIO):
    def __init__(self, target: str | int | Path, shown_name: str) -> None:
        super().__init__(target, "ab")
        self._shown_name = shown_name
        self._staged = target if isinstance(target, Path) else None
        self._regular = stat.S_ISREG(os.fstat(self.fileno()).st_mode)
        self._written = self._written_back = 0
        self._writing_back = threading.Lock()

    def write(self, data: Any, /) -> int:
        with explaining_errors(self._shown_name):
            while (written := super().write(data)) is None:  # a full pipe that was set not to block
                select.select([], [self], [])
        self._written += written
        due = self._regular and self._written - self._written_back >= WRITE_BACK_BYTES
        if due and hasattr(os, "posix_fadvise") and self._writing_back.acquire(blocking=False):
            self._written_back = self._written
            threading.Thread(target=self._write_back, args=[os.dup(self.fileno())], daemon=True).start()
        return written

    def _write_back(self, descriptor: int) -> None:
        """Sync as the file grows, so that the last sync has little left to do.

        Then free the pages that are on disk, which are cheaper to use again than fresh ones.
        """
        with suppress(OSError):
            if self._staged:
                _sync(self._staged)  # it opens the file anew, so the last sync still reports any error
            os.posix_fadvise(descriptor, 0, self._written_back, os.POSIX_FADV_DONTNEED)
        os.close(descriptor)
        self._writing_back.release()


class _Stream(Output):
    staged = False

    def __init__(self, name: str, target: str | int) -> None:
        self.name = name
        self._file = io.BufferedWriter(_Writer(target, name))

    def open(self) -> BinaryIO:
        return self._file

    def holds(self, file: File) -> bool:
        status = os.fstat(self._file.fileno())
        return file.identity == (status.st_dev, status.st_ino)

    def publish(self, record: bytes) -> None:
        self._file.flush()

    def close(self) -> None:
        self._file.raw.close()


class _LocalOutput(Output):
    """Staged in a hidden folder beside the target. A lock in it dies with its process."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._target = Path(os.path.realpath(name))
        self._record = self._target.with_name(self._target.name + RUN_RECORD_SUFFIX)
        digest = hashlib.sha256(os.fsencode(self._target.name)).hexdigest()[:16]
        self._staging = self._target.with_name(f".wikiflow-{digest}")
        self._new = self._staging / "output"
        self._file: io.BufferedWriter | None = None
        self._target.parent.mkdir(parents=True, exist_ok=True)
        self._lock = self._claim()
        self._clear()

    def _claim(self) -> int:
        lock_path = self._staging / "lock"
        while True:
            self._staging.mkdir(mode=0o700, exist_ok=True)
            # The last holder removes the folder and the lock, perhaps at this moment.
            with suppress(FileNotFoundError):
                lock = os.open(lock_path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if os.path.samestat(os.fstat(lock), os.stat(lock_path)):
                        return os.dup(lock)
                except BlockingIOError:
                    raise OutputBusyError(
                        f"Another run is writing {self.name}. Try again when it ends."
                    ) from None
                finally:
                    os.close(lock)

    def _clear(self) -> None:
        if (self._staging / "old").exists() and not self._target.exists():
            os.rename(self._staging / "old", self._target)
        for leftover in (self._new, self._staging / "old", self._staging / "record"):
            if leftover.is_dir():
                shutil.rmtree(leftover)
            leftover.unlink(missing_ok=True)

    def open(self) -> BinaryIO:
        with explaining_errors(self.name):
            self._file = io.BufferedWriter(_Writer(self._new, self.name))
        return self._file

    def folder(self) -> Path:
        with explaining_errors(self.name):
            self._new.mkdir(exist_ok=True)
        return self._new

    def existing(self) -> Stamp | None:
        return stamp_of(self._target)

    def holds(self, file: File) -> bool:
        if not isinstance(file, LocalFile) or not self._target.exists():
            return False
        status = self._target.stat()
        if stat.S_ISDIR(status.st_mode):
            return Path(file.name).resolve().is_relative_to(self._target)
        return file.identity == (status.st_dev, status.st_ino)

    def read_record(self) -> bytes | None:
        return self._record.read_bytes() if self._record.is_file() else None

    def finish(self) -> Stamp | None:
        with explaining_errors(self.name):
            if self._file:
                self._file.flush()
                os.fsync(self._file.fileno())
                self._file.close()
            else:
                for path in [*self._new.rglob("*"), self._new]:
                    _sync(path)
        return stamp_of(self._new)

    def publish(self, record: bytes) -> None:
        with explaining_errors(self.name):
            staged_record = self._staging / "record"
            staged_record.write_bytes(record)
            _sync(staged_record)
            if self._target.is_file() and self._new.is_file():
                shutil.copymode(self._target, self._new)
                shutil.copymode(self._target, staged_record)
            if record:
                os.replace(staged_record, self._record)
            if self._target.exists() and (self._target.is_dir() or self._new.is_dir()):
                self._exchange()
            else:
                os.replace(self._new, self._target)
            _sync(self._target.parent)

    def _exchange(self) -> None:
        """A rename can't replace a folder. Linux can swap two; elsewhere `_clear` undoes half a swap."""
        swap = getattr(ctypes.CDLL(None), "renameat2", None)
        if not swap or swap(_AT_FDCWD, bytes(self._new), _AT_FDCWD, bytes(self._target), _RENAME_EXCHANGE):
            os.rename(self._target, self._staging / "old")
            os.rename(self._new, self._target)

    def close(self) -> None:
        if self._file and not self._file.closed:
            self._file.raw.close()
        with suppress(OSError):
            self._clear()
            (self._staging / "lock").unlink()
            self._staging.rmdir()
        os.close(self._lock)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
