"""Disk space for what doesn't fit in memory."""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from wikiflow.core.errors import WikiflowError


class Extent(NamedTuple):
    start: int
    end: int


class SpillFile:
    """A file that many threads append to. It has no name, so it is private and no crash leaves it behind."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder or tempfile.gettempdir()
        with self.explaining_errors():
            self._file = tempfile.TemporaryFile(buffering=0, dir=folder, prefix="wikiflow-")  # noqa: SIM115
        self._lock = threading.Lock()
        self.size = 0

    def fileno(self) -> int:
        return self._file.fileno()

    def reserve(self, size: int) -> Extent:
        with self._lock:
            self.size += size
            return Extent(self.size - size, self.size)

    def write_at(self, offset: int, data: bytes) -> None:
        with self.explaining_errors():
            written = 0
            while written < len(data):
                written += os.pwrite(self.fileno(), memoryview(data)[written:], offset + written)

    def append(self, data: bytes) -> Extent:
        extent = self.reserve(len(data))
        self.write_at(extent.start, data)
        return extent

    def read(self, extent: Extent) -> bytes:
        with self.explaining_errors():
            return os.pread(self.fileno(), extent.end - extent.start, extent.start)

    def close(self) -> None:
        self._file.close()

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise WikiflowError(
                f"Can't spill to {self._folder}: {error.strerror}. "
                "Make room there, or choose another --tmp-dir."
            ) from None
