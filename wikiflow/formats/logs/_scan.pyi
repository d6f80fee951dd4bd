from wikiflow.core.arrow import Capsules

def scan(
    data: bytes | bytearray,
    fields: tuple[tuple[int, int, bytes], ...],
    json: bool,
    trusted: bytes,
    began: int,
    columns: tuple[str, ...],
    /,
) -> tuple[Capsules, Capsules, tuple[int, ...]]:
    """The requests' `columns`, the rejected lines, and the numbers of layout.Totals.

    A rejected line has its `line` and `offset` from 0, a `reason`, whether a newline `finished` it, and
    its `text`, of which a long one keeps both ends.
    """

def count_newlines(data: bytes | bytearray, /) -> int: ...
