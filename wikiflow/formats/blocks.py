"""Cutting a content into blocks of whole records."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from wikiflow.core.counters import check_cancelled
from wikiflow.core.errors import InputError
from wikiflow.formats.compression import Content

MAX_LINE_BYTES = 64 << 20


@dataclass(frozen=True)
class Block:
    data: bytearray
    offset: int  # of its first byte, in the content
    stored_bytes: int
    last: bool  # it ends with its range, so perhaps within a record


def after_last_line(data: bytearray) -> int:
    return data.rfind(b"\n") + 1


def read_blocks(
    content: Content,
    block_bytes: int,
    cut: Callable[[bytearray], int] = after_last_line,
    start: int = 0,
    end: int | None = None,
    max_record_bytes: int = MAX_LINE_BYTES,
) -> Iterator[Block]:
    """At least one block. `cut` gives the length of the whole records at the start of some data."""
    with content.open() as stream:
        if start:
            stream.seek(start)
        offset, rest = start, bytearray()
        while True:
            check_cancelled()
            wanted = max(block_bytes, len(rest))
            if end is not None:
                wanted = min(wanted, end - offset - len(rest))
            elif content.seekable:
                wanted = min(wanted, content.file.size - offset - len(rest) + 1)
            data = bytearray(len(rest) + wanted)
            data[: len(rest)] = rest
            got = stream.readinto(memoryview(data)[len(rest) :])  # type: ignore[attr-defined]
            del data[len(rest) + got :]
            if got < wanted or offset + len(data) == end:
                yield Block(data, offset, len(data), last=True)
                return
            whole = cut(data)
            rest = data[whole:]
            if len(rest) > max_record_bytes:
                raise InputError(
                    f"{content.name}, byte {offset + whole:,}: a record is longer than the limit of "
                    f"{max_record_bytes >> 20} MB. Is this the right file?"
                )
            if whole:
                del data[whole:]
                yield Block(data, offset, whole, last=False)
                offset += whole
