# A kind for each column; a byte for each key column, set if it descends; how many of those are the group.
Layout = tuple[bytes, bytes, int]

def encode_rows(stream: object, layout: Layout, /) -> bytes:
    """The rows (rows.h) of an Arrow stream capsule whose key columns come first."""

def decode_rows(rows: bytes, layout: Layout, names: list[str], /) -> tuple[object, object]:
    """The columns of rows that `encode_rows` made, for core.arrow.to_frame."""
