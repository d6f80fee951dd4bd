"""Paths on S3, through fsspec. Credentials and endpoints come from where AWS's own tools find them."""

import errno
import io
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, BinaryIO, Self

from wikiflow.core.errors import WikiflowError
from wikiflow.core.extras import require
from wikiflow.storage.callback_writer import CallbackWriter
from wikiflow.storage.remote.location import USUAL_MODE, Entry, Location, RangeReader

BUFFER_BYTES = 4 << 20
PART_BYTES = 16 << 20  # S3 takes 10,000 parts, so a file may have 160 GB

_CODES: dict[type, int] = {FileNotFoundError: errno.ENOENT, FileExistsError: errno.EEXIST}
_WRITTEN = "wikiflow-written-ns"
_ADVICE = "Check the path, your AWS credentials and AWS_ENDPOINT_URL."


@cache
def _file_system() -> Any:
    limits = {"connect_timeout": 5, "retries": {"max_attempts": 2}}
    return require("s3fs", "s3").S3FileSystem(use_listings_cache=False, config_kwargs=limits)


class Upload(io.BufferedWriter):
    written_ns: int


class S3Location(Location):
    """S3 has keys, not folders: a folder exists while a key starts with its path."""

    renames_at_once = False

    @property
    def _key(self) -> str:
        return str(self).partition("://")[2].rstrip("/")

    @contextmanager
    def _explaining(self) -> Iterator[Any]:
        try:
            yield _file_system()
        except WikiflowError:
            raise
        except Exception as error:  # s3fs passes on those of botocore and aiohttp, which share no base
            if code := _CODES.get(type(error)):
                raise self.error(code) from None
            code = errno.EACCES if isinstance(error, PermissionError) else errno.EIO
            raise self.error(code, f"{str(error).rstrip('.')}. {_ADVICE}") from None

    def _entry(self, info: dict[str, Any]) -> Entry:
        # Listings give milliseconds where a look at one key gives seconds.
        seconds = int(info["LastModified"].timestamp()) if info.get("LastModified") else 0
        return Entry(self, info["type"] == "directory", info.get("size") or 0, seconds * 10**9)

    def stat(self) -> Entry:
        with self._explaining() as s3:
            return self._entry(s3.info(self._key))

    def children(self) -> list[Entry]:
        with self._explaining() as s3:
            listed = {
                info["name"][len(self._key) :].strip("/"): info for info in s3.ls(self._key, detail=True)
            }
        return [(self / name)._entry(info) for name, info in sorted(listed.items()) if name]

    def written_ns(self, entry: Entry) -> int:
        with self._explaining() as s3:
            noted = s3.metadata(self._key).get(_WRITTEN, "")
        return int(noted) if noted.isdigit() else entry.modified_ns

    def open(self) -> BinaryIO:
        if self.stat().is_folder:
            raise self.error(errno.EISDIR)
        with self._explaining() as s3:
            reader = s3.open(self._key, cache_type="none")  # it checks the ETag at each read

        def fetch(start: int, length: int) -> bytes:
            with self._explaining():
                reader.seek(start)
                return reader.read(length)  # type: ignore[no-any-return]

        return io.BufferedReader(RangeReader(reader.size, fetch), BUFFER_BYTES)

    @contextmanager
    def create(self, overwrite: bool = False, mode: int = USUAL_MODE) -> Iterator[BinaryIO]:
        if (existing := self.find()) and (existing.is_folder or not overwrite):
            raise self.error(errno.EISDIR if existing.is_folder else errno.EEXIST)
        with self._explaining() as s3:
            if not s3.exists(self._key.partition("/")[0]):
                raise self.error(errno.ENOENT, f"there is no such bucket. {_ADVICE}")
            how, now = "wb" if overwrite else "xb", time.time_ns()
            upload = s3.open(self._key, how, block_size=PART_BYTES, autocommit=False)
            # s3fs takes a small file's extra arguments from the first, and a large one's from the second.
            upload.kwargs = upload.s3_additional_kwargs = {"Metadata": {_WRITTEN: str(now)}}

        def write(data: bytes) -> None:
            with self._explaining():
                upload.write(data)

        try:
            with Upload(CallbackWriter(write), BUFFER_BYTES) as stream:
                stream.written_ns = now
                yield stream
            with self._explaining():
                upload.close()
                upload.commit()
        except BaseException:
            upload.closed = True  # or it would send the rest when it is collected
            with suppress(OSError), self._explaining():
                upload.discard()
            raise

    def mkdir(self, mode: int = 0o755) -> None:
        pass

    def rename(self, target: Self, overwrite: bool = False) -> None:
        """A copy and a delete of each key, so not atomic."""
        if not overwrite and target.find():
            raise target.error(errno.EEXIST)
        for key in self._keys():
            with self._explaining() as s3:
                s3.cp_file(key, target._key + key[len(self._key) :])
        self.remove()

    def remove(self) -> None:
        for key in self._keys():  # one by one, since s3fs's own `rm` would take a * in a key for a pattern
            with self._explaining() as s3:
                bucket, _, name = key.partition("/")
                s3.call_s3("delete_object", Bucket=bucket, Key=name)

    def _keys(self) -> list[str]:
        found = self.find()
        with self._explaining() as s3:
            return [] if not found else s3.find(self._key) if found.is_folder else [self._key]
