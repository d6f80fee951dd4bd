"""Copying files and folders between any two kinds of storage."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import suppress

from wikiflow.storage.remote.location import COPY_BYTES, USUAL_MODE, Entry, Location


def files_within(entry: Entry) -> Iterator[Entry]:
    if not entry.is_folder:
        yield entry
        return
    for child in entry.location.children():
        yield from files_within(child)


def copy(source: Entry, target: Location, overwrite: bool = False) -> None:
    """Each file appears whole. So does a folder, where the target's storage can rename one."""
    check_target(source, target, overwrite)
    if not source.is_folder or not target.renames_at_once:
        return _copy_all(source, target, overwrite)
    temporary = target.temporary()
    try:
        _copy_all(source, temporary, overwrite=False)
        return temporary.rename(target)
    except BaseException:
        with suppress(OSError):
            temporary.remove()
        raise


def move(source: Entry, target: Location, overwrite: bool = False) -> None:
    if source.location.absolute().root == target.absolute().root:
        check_target(source, target, overwrite)
        target.parent.mkdir()
        source.location.rename(target, overwrite)
    else:
        copy(source, target, overwrite)
        source.location.remove()


def check_target(source: Entry, target: Location, overwrite: bool) -> None:
    if source.location.holds(target):
        raise target.error(
            errno.EINVAL, f"this is {source.path} itself, or lies within it. Choose another place."
        )
    existing = target.find()
    if existing and (existing.is_folder or source.is_folder):
        raise target.error(errno.EEXIST, "it exists, and only a file can replace a file. Remove it first.")
    if existing and not overwrite:
        raise target.error(errno.EEXIST, "it exists. Replace it with --overwrite (overwrite=True in Python).")


def _folder_mode(source: Entry) -> int:
    """Its owner must be able to fill it. S3's folders have no permissions, and get the usual ones."""
    return 0o755 if source.mode == USUAL_MODE else source.mode & 0o755 | 0o700


def _copy_all(source: Entry, target: Location, overwrite: bool) -> None:
    if source.is_folder:
        target.mkdir(_folder_mode(source))
        for child in source.location.children():
            _copy_all(child, target / child.name, overwrite)
    else:
        with source.location.open() as reading, target.create(overwrite, source.mode) as writing:
            shutil.copyfileobj(reading, writing, COPY_BYTES)
