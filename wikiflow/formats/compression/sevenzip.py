"""The members of a 7z archive, decompressed with the standard library."""

import bz2
import lzma
import re
import struct
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import PurePosixPath

from isal import igzip_lib, isal_zlib

from wikiflow.core.counters import check_cancelled
from wikiflow.core.errors import InputError
from wikiflow.formats.compression.decoded import PIECE_BYTES, Decompressor, Pieces, corrupt, truncated
from wikiflow.formats.compression.lzma2 import independent_blocks
from wikiflow.formats.compression.sevenzip_header import ENCODED_HEADER, START_BYTES, Entry, Folder, Header
from wikiflow.formats.compression.threads import decoded_ahead, share
from wikiflow.storage.files import File, is_data

MAX_HEADER_BYTES = 64 << 20
_READ_BYTES = 1 << 20
_AHEAD_PIECE_BYTES = 2 << 20  # such a block is held whole anyway, and each piece waits for the interpreter
_COPY, _LZMA, _LZMA2, _DEFLATE, _BZIP2, _AES = map(
    bytes.fromhex, ["00", "030101", "21", "040108", "040202", "06f10701"]
)

# What WikiTeam's tools pack beside a dump.
_BESIDE_A_DUMP = re.compile(
    r".*-(titles|images)\.txt|(index|Special.?Version)\.html|(siteinfo|config)\.json|config\.txt|errors\.log"
)


def list_members(file: File) -> list[tuple[str, Entry]]:
    """The members that hold data, as a folder of the same files would give them."""
    try:
        members = _read_header(file).members()
    except ValueError as cause:
        raise corrupt(file.name, file.size, "7z", f"its table of contents: {cause}") from None
    has_dump = any(name.endswith(".xml") for name, _ in members)

    def wanted(path: PurePosixPath) -> bool:
        return all(map(is_data, path.parts)) and not (has_dump and _BESIDE_A_DUMP.fullmatch(path.name))

    return members if len(members) == 1 else [item for item in members if wanted(PurePosixPath(item[0]))]


def _read_header(file: File) -> Header:
    with file.open() as stream:
        start = stream.read(START_BYTES)
        if len(start) < START_BYTES or not any(start[8:]):
            raise truncated(file.name, file.size, "7z")
        start_crc, offset, size, crc = struct.unpack("<8xIQQI", start)
        if isal_zlib.crc32(start[12:]) != start_crc:
            raise corrupt(file.name, 8, "7z", "its header fails its checksum")
        if START_BYTES + offset + size > file.size:
            raise truncated(file.name, file.size, "7z")
        _check_header_size(size)
        stream.seek(START_BYTES + offset)
        data = stream.read(size)
    if isal_zlib.crc32(data) != crc:
        raise ValueError("it fails its checksum")
    header = Header(data or b"\1\0")
    if header.kind == ENCODED_HEADER:
        (entry,) = header.entries()
        _check_header_size(entry.size)
        header = Header(b"".join(piece for piece, _ in member(file, entry, file.name)))
    return header


def _check_header_size(size: int) -> None:
    if size > MAX_HEADER_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_HEADER_BYTES >> 20} MB")


def stored_range(entry: Entry) -> range:
    """A member's share of the archive's bytes, for progress."""
    if not (folder := entry.folder) or not folder.size:
        return range(0)
    start, end = (at * folder.stored_size // folder.size for at in (entry.offset, entry.offset + entry.size))
    return range(start, end)


def member(file: File, entry: Entry, name: str, ahead: bool = False) -> Pieces:
    """With `ahead`, other threads may decode what is not asked for yet."""
    if not (folder := entry.folder):
        return
    in_blocks = ahead and entry.size == folder.size and [method for method, _ in folder.coders] == [_LZMA2]
    stored_size, done, crc = len(stored_range(entry)), 0, 0
    with closing(_by_blocks(file, folder) if in_blocks else _in_turn(file, folder, entry)) as pieces:
        for piece, position in pieces:
            done, crc = done + len(piece), isal_zlib.crc32(piece, crc)
            if done == entry.size and entry.crc not in (None, crc):
                raise corrupt(name, position, "7z", "it fails its checksum")
            yield piece, stored_size * done // entry.size


def _in_turn(file: File, folder: Folder, entry: Entry) -> Pieces:
    cursor, end = _cursor_at(file, folder, entry.offset), entry.offset + entry.size
    with suppress(GeneratorExit):
        yield from cursor.up_to(end)
    if end < folder.size:
        with _parking:
            _parked.append(cursor)


def _by_blocks(file: File, folder: Folder) -> Pieces:
    """From the first block that is too large or unsound, one cursor reads on."""
    offset, position = 0, folder.start

    def blocks(most_bytes: int) -> Iterator[tuple[Pieces, int]]:
        nonlocal offset, position
        with file.open() as stream:
            stream.seek(position)
            for packed, size in independent_blocks(stream, most_bytes):
                if offset + size > folder.size:
                    return
                yield _Cursor(file, folder, offset, position, packed).up_to(offset + size), size + len(packed)
                offset, position = offset + size, position + len(packed)

    with share() as allowed:
        if allowed.threads > 1:
            yield from decoded_ahead(blocks(allowed.bytes // 2), allowed)
        yield from _Cursor(file, folder, offset, position).up_to(folder.size)


class _Cursor:
    """A place in a folder's decompressed bytes. It holds no open file."""

    def __init__(self, file: File, folder: Folder, offset: int, position: int, at_hand: bytes = b"") -> None:
        self.file, self.folder = file, folder
        self.offset, self.position = offset, position
        self._at_hand = at_hand  # stored bytes from the position on
        self._piece_bytes = _AHEAD_PIECE_BYTES if at_hand else PIECE_BYTES
        self._decompressor = _decompressor(file.name, folder)

    def up_to(self, offset: int) -> Pieces:
        while self.offset < offset:
            yield self.read(offset - self.offset), self.position

    def read(self, limit: int) -> bytes:
        decompressor, size = self._decompressor, min(limit, self._piece_bytes)
        if decompressor is None:
            piece = self._read_stored(size)
        else:
            try:
                data = self._read_stored(_READ_BYTES) if decompressor.needs_input else b""
                piece = decompressor.decompress(data, size)
            except (lzma.LZMAError, igzip_lib.IsalError, EOFError) as cause:  # type: ignore[misc]
                raise corrupt(self.file.name, self.position, "7z", cause) from None
            except OSError as cause:
                if cause.errno:
                    raise
                raise corrupt(self.file.name, self.position, "7z", cause) from None
        self.offset += len(piece)
        return piece

    def _read_stored(self, limit: int) -> bytes:
        left = min(self.folder.start + self.folder.stored_size, self.file.size) - self.position
        if left <= 0:
            raise corrupt(self.file.name, self.position, "7z", "a member ends early")
        data, self._at_hand = self._at_hand[:left], b""
        if not data:
            with self.file.open() as stream:
                stream.seek(self.position)
                data = stream.read(min(limit, left))
        self.position += len(data)
        return data


# A solid archive's next member starts where the last one ended. Without these, each would start from the top.
_parked: deque[_Cursor] = deque(maxlen=4)
_parking = threading.Lock()


def _cursor_at(file: File, folder: Folder, offset: int) -> _Cursor:
    with _parking:
        behind = [c for c in _parked if (c.file, c.folder) == (file, folder) and c.offset <= offset]
        if cursor := max(behind, key=lambda parked: parked.offset, default=None):
            _parked.remove(cursor)
    cursor = cursor or _Cursor(file, folder, 0, folder.start)
    while cursor.offset < offset:
        check_cancelled()
        cursor.read(offset - cursor.offset)
    return cursor


def _decompressor(name: str, folder: Folder) -> Decompressor | None:
    methods = [method for method, _ in folder.coders]
    if methods == [_COPY]:
        return None
    if methods == [_BZIP2]:
        return bz2.BZ2Decompressor()
    if methods == [_DEFLATE]:
        return igzip_lib.IgzipDecompressor()
    if methods in ([_LZMA], [_LZMA2]):
        try:
            return lzma.LZMADecompressor(
                lzma.FORMAT_RAW, filters=[_lzma_filter(*folder.coders[0], folder.size)]
            )
        except (lzma.LZMAError, struct.error) as cause:
            raise corrupt(name, folder.start, "7z", cause) from None
    problem = "is encrypted" if _AES in methods else "uses a method other than LZMA, LZMA2, bzip2 or deflate"
    raise InputError(f"{name}: this 7z archive {problem}. Unpack it first, or pipe it from `7z x -so`.")


def _lzma_filter(method: bytes, properties: bytes, size: int) -> dict[str, int]:
    if method == _LZMA2:
        (code,) = struct.unpack("B", properties)
        settings, window = {"id": lzma.FILTER_LZMA2}, (2 | code & 1) << code // 2 + 11
    else:
        code, window = struct.unpack("<BI", properties)
        settings = {"id": lzma.FILTER_LZMA1, "lc": code % 9, "lp": code // 9 % 5, "pb": code // 45}
    return settings | {"dict_size": max(min(window, size, 1 << 31), 4096)}
