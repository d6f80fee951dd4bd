"""Paths on this machine, for the helper and commands that take any path."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import BinaryIO, Self

from wikiflow.storage.remote.location import USUAL_MODE, Entry, Location


class DiskLocation(Location):
    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self.error(error.errno or errno.EIO) from None

    def absolute(self) -> Self:
        return replace(self, path=os.path.realpath(self.path))

    def stat(self) -> Entry:
        with self._explaining():
            is_link = os.path.islink(self.path)
            dangling = is_link and not os.path.exists(self.path)
            status = os.stat(self.path, follow_symlinks=not dangling)
        is_folder = stat.S_ISDIR(status.st_mode)
        size = 0 if is_folder else status.st_size
        return Entry(self, is_folder, size, status.st_mtime_ns, status.st_mode & 0o777, is_link)

    def children(self) -> list[Entry]:
        with self._explaining():
            names = sorted(os.listdir(self.path))
        folder = replace(self, path="") if self.path == "." else self
        return [entry for name in names if (entry := (folder / name).find())]

    def open(self) -> BinaryIO:
        with self._explaining():
            return open(self.path, "rb")

    def create(self, overwrite: bool = False, mode: int = USUAL_MODE) -> AbstractContextManager[BinaryIO]:
        if os.path.exists(self.path) and not os.path.isfile(self.path):  # a device or FIFO is never replaced
            with self._explaining():
                return open(self.path, "wb")
        target = self.absolute() if os.path.islink(self.path) else self
        return target._create_by_renaming(overwrite, mode, target._open_new)

    def _open_new(self, temporary: Self, mode: int) -> BinaryIO:
        with self._explaining():
            os.makedirs(temporary.parent.path or ".", exist_ok=True)
            descriptor = os.open(temporary.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
            if os.path.exists(self.path):
                _keep_group(descriptor, os.stat(self.path).st_gid)
            return open(descriptor, "wb")

    def mkdir(self, mode: int = 0o755) -> None:
        with self._explaining():
            os.makedirs(self.path or ".", mode, exist_ok=True)

    def rename(self, target: Self, overwrite: bool = False) -> None:
        if not overwrite and os.path.lexists(target.path):
            raise target.error(errno.EEXIST)
        with self._explaining():
            shutil.move(self.path, target.path)

    def remove(self) -> None:
        with self._explaining():
            if os.path.isdir(self.path) and not os.path.islink(self.path):
                shutil.rmtree(self.path)
            elif os.path.lexists(self.path):
                os.remove(self.path)


def _keep_group(descriptor: int, group: int) -> None:
    """What the replaced file allowed its group must not pass to another."""
    status = os.fstat(descriptor)
    if status.st_gid != group:
        try:
            os.fchown(descriptor, -1, group)
        except OSError:
            os.fchmod(descriptor, status.st_mode & (0o707 | (status.st_mode & 0o007) << 3))
