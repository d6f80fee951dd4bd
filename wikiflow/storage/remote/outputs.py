"""Outputs on HDFS and S3 that appear whole or not at all."""

import hashlib
import secrets
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from wikiflow.core.errors import UsageError
from wikiflow.storage.files import RUN_RECORD_SUFFIX, File
from wikiflow.storage.publish import Output, Stamp
from wikiflow.storage.remote.inputs import RemoteFile
from wikiflow.storage.remote.location import USUAL_MODE, Location
from wikiflow.storage.remote.transfer import copy, files_within
from wikiflow.storage.remote.urls import locate


def remote_stamp(location: Location) -> Stamp | None:
    found = location.find()
    if not found:
        return None
    files = list(files_within(found))
    newest = max((file.location.written_ns(file) for file in files), default=0)
    return Stamp(sum(file.size for file in files), newest, found.is_folder)


def remote_record(output: Location) -> bytes | None:
    record = _record_beside(output)
    return record.read_bytes() if record.find() else None


def _record_beside(output: Location) -> Location:
    return output.parent / (output.name + RUN_RECORD_SUFFIX)


class _Abandoned(Exception):
    """Ends the writing of a file without making it appear."""


class RemoteOutput(Output):
    """Staged in a hidden folder beside the target, under the target's lock."""

    def __init__(self, name: str) -> None:
        self.target = locate(name)
        self.name = str(self.target)
        if not self.target.name:
            raise UsageError(f"{self.name} is a root. Name a file or folder within it.")
        self._prefix = f".wikiflow-{hashlib.sha256(self.target.name.encode()).hexdigest()[:16]}-"
        # A new name each time, since the cluster job of a client that was killed may still be writing.
        self.staging = self.target.parent / (self._prefix + secrets.token_hex(4))
        self.new = self.staging / "output"  # whoever fills it, `publish` moves it into place
        self._local_folder: Path | None = None
        self._upload: BinaryIO | None = None
        self._writing = ExitStack()
        with ExitStack() as claim:
            claim.enter_context(self.target.lock())
            if self.target.renames_at_once:
                self._clear_leftovers()
            self._claim = claim.pop_all()

    def _clear_leftovers(self) -> None:
        for entry in self.target.parent.children():
            if entry.name.startswith(self._prefix):
                self._clear(entry.location)

    def _clear(self, staging: Location) -> None:
        if (staging / "old").find() and not self.target.find():
            (staging / "old").rename(self.target)
        staging.remove()

    def open(self) -> BinaryIO:
        existing = self.target.find()
        if self.target.renames_at_once or (existing and existing.is_folder):
            mode = existing.mode & USUAL_MODE if existing else USUAL_MODE
            return self._writing.enter_context(self.new.create(mode=mode))
        # An upload is unseen until it is completed, so it needs no staging.
        self._upload = self._writing.enter_context(self.target.create(overwrite=bool(existing)))
        return self._upload

    def folder(self) -> Path:
        if not self._local_folder:
            private = self._claim.enter_context(tempfile.TemporaryDirectory(prefix="wikiflow-"))
            self._local_folder = Path(private, "output")  # the published copy gets its permissions
            self._local_folder.mkdir()
        return self._local_folder

    def existing(self) -> Stamp | None:
        return remote_stamp(self.target)

    def holds(self, file: File) -> bool:
        return isinstance(file, RemoteFile) and self.target.holds(file.identity)

    def read_record(self) -> bytes | None:
        return remote_record(self.target)

    def finish(self) -> Stamp | None:
        if self._upload:
            return Stamp(self._upload.tell(), self._upload.written_ns)  # type: ignore[attr-defined]
        self._writing.close()
        if self._local_folder:
            copy(locate(self._local_folder).stat(), self.new)
        return remote_stamp(self.new)

    def publish(self, record: bytes) -> None:
        if record:
            with _record_beside(self.target).create(overwrite=True) as stream:
                stream.write(record)
        if self._upload:
            return self._writing.close()
        existing = self.target.find()
        if existing and (existing.is_folder or self.new.stat().is_folder):
            self.target.rename(self.staging / "old")  # a rename can't replace a folder; `_clear` undoes this
        return self.new.rename(self.target, overwrite=bool(existing))

    def close(self) -> None:
        with self._claim, suppress(OSError):
            with suppress(_Abandoned, OSError), self._writing:
                raise _Abandoned
            self._clear(self.staging)
