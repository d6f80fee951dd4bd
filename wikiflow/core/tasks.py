"""What a step's map and reduce tasks do. Every runner calls this code."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import polars as pl

from wikiflow.core.errors import UserCodeError, WikiflowError, user_code
from wikiflow.core.records.frames import as_frame
from wikiflow.core.rowcodec import RowCodec
from wikiflow.core.shuffle import Rows
from wikiflow.core.step import Batches, Key, Step


def _keys(columns: Sequence[str | Key]) -> list[Key]:
    listed = [columns] if isinstance(columns, str | Key) else columns
    return [Key(column) if isinstance(column, str) else column for column in listed]


class StepTasks:
    """The work of one step. Any thread may call it."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self.group_by, self.sort_by = _keys(step.group_by), _keys(step.sort_by)
        self.shuffles = bool(self.group_by or self.sort_by)
        self.schema: dict[str, pl.DataType] | None = None  # of the shuffled batches, once there is one
        self._codec: RowCodec | None = None
        self._lock = threading.Lock()

    def map(self, batch: Any) -> Batches:
        batch = as_frame(batch)
        for mapped in self._call("mapper", self.step.mapper, batch):
            yield from self._call("combiner", self.step.combiner, mapped)

    def encode(self, batch: pl.DataFrame) -> Rows:
        return Rows(self.use_schema(dict(batch.schema)).encode(batch), batch.height)

    def use_schema(self, schema: dict[str, pl.DataType]) -> RowCodec:
        with self._lock:
            if self._codec is None:
                self._codec, self.schema = RowCodec(schema, self.group_by, self.sort_by), schema
        if list(schema.items()) != list(self._codec.schema.items()):
            raise WikiflowError(
                f"The batches of {self._title} must have the same columns and types, "
                f"but one has {self.schema} and another {schema}."
            )
        return self._codec

    def decode(self, merged: Iterable[bytes]) -> Batches:
        """At least one batch, unless the mapper gave none at all."""
        if self._codec:
            rows = iter(merged)
            yield self._codec.decode(next(rows, b""))
            yield from map(self._codec.decode, rows)

    def reduce(self, batches: Batches) -> Batches:
        return self._call("reducer", self.step.reducer, batches) if self.step.reducer else batches

    @property
    def _title(self) -> str:
        return f"step {self.step.name!r}" if self.step.name else "a step"

    def _call(
        self, role: str, function: Callable[[Any], Any] | None, argument: Any
    ) -> Iterator[pl.DataFrame]:
        with user_code(f"The {role} of {self._title}"):
            result = function(argument) if function else argument
            del argument
            for batch in result if function and isinstance(result, Iterator | list | tuple) else [result]:
                if function and not isinstance(batch, pl.DataFrame):
                    found = type(batch).__name__
                    raise UserCodeError(
                        f"The {role} of {self._title} must give Polars data frames, not {found}."
                    )
                yield batch
