from wikiflow.core.arrow import Capsules

def scan(
    opened: bytes, block: bytes | bytearray, closing: bytes, columns: tuple[str, ...], /
) -> tuple[Capsules, list[tuple[int, bytes]], int, int, list[tuple[int, str]]]:
    """Scan the documents that the three parts make together; rows.h lists the columns.

    Returns the columns; for each document the rows up to its end, and its <siteinfo>; the number of times
    with a fraction; the number of bad revisions; and the offsets in `block` and faults of the first few.
    Raises ValueError(problem, offset) for XML that is not well formed; the offset is -1 in `opened`.
    """
