"""Where a step's batches go."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol


class Sink(Protocol):
    """It gets at least one batch, which may be empty."""

    def encode(self, batch: Any) -> Any:
        """The costly half of writing. It runs on many threads at once, in any order."""

    def write(self, encoded: Any) -> None:
        """Called with each result of `encode`, one at a time and in order."""


@dataclass(frozen=True)
class SinkOf:
    """A sink made of two functions."""

    encoder: Callable[[Any], Any]
    writer: Callable[[Any], object]

    def encode(self, batch: Any) -> Any:
        return self.encoder(batch)

    def write(self, encoded: Any) -> None:
        self.writer(encoded)
