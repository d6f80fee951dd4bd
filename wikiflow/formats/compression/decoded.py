"""What the decompressors share: a stream of their output, and the wording of their failures."""

import io
from collections.abc import Callable, Generator
from typing import Protocol

from wikiflow.core.errors import InputError

MAX_WINDOW_LOG = 31  # 2 GiB, as `zstd --long=31` writes
READ_BYTES = 1 << 17
PIECE_BYTES = 1 << 18  # of output at a time, so that it is still in the cache when it is copied

# Decompressed bytes, and how far into the file their source reaches.
Pieces = Generator[tuple[bytes, int]]


class Decompressor(Protocol):
    """The interface of the standard library's incremental decompressors."""

    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


class Decoded(io.RawIOBase):
    """Decompressed bytes. `stored_position` says how far into the file they have come."""

    stored_position = 0

    def readable(self) -> bool:
        return True


class PieceStream(Decoded):
    def __init__(self, pieces: Pieces) -> None:
        self._pieces, self._piece = pieces, memoryview(b"")

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        while not self._piece:
            if (following := next(self._pieces, None)) is None:
                return 0
            self._piece, self.stored_position = memoryview(following[0]), following[1]
        size = min(len(buffer), len(self._piece))
        buffer[:size], self._piece = self._piece[:size], self._piece[size:]
        return size

    def close(self) -> None:
        self._pieces.close()
        super().close()


def corrupt(name: str, position: int, kind: str, cause: object) -> InputError:
    return InputError(
        f"{name}, near byte {position:,}: the {kind} data is corrupt ({cause}). Download or copy it again."
    )


def truncated(name: str, position: int, kind: str) -> InputError:
    return InputError(
        f"{name}, byte {position:,}: the {kind} data is truncated. "
        "If it is still being written, wait; otherwise download or copy it again."
    )


def members(
    read: Callable[[int], bytes],
    name: str,
    kind: str,
    new: Callable[[], Decompressor],
    error: type[Exception],
    position: int = 0,
) -> Pieces:
    """Every member of a file. Only zeros may lie between them: a damaged header is not taken for the end."""
    decompressor, data = new(), b""
    while True:
        if not data and (decompressor.eof or decompressor.needs_input):
            data = read(READ_BYTES)
            position += len(data)
            if not data and decompressor.eof:
                return
            if not data:
                raise truncated(name, position, kind)
        if decompressor.eof:
            if not (data := data.lstrip(b"\0")):
                continue
            decompressor = new()
        try:
            piece = decompressor.decompress(data, PIECE_BYTES)
        except error as cause:
            if "memory" in str(cause).lower():  # as both liblzma and libzstd say of a window
                raise InputError(
                    f"{name}: its {kind} window is larger than the limit of 2 GB, or than the memory "
                    f"at hand ({cause}). Decompress it first, or compress it with a smaller window."
                ) from None
            raise corrupt(name, position, kind, cause) from None
        data = decompressor.unused_data if decompressor.eof else b""
        yield piece, position
