"""Pydoop's API. It stands for both `pydoop.mapreduce.api` and `pydoop.mapreduce.pipes`."""

from typing import Any

import wikiflow
from wikiflow.core.records.pydoop import Component, Context, Factory, FileSplit, JobConf

__all__ = [
    "Combiner",
    "Context",
    "Factory",
    "FileSplit",
    "JobConf",
    "Mapper",
    "Partitioner",
    "RecordReader",
    "RecordWriter",
    "Reducer",
    "run_task",
]


class Mapper(Component):
    """Define `map(self, context)`."""


class Reducer(Component):
    """Define `reduce(self, context)`."""


class Combiner(Reducer):
    """Define `reduce(self, context)`."""


class Partitioner(Component):
    """Define `partition(self, key, num_reduces)`."""


class RecordReader(Component):
    """Define `next(self)`, which returns a pair or raises StopIteration. `context.file` is the input."""


class RecordWriter(Component):
    """Define `emit(self, key, value)`. `context.file` is the output."""


def run_task(factory: Factory, **encodings: Any) -> None:
    """Launch the job. Pydoop's options for encoding are accepted, and not needed: pairs keep their types."""
    wikiflow.main(factory.add_to)
