def sort_rows(rows: bytes, count: int, /) -> bytes:
    """These `count` rows (rows.h) in key order."""

def index_rows(rows: bytes, block_size: int, run: int, /) -> bytes:
    """A row for each block of sorted rows: its first key, and as value `run`, start and end (3 x uint64)."""

def split_rows(rows: bytes, /) -> list[tuple[bytes, bytes, bytes]]:
    """Each row's group, order and value bytes."""

def partition_rows(rows: bytes, count: int, /) -> list[bytes]:
    """The rows dealt out by a hash of their group bytes, in their order."""

class Merger:
    """Merges sorted stretches of a file, keeping the keys from `low` up to `high`; an empty bound is open.

    An extent is (start, last block's start, end): rows before its last block must be below `high`.
    """

    def __init__(
        self, descriptor: int, extents: list[tuple[int, int, int]], low: bytes, high: bytes, read_size: int, /
    ) -> None: ...
    def read(self, size: int, /) -> bytes:
        """The next rows: at most `size` bytes, yet at least one row. Empty at the end."""
