from collections.abc import Iterable, Iterator
from typing import Any

class Groups(Iterator[tuple[Any, Iterator[Any]]]):
    """Each group of a PairTable's sorted rows: its first key, and its values, which last until the next."""

    def __init__(self, blocks: Iterable[bytes], by_whole_key: bool, /) -> None: ...
    def __next__(self) -> tuple[Any, Iterator[Any]]: ...

def key_at(rows: bytes, offset: int, /) -> tuple[Any, int]:
    """The key of the row at `offset`, and that row's end."""

def joined_values(rows: bytes, /) -> bytes:
    """The value bytes of any rows, one after another."""
