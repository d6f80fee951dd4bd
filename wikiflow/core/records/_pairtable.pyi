from collections.abc import Iterator
from typing import Any

def key_bytes(key: object, /) -> bytes:
    """Bytes that sort in the keys' natural order, and are equal where the keys are."""

class PairTable:
    """Gathers pairs by key. A row's value is typed bytes: the key, then one or more of its values.

    A `group_by` above 0 makes that many items of a tuple key the row's group, and the rest its order.
    With `summing`, each key's first value is the sum of its ints.
    """

    def __init__(self, limit: int, group_by: int, summing: bool, /) -> None: ...
    def fill(self, pairs: Iterator[Any], most: int, /) -> bool:
        """Add pairs. False if they ran out; True once `most` are added (0: no bound), or at the limit.

        The limit is on the bytes that holding, draining and sorting take.
        """

    def all_summed(self) -> bool:
        """Whether each key has its sum and no other value."""

    def drain(self) -> tuple[bytes, int]:
        """Empty the table into unsorted rows, and their number. A key's values keep their order."""
