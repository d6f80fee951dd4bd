"""Input files on HDFS and S3."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from wikiflow.core.errors import InputError
from wikiflow.storage.files import File, is_data
from wikiflow.storage.remote.location import Entry, Location
from wikiflow.storage.remote.urls import locate


@dataclass(frozen=True)
class RemoteFile(File):
    """`name` is the user's own, even where `identity` is a copy that was uploaded for a cluster."""

    name: str
    size: int
    modified_ns: int
    identity: Location

    @classmethod
    def of(cls, entry: Entry, name: str | None = None) -> RemoteFile:
        return cls(name or entry.path, entry.size, entry.modified_ns, entry.location.absolute())

    def open(self) -> BinaryIO:
        stream = self.identity.open()
        now = self.identity.stat()
        if (now.size, now.modified_ns) != (self.size, self.modified_ns):
            raise InputError(f"{self.name} changed during the run. Run it again.")
        if stream.seek(0, io.SEEK_END) != self.size:
            raise InputError(f"{self.name} is still being written. Run it again once that is done.")
        stream.seek(0)
        return stream


def remote_files(url: str) -> Iterator[File]:
    location = locate(url)
    matches = location.glob()
    _check_finished(matches)
    for entry in matches:
        if entry.location == location or is_data(entry.name):
            yield from map(RemoteFile.of, _data_files(entry))


def _data_files(entry: Entry) -> Iterator[Entry]:
    if not entry.is_folder:
        yield entry
        return
    children = entry.location.children()
    _check_finished(children)
    for child in children:
        if is_data(child.name):
            yield from _data_files(child)


def _check_finished(entries: list[Entry]) -> None:
    """Hadoop's jobs write straight into their output folder, and keep `_temporary` until they end."""
    for entry in entries:
        if entry.name == "_temporary":
            folder = entry.location.parent
            raise InputError(
                f"{folder} is the output of a job that has not finished. Wait for it, or rerun it."
            )
