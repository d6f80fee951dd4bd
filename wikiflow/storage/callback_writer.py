"""A file for libraries to write to, where there is only a function that takes bytes."""

import io
from collections.abc import Callable
from typing import Any


class CallbackWriter(io.RawIOBase):
    """It knows its position, which a pipe doesn't, and closing it closes only what `close` does."""

    def __init__(self, write: Callable[[bytes], object], close: Callable[[], object] = tuple) -> None:
        self._write, self._close, self._position = write, close, 0

    def write(self, data: Any) -> int:
        self._write(block := bytes(data))  # the caller may use its buffer again
        self._position += len(block)
        return len(block)

    def tell(self) -> int:
        return self._position

    def writable(self) -> bool:
        return True

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._close()
