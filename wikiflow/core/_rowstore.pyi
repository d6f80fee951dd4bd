import numpy as np
import numpy.typing as npt

class RowStore:
    """Rows (rows.h), numbered from 0 as they are added. Many threads may `take` at once, while none adds."""

    def __len__(self) -> int: ...
    def add(self, rows: bytes, /) -> None: ...
    def take(self, numbers: npt.NDArray[np.uint32], most_bytes: int, /) -> tuple[bytes, int]:
        """The rows of these numbers, until they fill `most_bytes`; and how many those are."""
