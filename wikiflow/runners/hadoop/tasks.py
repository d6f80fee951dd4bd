"""One map or reduce task of a stage. The work itself is the core's, as in a local run."""

import itertools
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import reduce
from typing import Any, BinaryIO

from wikiflow.core._fastgroup import partition_rows
from wikiflow.core.budget import Budget
from wikiflow.core.counters import current_tally
from wikiflow.core.records import tasks as record_tasks
from wikiflow.core.records.step import RecordStep
from wikiflow.core.shuffle import RunBuffer, Shuffle
from wikiflow.core.sink import Sink
from wikiflow.core.source import InMemory
from wikiflow.core.step import Node, Step
from wikiflow.core.tasks import StepTasks
from wikiflow.runners.hadoop import wire
from wikiflow.runners.hadoop.reports import Counted, Report
from wikiflow.runners.hadoop.stages import MapTask, Stage
from wikiflow.runners.local import LocalRunner
from wikiflow.runners.outlet import Outlet

RECORD_CHUNK_BYTES = 1 << 20

Write = Callable[[Any], None]


def run_map_only(stage: Stage, task: MapTask, budget: Budget, sink: Sink) -> None:
    write = _through(stage.tail, sink)
    if isinstance(step := stage.pivot, RecordStep):
        with step.writing_blocks(write) as write_block:
            _map_records(step, task, budget, 1, lambda _, block: write_block(block))
    else:
        for batch in _batches(task, budget.chunk_bytes):
            write(batch)


def run_mapper(stage: Stage, number: int, budget: Budget, stream: BinaryIO) -> None:
    """Send the task's rows, and then all that it counted to every reducer."""
    before = Counted.of(current_tally())
    task, sender = stage.tasks[number], wire.Sender(stream, number, stage.partitions)
    schema = None
    if not isinstance(step := stage.pivot, RecordStep):
        assert step
        schema = _map_batches(StepTasks(step), task, budget, sender, stage.partitions)
    elif (dealt := task.partition) is None:
        _map_records(step, task, budget, stage.partitions, sender.send)
    else:
        _map_records(step, task, budget, 1, lambda _, rows: sender.send(dealt, rows))
    counted = Counted.of(current_tally(), before)
    for partition, sent in enumerate(list(sender.sent_bytes)):
        sender.send(partition, Report(counted, schema, sent_bytes=sent).dump(), wire.REPORT)


def _batches(task: MapTask, chunk_bytes: int) -> Iterator[Any]:
    batches = (chunk.parse() for split in task.splits for chunk in split.chunks(chunk_bytes))
    return _mapped(task.steps, batches)


def _mapped(steps: Sequence[Step], batches: Iterator[Any]) -> Iterator[Any]:
    for step in steps:
        batches = itertools.chain.from_iterable(map(StepTasks(step).map, batches))
    return batches


def _through(steps: Sequence[Step], sink: Sink) -> Write:
    def write(batch: Any) -> None:
        for mapped in _mapped(steps, iter([batch])):
            sink.write(sink.encode(mapped))

    return write


def _map_batches(
    tasks: StepTasks, task: MapTask, budget: Budget, sender: wire.Sender, partitions: int
) -> Any:
    def spill(_: int, run: bytes) -> None:
        for partition, rows in enumerate(partition_rows(run, partitions) if partitions > 1 else [run]):
            sender.send(partition, rows)

    buffer = RunBuffer(budget.run_bytes, spill)
    for batch in _mapped([tasks.step], _batches(task, budget.chunk_bytes)):
        if not tasks.shuffles:
            sender.send(0, pickle.dumps(batch))
        elif sort_and_spill := buffer.add(tasks.encode(batch)):
            sort_and_spill()
    buffer.take()()
    return tasks.schema


def _map_records(
    step: RecordStep, task: MapTask, budget: Budget, partitions: int, emit: Callable[[int, bytes], None]
) -> None:
    batches = _batches(task, min(budget.chunk_bytes, RECORD_CHUNK_BYTES))
    record_tasks.map_task(step, batches, emit, partitions, memory=budget.spare_bytes + budget.run_bytes)


class Received:
    """A reducer's input. Making it reads the mappers' reports, and adds what they counted to the tally."""

    def __init__(self, stream: BinaryIO, mappers: int) -> None:
        self._messages = wire.receive(stream)
        first = list(itertools.islice(self._messages, mappers))
        if [(message.kind, message.mapper) for message in first] != [
            (wire.REPORT, n) for n in range(mappers)
        ]:
            raise wire.damaged("incomplete")
        self.reports = [Report.load(message.data) for message in first]
        for report in self.reports:
            report.counted.add_to(current_tally())
        current_tally().check_bad()

    def data(self) -> Iterator[wire.Message]:
        missing = sum(report.sent_bytes for report in self.reports)
        for message in self._messages:
            missing -= len(message.data)
            yield message
        if missing:
            raise wire.damaged("incomplete")


def run_reducer(stage: Stage, partition: int, budget: Budget, received: Received, sink: Sink) -> None:
    step = stage.pivot
    assert step
    with closing(Shuffle(budget)) as shuffle, closing(_ReduceRunner(budget, shuffle)) as runner:
        if isinstance(step, RecordStep):
            runner.spool(received)
            merged = shuffle.merge(shuffle.everything(), RECORD_CHUNK_BYTES)
            with step.writing_blocks(_through(stage.tail, sink)) as write_block:
                return record_tasks.reduce_task(
                    step, merged, lambda _, block: write_block(block), partition, stage.partitions
                )
        first: Node = step
        if (tasks := StepTasks(step)).shuffles:
            runner.spool(received)
            runner.spooled = tasks
            for report in received.reports:
                if report.schema is not None:
                    tasks.use_schema(report.schema)
        else:
            arriving = InMemory(pickle.loads(message.data) for message in received.data())
            first = replace(step, inputs=arriving, mapper=None, combiner=None)
        return runner.run(
            reduce(lambda earlier, later: replace(later, inputs=earlier), stage.tail, first), sink
        )


class _ReduceRunner(LocalRunner):
    """A local run whose first step has been mapped elsewhere."""

    spooled: StepTasks | None = None

    def __init__(self, budget: Budget, shuffle: Shuffle) -> None:
        super().__init__(budget)
        self._runs = shuffle

    def spool(self, received: Received) -> None:
        for message in received.data():
            self._runs.add_run((message.mapper, message.number), message.data)
        self.finish_runs(self._runs, "")

    def drain(self, node: Node, outlet: Outlet) -> None:
        if self.spooled and node is self.spooled.step:
            self.run_works(self.reductions(self.spooled, self._runs, outlet), outlet)
        else:
            super().drain(node, outlet)
