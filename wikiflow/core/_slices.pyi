def slices(data: object, starts: object, ends: object, is_text: bool, /) -> tuple[object, object]:
    """Arrow capsules of a column: data[start:end] for contiguous int64 bounds; null where that is empty.

    With `is_text` the caller vouches that each slice is UTF-8.
    """
