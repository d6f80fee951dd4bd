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


class MeasuringSink:
    """Passes batches on. `schema` is that of the first data frame with rows, or else of an empty one."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self.rows = 0
        self.schema: Any = None

    def encode(self, batch: Any) -> tuple[int, Any, Any]:
        return len(batch), None if self.rows else getattr(batch, "schema", None), self._sink.encode(batch)

    def write(self, encoded: tuple[int, Any, Any]) -> None:
        rows, schema, inner = encoded
        if not self.rows:
            self.schema = schema
        self.rows += rows
        self._sink.write(inner)
