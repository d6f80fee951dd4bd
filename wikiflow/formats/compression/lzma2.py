"""Cutting LZMA2 data where its dictionary is reset, as 7-Zip does when it compresses on several threads."""

from collections.abc import Iterator
from typing import BinaryIO

_STORED_WITH_RESET, _STORED, _LZMA, _LZMA_WITH_PROPERTIES, _LZMA_WITH_RESET = 1, 2, 0x80, 0xC0, 0xE0


def independent_blocks(stream: BinaryIO, most_bytes: int) -> Iterator[tuple[bytes, int]]:
    """Each block with the size of its content, up to one that is cut short or needs over `most_bytes`."""
    chunks: list[bytes] = []
    size = held = 0
    while held <= most_bytes and (first := stream.read(1)):
        control = first[0]
        if chunks and (control <= _STORED_WITH_RESET or control >= _LZMA_WITH_RESET):
            yield b"".join(chunks), size
            chunks, size, held = [], 0, 0
        if control >= _LZMA:
            header = stream.read(4 + (control >= _LZMA_WITH_PROPERTIES))
            content, packed = ((control & 31) << 16) + int.from_bytes(header[:2]), int.from_bytes(header[2:4])
        elif control in (_STORED_WITH_RESET, _STORED):
            content = packed = int.from_bytes(header := stream.read(2))
        else:
            return
        chunks.append(first + header + stream.read(packed + 1))
        size, held = size + content + 1, held + content + packed
