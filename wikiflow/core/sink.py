"""Where a step's batches go."""

from typing import Any, Protocol


class Sink(Protocol):
    """It gets at least one batch, which may be empty."""

    def encode(self, batch: Any) -> Any:
        """The costly half of writing. It runs on many threads at once, in any order."""

    def write(self, encoded: Any) -> None:
        """Called with each result of `encode`, one at a time and in order."""
