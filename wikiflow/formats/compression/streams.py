"""gzip and zstd: the formats that are read from start to end."""

from gzip import BadGzipFile
from typing import BinaryIO

from isal import isal_zlib

from wikiflow.formats.compression.decoded import (
    MAX_WINDOW_LOG,
    READ_BYTES,
    Decoded,
    Pieces,
    corrupt,
    members,
    truncated,
)


class Gzip(Decoded):
    def __init__(self, stored: BinaryIO, name: str) -> None:
        self._stored, self._name = stored, name
        # The reader under isal.igzip.open. Unlike that, it inflates straight into the caller's buffer.
        self._reader = isal_zlib._GzipReader(stored, READ_BYTES)

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        try:
            size = self._reader.readinto(buffer)
        except EOFError:
            raise truncated(self._name, self._stored.tell(), "gzip") from None
        except (isal_zlib.error, BadGzipFile) as cause:  # type: ignore[misc]
            raise corrupt(self._name, self._stored.tell(), "gzip", cause) from None
        self.stored_position = self._stored.tell()
        return size

    def close(self) -> None:
        self._stored.close()
        super().close()


def zstd(stored: BinaryIO, name: str) -> Pieces:
    from compression import zstd as library

    def new() -> library.ZstdDecompressor:
        return library.ZstdDecompressor(
            options={library.DecompressionParameter.window_log_max: MAX_WINDOW_LOG}
        )

    with stored:
        yield from members(stored.read, name, "zstd", new, library.ZstdError)
