"""xz. A file of several blocks, as `xz -T0` writes, is decoded on several threads."""

import io
import lzma
import re
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO, NamedTuple

from wikiflow.formats.compression.decoded import MAX_WINDOW_LOG, Pieces, corrupt, members
from wikiflow.formats.compression.threads import decoded_ahead, share

_HEADER_BYTES = _FOOTER_BYTES = 12
_MAX_INDEX_BYTES = 1 << 20
_NUMBER = re.compile(rb"[\x80-\xff]{0,8}[\0-\x7f]")


class _Block(NamedTuple):
    """A record of the index."""

    unpadded_size: int
    content_size: int

    @property
    def stored_size(self) -> int:
        return self.unpadded_size + -self.unpadded_size % 4


def xz(stored: BinaryIO, name: str, size: int = 0) -> Pieces:
    """With its `size`, the file must be seekable."""
    with stored, share() as allowed:
        blocks = _listed_blocks(stored, size) if size and allowed.all_threads > 1 else []
        if len(blocks) > 1 and max(map(sum, blocks)) <= allowed.all_bytes // 2:
            yield from decoded_ahead(_each(stored, name, blocks), allowed)
            yield b"", size
        else:
            yield from _streams(stored.read, name, 0)


def _streams(read: Callable[[int], bytes], name: str, position: int) -> Pieces:
    def new() -> lzma.LZMADecompressor:
        return lzma.LZMADecompressor(lzma.FORMAT_XZ, memlimit=(1 << MAX_WINDOW_LOG) + (1 << 20))

    return members(read, name, "xz", new, lzma.LZMAError, position)


def _each(stored: BinaryIO, name: str, blocks: Sequence[_Block]) -> Iterator[tuple[Pieces, int]]:
    header, start = stored.read(_HEADER_BYTES), _HEADER_BYTES
    for block in blocks:
        yield _alone(header, stored.read(block.stored_size), block, name, start), sum(block)
        start += block.stored_size


def _alone(header: bytes, data: bytes, block: _Block, name: str, start: int) -> Pieces:
    """As a stream of its own, so that liblzma checks it against its record."""
    stream, left = io.BytesIO(header + data + _ending(header, [block])), block.content_size
    del data
    for piece, _ in _streams(stream.read, name, start - _HEADER_BYTES):
        if (left := left - len(piece)) < 0:
            raise corrupt(name, start, "xz", "a block is longer than the index says")
        yield piece, start


def _listed_blocks(stored: BinaryIO, size: int) -> list[_Block]:
    """None unless the file is one stream with a sound index. Reading from the start finds what is wrong."""
    header = stored.read(_HEADER_BYTES)
    stored.seek(max(size - _MAX_INDEX_BYTES, 0))
    tail = stored.read(_MAX_INDEX_BYTES)
    stored.seek(0)
    ending = tail[-(int.from_bytes(tail[-8:-4], "little") + 1) * 4 - _FOOTER_BYTES :]
    numbers = (
        sum((byte & 127) << 7 * place for place, byte in enumerate(number[0]))
        for number in _NUMBER.finditer(ending, 1)
    )
    blocks = [_Block(*pair) for _, *pair in zip(range(next(numbers, 0)), numbers, numbers, strict=False)]
    covered = _HEADER_BYTES + sum(block.stored_size for block in blocks) + len(ending)
    return blocks if covered == size and ending == _ending(header, blocks) else []


def _ending(header: bytes, blocks: Sequence[_Block]) -> bytes:
    """A stream's index and footer."""
    index = b"\0" + b"".join(map(_number, [len(blocks), *(size for block in blocks for size in block)]))
    index += bytes(-len(index) % 4)
    footer = struct.pack("<I", len(index) // 4) + header[6:8]
    return index + struct.pack("<II", zlib.crc32(index), zlib.crc32(footer)) + footer + b"YZ"


def _number(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _number(number >> 7)
