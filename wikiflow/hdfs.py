"""Files on HDFS, with no JVM. Every function also takes local paths and s3:// URLs.

    from wikiflow import hdfs

    hdfs.put("access.log", "hdfs:///logs/")
    with hdfs.open("hdfs:///logs/access.log") as lines:
        first = next(lines)

`hdfs:///PATH` is on the file system that HADOOP_CONF_DIR names. A path with no scheme is local.
Failures are OSErrors of the usual classes, such as FileNotFoundError and PermissionError.
"""

import errno
import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import IO, Any

from wikiflow.storage.remote import Entry, Location, locate, transfer

__all__ = ["Entry", "cp", "exists", "get", "glob", "ls", "mkdir", "mv", "open", "put", "rm", "stat"]

type AnyPath = str | os.PathLike[str]
type Patterns = AnyPath | Sequence[AnyPath]


def open(
    path: AnyPath,
    mode: str = "r",
    encoding: str = "utf-8",
    errors: str | None = None,
    newline: str | None = None,
) -> Any:
    """Open a file to read (`r`), write (`w`) or create (`x`); add `b` for bytes.

    Write in a `with` block: the file appears when the block ends, and not at all if it raises.
    """
    kind = mode.replace("b", "", 1) if "b" in mode else mode.replace("t", "", 1)
    if kind not in ("r", "w", "x"):
        raise ValueError(f"invalid mode {mode!r}: expected r, w or x, perhaps with b or t")

    def dressed(stream: Any) -> IO[Any]:
        return stream if "b" in mode else io.TextIOWrapper(stream, encoding, errors, newline)

    if kind == "r":
        return dressed(locate(path).open())
    return _writing(locate(path).create(overwrite=kind == "w"), dressed)


@contextmanager
def _writing(creation: AbstractContextManager[Any], dressed: Callable[[Any], IO[Any]]) -> Iterator[IO[Any]]:
    with creation as stream, dressed(stream) as file:
        yield file


def stat(path: AnyPath) -> Entry:
    """Its `path`, `name`, `is_folder`, `size` and `modified_ns`."""
    return locate(path).stat()


def exists(path: AnyPath) -> bool:
    """Whether a path exists, or a pattern matches. Storage that can't be reached raises."""
    return bool(locate(path).glob())


def glob(pattern: AnyPath) -> list[str]:
    """The paths that match `*`, `?`, `[]` and `**`, in order."""
    return [entry.path for entry in locate(pattern).glob()]


def ls(path: Patterns, recursive: bool = False) -> list[Entry]:
    """What a folder holds, or the file itself; for a pattern, that of each match."""

    def within(entry: Entry) -> Iterator[Entry]:
        for child in entry.location.children():
            yield child
            if recursive and child.is_folder and not child.is_link:
                yield from within(child)

    return [entry for found in _matches(path) for entry in (within(found) if found.is_folder else [found])]


def mkdir(path: AnyPath) -> None:
    """Make a folder and any above it, unless it exists."""
    locate(path).mkdir()


def cp(source: Patterns, target: AnyPath, overwrite: bool = False) -> None:
    """Copy files, folders or patterns' matches. A target that is a folder, or ends in /, takes them in."""
    for entry, place in _destinations(source, target, overwrite):
        transfer.copy(entry, place, overwrite)


def mv(source: Patterns, target: AnyPath, overwrite: bool = False) -> None:
    """Move, with targets as in `cp`. Within one HDFS it is an atomic rename."""
    for entry, place in _destinations(source, target, overwrite):
        transfer.move(entry, place, overwrite)


def put(source: Patterns, target: AnyPath, overwrite: bool = False) -> None:
    """Upload: `cp`, under Hadoop's name for it."""
    cp(source, target, overwrite)


def get(source: Patterns, target: AnyPath = ".", overwrite: bool = False) -> None:
    """Download: `cp`, by default into the current folder."""
    cp(source, target, overwrite)


def rm(path: Patterns, recursive: bool = False) -> None:
    """Delete a file or a pattern's matches for good. A folder needs `recursive`."""
    matches = _matches(path)
    for entry in matches:
        if entry.is_folder and not recursive:
            raise entry.location.error(
                errno.EISDIR, "it is a folder. Remove it with -r (recursive=True in Python)."
            )
        if entry.name in ("", ".", ".."):
            raise entry.location.error(errno.EPERM, "a root, . and .. are never removed. Name what is in it.")
    for entry in matches:
        entry.location.remove()


def _matches(patterns: Patterns) -> list[Entry]:
    matches = []
    for location in map(locate, [patterns] if isinstance(patterns, str | os.PathLike) else patterns):
        if not (found := location.glob()):
            raise location.error(errno.ENOENT)
        matches += found
    return matches


def _destinations(source: Patterns, target: AnyPath, overwrite: bool) -> list[tuple[Entry, Location]]:
    """Where each match goes. All are checked before any is touched."""
    matches, place = _matches(source), locate(target)
    existing = place.find()
    into = existing.is_folder if existing else os.fspath(target).endswith("/")
    if len(matches) > 1 and not into:
        raise place.error(
            errno.ENOTDIR, f"{len(matches)} paths match, so this must be a folder. End it with /."
        )
    destinations: dict[Location, Entry] = {}
    for entry in matches:
        name = entry.location.absolute().name if entry.name in (".", "..") else entry.name
        destination = place / name if into else place
        transfer.check_target(entry, destination, overwrite)
        if (other := destinations.setdefault(destination, entry)) is not entry:
            raise destination.error(errno.EEXIST, f"both {other.path} and {entry.path} would go here.")
    return [(entry, destination) for destination, entry in destinations.items()]
