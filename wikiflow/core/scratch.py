"""Nameless copies of inputs that must be read out of order, such as a 7z archive on a pipe."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO

from wikiflow.core.errors import WikiflowError

_folder: ContextVar[Path | None] = ContextVar("scratch_folder", default=None)


@contextmanager
def copying_into(folder: Path) -> Iterator[None]:
    token = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(token)


def spooled_file(held_bytes: int) -> IO[bytes]:
    """It stays in memory while it is small, so there can be more of them than of open files."""
    return tempfile.SpooledTemporaryFile(held_bytes, dir=str(_folder.get() or tempfile.gettempdir()))


def seekable_copy(stream: IO[bytes], name: str) -> IO[bytes]:
    folder = _folder.get() or tempfile.gettempdir()
    try:
        copy = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (it lasts as long as its reader)
        shutil.copyfileobj(stream, copy)
        copy.flush()
    except OSError as error:
        raise WikiflowError(
            f"Can't copy {name} into {folder}: {error.strerror}. Name another folder with --tmp-dir."
        ) from None
    return copy
