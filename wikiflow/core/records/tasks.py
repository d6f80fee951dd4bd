"""What a record step's map and reduce tasks do. Every runner calls this code, in a process per task."""

import importlib
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from functools import singledispatch
from itertools import chain
from typing import Any

from wikiflow.core.counters import BadLimit, report_bad
from wikiflow.core.records.batches import FilePiece, FramePairs, Pair, Pairs, TypedPairs, Unswallowed
from wikiflow.core.records.calling import Callee, Role, blaming
from wikiflow.core.records.collecting import Blocks, Collector, Combined, Emit, Reduction, Runs, shortened
from wikiflow.core.records.context import PARTITIONS, parameters_set, set_parameters
from wikiflow.core.records.helpers import identitymapper
from wikiflow.core.records.joins import JoinKey
from wikiflow.core.records.step import RecordStep

MAX_BUFFER_BYTES = 256 << 20
PARTITION = "mapreduce_task_partition"
ANY_NUMBER = BadLimit(share=1.0)


@singledispatch
def map_task(
    step: RecordStep,
    batches: Iterable[Any],
    emit: Emit,
    partitions: int = 1,
    memory: int = 128 << 20,
    adjoining: bool = True,
) -> None:
    """Calls `emit(partition, sorted rows)`, or in a map-only step `emit(0, a block for step.batch_of)`.

    `memory` is for its buffers. If the batches aren't `adjoining` in the input, each one's pairs are
    emitted before the next is taken; a mapper that takes a stream can't be run so.
    """
    with running(step, partitions) as step:
        # While one table is sorted, another may be half full, and the runner may hold a run.
        size = min(memory // 2, MAX_BUFFER_BYTES)
        collector: Collector = Runs(step, size, emit, partitions) if step.shuffles else Blocks(step, emit)
        if step.combiner is not None:
            collector = Combined(step, size, _code(step.combiner, "combiner"), collector)
        records = _Records(step, Unswallowed(batches))
        with blaming(f"The mapper of {step.title}", records.where):
            mapper = Callee(_code(step.mapper or identitymapper, "mapper", records.are_lines), "mapper")
            for pairs in [chain.from_iterable(records)] if mapper.takes_stream else records:
                collector.add(mapper.apply(pairs))
                if not adjoining:
                    collector.keep_order()
            records.check()
            collector.add(mapper.cleanup())
            mapper.close()
            collector.finish()


@singledispatch
def reduce_task(
    step: RecordStep, blocks: Iterable[bytes], emit: Emit, partition: int = 0, partitions: int = 1
) -> None:
    """`blocks` hold the partition's rows, merged. Calls `emit(0, a block for step.batch_of)`."""
    with running(step, partitions) as step:
        set_parameters({PARTITION: str(partition)})
        reduction = Reduction(step, _code(step.reducer, "reducer"), "reducer", Blocks(step, emit))
        merged = Unswallowed(blocks)
        reduction.reduce(merged)
        merged.check()
        reduction.finish()


@contextmanager
def running(step: RecordStep, partitions: int) -> Iterator[RecordStep]:
    with parameters_set({**step.params, PARTITIONS: str(partitions)}), redirect_stdout(sys.stderr):
        step = step.loaded()
        with blaming(f"The initializer of {step.title}"):
            (step.initializer or tuple)()
        yield step


def _code(code: Any, role: Role, are_lines: Callable[[], bool] = bool) -> Any:
    if not isinstance(code, str):
        return code
    from wikiflow.core.records.shell import Command

    return Command(code, role, bare_lines=are_lines())


class _Records:
    """Each batch's pairs, as the step's options would have the mapper see them."""

    def __init__(self, step: RecordStep, batches: Unswallowed) -> None:
        self._step, self._batches = step, batches
        self._batch: Pairs | None = None
        self._parse = _value_parser(step)
        self._first = next(batches, None)
        set_parameters(file_parameters(getattr(self._first, "path", "")))

    def are_lines(self) -> bool:
        return not isinstance(self._first, TypedPairs | FilePiece)

    def __iter__(self) -> Iterator[Iterable[Pair]]:
        batch, self._first = self._first, None
        while batch is not None:
            self._batch = batch if isinstance(batch, Pairs) else FramePairs(batch)
            yield self._pairs(self._batch)
            self.check()
            self._batch = batch = None
            batch = next(self._batches, None)

    def check(self) -> None:
        self._batches.check()
        if self._batch is not None:
            self._batch.check()

    def _pairs(self, batch: Pairs) -> Iterable[Pair]:
        batch.following = self._batches
        if isinstance(batch, FilePiece):
            batch.reader = self._step.reader
        set_parameters(file_parameters(batch.path))
        pairs: Iterable[Pair] = batch if self._parse is None else self._parsed(batch, self._parse)
        if (
            isinstance(self._step.mapper, str)
            and isinstance(batch, FramePairs)
            and (rows := batch.as_lines())
        ):
            pairs = ((None, row) for row in rows.splitlines())  # a command reads fields, not dicts
        if self._step.has("addpath"):
            pairs = (((batch.path, key), value) for key, value in pairs)
        return ((JoinKey(key), value) for key, value in pairs) if self._step.has("joinkeys") else pairs

    def _parsed(self, batch: Pairs, parse: Callable[[Any], Any]) -> Iterator[Pair]:
        for key, value in batch:
            try:
                parsed = parse(value)
            except (ValueError, TypeError) as error:
                examples = (f"{batch.locate(batch.taken - 1)}: {why}" for why in [error])
                report_bad(1, examples, ANY_NUMBER)
            else:
                yield key, parsed

    def where(self) -> str:
        if self._batch is None or (pair := self._batch.latest) is None:
            return ""
        place = self._batch.path
        with suppress(Exception):  # locating may read the file again
            place = self._batch.locate(self._batch.taken - 1)
        shown = shortened(pair if isinstance(self._batch, TypedPairs) else pair[-1])
        return f", on {place} ({shown})," if place else f", on {shown},"


def file_parameters(path: str) -> dict[str, str]:
    return {"map_input_file": path, "mapreduce_map_input_file": path}


def _value_parser(step: RecordStep) -> Callable[[Any], Any] | None:
    """Dumbo's `parser` and `record` options each name a class, as module.Class."""
    name = step.option("parser") or step.option("record")
    if not name:
        return None
    module, _, kind = name.rpartition(".")
    with blaming(f"The parser {name}"):
        instance = getattr(importlib.import_module(module), kind)()
    return instance.parse if step.option("parser") else lambda value: instance.set(*value)
