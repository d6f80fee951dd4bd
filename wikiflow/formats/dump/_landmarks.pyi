def landmarks(block: bytes | bytearray, /) -> tuple[int, int, int, int, int]:
    """The offsets of five start tags, outside comments and CDATA, each -1 if there is none.

    They are the last document, its first and last page, and that page's first and last revision.
    """
