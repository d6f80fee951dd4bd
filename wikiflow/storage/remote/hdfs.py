"""Paths on HDFS, through hdfs-native. It needs no JVM, and reads Hadoop's own configuration files."""

import errno
import getpass
import io
import os
import posixpath
import queue
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, Self
from xml.etree import ElementTree

from wikiflow.core.errors import OutputBusyError, UsageError
from wikiflow.core.extras import require
from wikiflow.storage.callback_writer import CallbackWriter
from wikiflow.storage.remote.location import USUAL_MODE, Entry, Location, RangeReader, StorageError

CONNECT_SECONDS = 8.0
DEFAULT_PORT = 8020
BUFFER_BYTES = 1 << 20

_CODES = {
    "AccessControlException": errno.EACCES,
    "AlreadyBeingCreatedException": errno.EBUSY,
    "RecoveryInProgressException": errno.EBUSY,
    "FileAlreadyExistsException": errno.EEXIST,
    "ParentNotDirectoryException": errno.ENOTDIR,
    "QuotaExceededException": errno.EDQUOT,
}


def site_settings() -> dict[str, str]:
    """The settings in HADOOP_CONF_DIR, or else in HADOOP_HOME's etc/hadoop."""
    home = os.environ.get("HADOOP_HOME")
    folder = os.environ.get("HADOOP_CONF_DIR") or (home and os.path.join(home, "etc", "hadoop"))
    return _settings_in(folder) if folder else {}


@cache
def _settings_in(folder: str) -> dict[str, str]:
    settings = {}
    for path in (Path(folder, "core-site.xml"), Path(folder, "hdfs-site.xml")):
        try:
            for entry in ElementTree.parse(path).iter("property") if path.exists() else ():
                settings[entry.findtext("name", "").strip()] = entry.findtext("value", "").strip()
        except (ElementTree.ParseError, OSError) as error:
            raise UsageError(f"{path}: {error}. Mend it, or set HADOOP_CONF_DIR to another folder.") from None
    return settings


def _full_root(root: str) -> str:
    """`hdfs://` stands for the default file system. A host, unlike a name service, needs its port."""
    settings = site_settings()
    if root.endswith("://"):
        root = (settings.get("fs.defaultFS") or settings.get("fs.default.name", "")).rstrip("/")
        if not root.startswith(("hdfs://", "viewfs://")):
            raise UsageError(
                "No name node is known. Set HADOOP_CONF_DIR to the folder that has your cluster's "
                "core-site.xml, or write paths in full: hdfs://HOST:PORT/PATH."
            )
    scheme, _, host = root.partition("://")
    named = scheme == "viewfs" or re.search(r":\d+$", host) or f"dfs.ha.namenodes.{host}" in settings
    return root if named else f"{root}:{DEFAULT_PORT}"


def _within[T](seconds: float, call: Callable[[], T]) -> T:
    """The client retries a closed port for minutes, and waits on a silent one for ever."""
    outcome: queue.Queue[Any] = queue.Queue()

    def attempt() -> None:
        try:
            outcome.put(call())
        except Exception as error:
            outcome.put(error)

    threading.Thread(target=attempt, daemon=True).start()
    try:
        result = outcome.get(timeout=seconds)
    except queue.Empty:
        raise TimeoutError(f"no answer in {seconds:g} seconds") from None
    if isinstance(result, Exception):
        raise result
    return result  # type: ignore[no-any-return]


@cache
def _client(root: str) -> Any:
    library = require("hdfs_native", "hdfs")

    def connect() -> Any:
        client = library.Client(root)
        with suppress(FileNotFoundError):  # a ViewFS may mount nothing there
            client.get_file_info("/")
        return client

    try:
        return _within(float(os.environ.get("WIKIFLOW_HDFS_TIMEOUT") or CONNECT_SECONDS), connect)
    except (RuntimeError, OSError) as error:
        advice = "Check the address, HADOOP_CONF_DIR, and that HDFS is running."
        raise StorageError(f"Can't reach the name node at {root}: {_reason(error)}. {advice}") from None


def _reason(error: Exception) -> str:
    """The server's message without its Java stack."""
    quoted = re.match(r'\w+\("[\w.$]+", "(.*?)(?:\\n|"\)$)', str(error))
    return quoted[1].replace('\\"', '"') if quoted else str(error).partition("\n")[0]


def _close_once(writer: io.RawIOBase) -> None:
    """The client's writer never marks itself closed, so its finalizer would retry, and print a failure."""
    try:
        writer.close()
    finally:
        io.RawIOBase.close(writer)


class HdfsLocation(Location):
    @classmethod
    def home(cls) -> Self:
        """The user's folder on the default file system."""
        user = os.environ.get("HADOOP_USER_NAME") or getpass.getuser()
        prefix = site_settings().get("dfs.user.home.dir.prefix", "/user")
        return cls("hdfs://", posixpath.join(prefix, user)).absolute()

    def absolute(self) -> Self:
        return replace(self, root=_full_root(self.root))

    @contextmanager
    def _explaining(self) -> Iterator[Any]:
        client = _client(_full_root(self.root))
        try:
            yield client
        except (FileNotFoundError, FileExistsError) as error:
            raise self.error(errno.ENOENT if isinstance(error, FileNotFoundError) else errno.EEXIST) from None
        except (RuntimeError, OSError) as error:
            code = next((code for name, code in _CODES.items() if name in str(error)), errno.EIO)
            raise self.error(code, _reason(error)) from None

    def _entry(self, status: Any) -> Entry:
        modified_ns = status.modification_time * 1_000_000
        return Entry(self, status.isdir, status.length, modified_ns, status.permission & 0o777)

    def stat(self) -> Entry:
        with self._explaining() as client:
            return self._entry(client.get_file_info(self.path))

    def children(self) -> list[Entry]:
        with self._explaining() as client:
            statuses = sorted(client.list_status(self.path), key=lambda status: status.path)
        return [(self / posixpath.basename(status.path))._entry(status) for status in statuses]

    def open(self) -> BinaryIO:
        if self.stat().is_folder:
            raise self.error(errno.EISDIR)
        with self._explaining() as client:
            reader = client.read(self.path)

        def fetch(start: int, length: int) -> bytes:
            with self._explaining():
                return reader.read_range(start, length)  # type: ignore[no-any-return]

        return io.BufferedReader(RangeReader(len(reader), fetch), BUFFER_BYTES)

    def create(self, overwrite: bool = False, mode: int = USUAL_MODE) -> AbstractContextManager[BinaryIO]:
        return self._create_by_renaming(overwrite, mode, self._open_new)

    def _open_new(self, temporary: Self, mode: int) -> BinaryIO:
        options = require("hdfs_native", "hdfs").WriteOptions(permission=mode & 0o755 | 0o600)
        with self._explaining() as client:
            writer = client.create(temporary.path, options)

        def write(data: bytes) -> None:
            with self._explaining():
                writer.write(data)

        def close() -> None:
            with self._explaining():
                _close_once(writer)

        return io.BufferedWriter(CallbackWriter(write, close), BUFFER_BYTES)

    def mkdir(self, mode: int = 0o755) -> None:
        with self._explaining() as client:
            client.mkdirs(self.parent.path, 0o755, True)
            client.mkdirs(self.path, mode, True)

    def rename(self, target: Self, overwrite: bool = False) -> None:
        with target._explaining() as client:
            client.rename(self.path, target.path, overwrite)

    def remove(self) -> None:
        with self._explaining() as client:
            client.delete(self.path, True)

    @property
    def lock_file(self) -> Self:
        return self.parent / f".{self.name}.lock"

    @contextmanager
    def lock(self) -> Iterator[None]:
        """The lock is the lease of a file open for writing. It lapses a minute after its holder dies."""
        try:
            with self.lock_file._explaining() as client:
                try:
                    lease = client.create(self.lock_file.path)
                except FileExistsError:
                    lease = client.append(self.lock_file.path)
        except StorageError as error:
            if error.errno not in (errno.EBUSY, errno.EEXIST, errno.ENOENT):
                raise self.error(error.errno or errno.EIO, str(error).partition(": ")[2]) from None
            raise OutputBusyError(
                f"Another run is writing {self}. Wait for it to end, or for a minute if it was killed."
            ) from None
        try:
            yield
        finally:
            with suppress(OSError, RuntimeError):
                try:
                    self.lock_file.remove()
                finally:
                    _close_once(lease)
