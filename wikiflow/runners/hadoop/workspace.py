"""A run's folder on HDFS: what it uploads, and what its jobs leave for one another."""

import io
import itertools
import re
import secrets
import shutil
from collections.abc import Callable, Hashable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, BinaryIO

import cloudpickle

from wikiflow.core.errors import OutputBusyError, UsageError, WikiflowError
from wikiflow.core.progress import Progress
from wikiflow.runners.hadoop import shipping
from wikiflow.runners.hadoop.packages import imports_in
from wikiflow.storage.files import File
from wikiflow.storage.remote import Location, locate
from wikiflow.storage.remote.hdfs import HdfsLocation
from wikiflow.storage.remote.inputs import RemoteFile
from wikiflow.storage.remote.location import COPY_BYTES


class Workspace:
    """Only its user can read it. In a dry run it gives the same names, and touches nothing."""

    def __init__(self, base: str | None, progress: Progress, dry_run: bool) -> None:
        self._base = locate(base).absolute() if base else HdfsLocation.home() / ".wikiflow"
        if not isinstance(self._base, HdfsLocation):
            raise UsageError(f"--hdfs-dir {self._base}: expected a URL such as hdfs:///tmp/ann.")
        self.folder = self._base / "runs" / secrets.token_hex(6)
        self._progress, self._dry_run = progress, dry_run
        self._uploaded: dict[Hashable, RemoteFile] = {}
        self.imported: set[str] = set()  # the top-level modules that its pickles refer to
        self._copies = itertools.count()
        self._cleanup = ExitStack()
        if not dry_run:
            for folder in ("runs", "environments"):
                (self._base / folder).mkdir(0o700)
            self._clear_abandoned()
            self._cleanup.enter_context(self.folder.lock())
            self._cleanup.callback(self.folder.remove)

    def _clear_abandoned(self) -> None:
        for entry in self.folder.parent.children():
            if entry.is_folder:
                with suppress(OutputBusyError, OSError), entry.location.lock():
                    entry.location.remove()

    def close(self) -> None:
        with suppress(OSError):  # the next run clears what is left
            self._cleanup.close()

    def put(self, name: str, write: Callable[[BinaryIO], object]) -> Location:
        if not self._dry_run:
            with (self.folder / name).create() as stream:
                write(stream)
        return self.folder / name

    def cached(self, members: Mapping[str, Path], what: str) -> Location:
        """An archive, uploaded unless one with this content is there. Nodes keep it unpacked too."""
        packed = self._base / "environments" / f"{shipping.digest(members)}.tar"
        if not self._dry_run and not packed.find():
            self._progress.note(f"Uploading {what}, once, to {packed}")
            with suppress(FileExistsError), packed.create() as stream:  # another run may be quicker
                shipping.write_tar(members, stream)
        return packed

    def reachable(self, file: File) -> RemoteFile:
        """The file as nodes can read it. One on S3 is copied too, so that its credentials stay here."""
        if isinstance(file, RemoteFile) and isinstance(file.identity, HdfsLocation):
            return file
        if file.identity not in self._uploaded:
            self._uploaded[file.identity] = self.upload(file, Path(file.name).name)
        return self._uploaded[file.identity]

    def upload(self, file: File, name: str) -> RemoteFile:
        """The copy's name ends as `name` does, since Hadoop knows archives by their extensions."""

        def write(stream: BinaryIO) -> None:
            self._progress.begin(f"uploading {file.name}", file.size)
            with file.open() as source:
                while piece := source.read(COPY_BYTES):
                    stream.write(piece)
                    self._progress.advance(len(piece))

        copy = self.put(f"inputs/{next(self._copies)}-{re.sub('[^A-Za-z0-9.]', '-', name)[-60:]}", write)
        return (
            RemoteFile(file.name, file.size, 0, copy)
            if self._dry_run
            else RemoteFile.of(copy.stat(), file.name)
        )

    def put_pickle(self, name: str, value: object) -> Location:
        """Pickle a value for the nodes, uploading each input file that it refers to."""
        pickled = io.BytesIO()
        try:
            _Pickler(pickled, self).dump(value)
        except WikiflowError:
            raise
        except Exception as error:
            raise WikiflowError(
                f"The job can't be sent to the cluster: {error}. "
                "Open files, locks and connections must be made within the mapper or reducer that uses them."
            ) from None
        pickled.seek(0)
        return self.put(name, lambda stream: shutil.copyfileobj(pickled, stream))


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: BinaryIO, workspace: Workspace) -> None:
        super().__init__(stream)
        self._workspace = workspace

    def reducer_override(self, value: Any) -> Any:
        if File in type(value).__mro__:
            return RemoteFile, tuple(vars(self._workspace.reachable(value)).values())
        if isinstance(value, CodeType):
            names = list(imports_in(value))
        elif isinstance(value, ModuleType):
            names = [value.__name__]
        else:
            names = [value.__module__] if isinstance(value, type | FunctionType | BuiltinFunctionType) else []
        self._workspace.imported.update(name.partition(".")[0] for name in names if name)
        return super().reducer_override(value)
