"""Typed bytes. A record is one value or, if `paired`, two. Faults raise TypedBytesError."""

from collections.abc import Iterator
from typing import Any

MAX_NESTING: int
MAX_VALUE_BYTES: int

def dumps(value: object, /) -> bytes: ...
def dump_block(records: Iterator[Any], paired: bool, size: int, /) -> bytes:
    """The next records, until they fill `size` bytes. Empty once there are none."""

def whole_length(data: bytes | bytearray | memoryview, paired: bool, /) -> int:
    """The length of the whole records at the start of `data`."""

def count_pairs(data: bytes, /) -> int:
    """The number of whole pairs at the start of `data`."""

def value_ends(data: bytes, /) -> list[int]:
    """Where each of the whole values at the start of `data` ends."""

def load_block(
    data: bytes | bytearray | memoryview, offset: int, size: int, paired: bool, allow_pickle: bool, /
) -> tuple[list[Any], int]:
    """The records that start within `size` bytes from `offset`, and the offset after them."""
