"""A record step from start to end: its map tasks, its shuffle and its reduce tasks."""

import copy
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from wikiflow.core.budget import INTERPRETER_BYTES, MB, Budget
from wikiflow.core.counters import current_tally
from wikiflow.core.errors import UsageError
from wikiflow.core.progress import Progress
from wikiflow.core.records.calling import takes_stream
from wikiflow.core.records.step import RecordStep
from wikiflow.core.records.tasks import map_task, reduce_task
from wikiflow.core.shuffle import Shuffle
from wikiflow.core.source import Concatenation, Source
from wikiflow.core.spill import SpillFile
from wikiflow.runners.pipeline import Lane, run_lanes
from wikiflow.runners.records.links import folder_with
from wikiflow.runners.records.processes import Processes, ThisProcess
from wikiflow.runners.records.sharing import Dealer, Feed, InTurn, bundles_of, is_fair, stretches
from wikiflow.runners.records.worker import Task

WORKER_BYTES = 20 * MB  # Python without Polars
MIN_BUFFER_BYTES = 8 * MB
CHUNK_BYTES = MB


class _Target(Protocol):
    def add(self, turn: int, partition: int, block: bytes) -> None: ...

    def turn_over(self, turn: int) -> None: ...


class _Partitions:
    def __init__(self, shuffles: Sequence[Shuffle]) -> None:
        self._shuffles, self._numbers = shuffles, itertools.count()

    def add(self, turn: int, partition: int, block: bytes) -> None:
        self._shuffles[partition].add_run((turn, next(self._numbers)), block)

    def turn_over(self, turn: int) -> None:
        pass


def run_record_step(
    step: RecordStep,
    sources: Sequence[Source],
    write: Callable[[Any], None],
    budget: Budget,
    progress: Progress,
    finish_runs: Callable[[Shuffle, str], None],
) -> None:
    """Calls `write` with each batch of the result, in order, and at least once."""
    if step.java_classes:
        raise UsageError(f"{step.java_classes[0]} is a Java class, which runs only with --runner hadoop.")
    with step.writing_blocks(write) as write_block, ExitStack() as cleanup:
        result = InTurn(write_block, cleanup.enter_context(closing(SpillFile(budget.tmp_dir))))
        run = _StepRun(step, budget, progress, cleanup)
        if step.shuffles:
            shuffles = [cleanup.enter_context(closing(Shuffle(budget))) for _ in range(run.partitions)]
            run.map(sources, _Partitions(shuffles))
            for shuffle in shuffles:
                finish_runs(shuffle, step.name)
            run.reduce(shuffles, result)
        else:
            run.map(sources, result)
            current_tally().check_bad()


class _StepRun:
    def __init__(self, step: RecordStep, budget: Budget, progress: Progress, cleanup: ExitStack) -> None:
        self._step, self._budget, self._progress = replace(step, inputs=()), budget, progress
        self.partitions = step.reducers or 1
        self._folder = cleanup.enter_context(folder_with(list(map(Path, step.files)), budget.tmp_dir))
        self._executor = cleanup.enter_context(closing(Processes() if budget.workers else ThisProcess()))

    def _share(self, worker_bytes: int) -> tuple[int, int]:
        """How many tasks may run at once, and the bytes that each has for its buffers."""
        available = self._budget.memory - INTERPRETER_BYTES
        workers = max(min(self._budget.workers, available // (worker_bytes + MIN_BUFFER_BYTES)), 1)
        return workers, max(available // workers - worker_bytes, MIN_BUFFER_BYTES)

    def map(self, sources: Sequence[Source], target: _Target) -> None:
        step, source = self._step, Concatenation(sources)
        light = not any(each.needs_polars for each in sources)
        workers, memory = self._share(WORKER_BYTES if light else INTERPRETER_BYTES)
        parts, tasks = stretches(source, workers)
        whole_files = step.reader or (step.mapper and takes_stream(step.mapper, "mapper"))
        adjoining = bool(whole_files) or is_fair(parts, tasks)
        # Each dealt chunk is combined alone, so larger ones combine better.
        chunk_bytes = min(self._budget.chunk_bytes, CHUNK_BYTES if adjoining else 4 * CHUNK_BYTES)
        read = partial(bundles_of, chunk_bytes=chunk_bytes, progress=self._progress)
        if adjoining:
            feeds: list[Any] = [partial(Feed, read(part), turn) for turn, part in enumerate(parts)]
        else:
            feeds = [Dealer(read(sum(parts, [])), target.turn_over).feed] * tasks
        # A chunk is held as it arrives, whole and in lines.
        memory = max(memory - 6 * chunk_bytes, MIN_BUFFER_BYTES)
        work = partial(map_task, partitions=self.partitions, memory=memory, adjoining=adjoining)
        self._progress.begin(step.name or "mapping", source.size)
        self._run_all([(work, feed) for feed in feeds], target, workers)

    def reduce(self, shuffles: Sequence[Shuffle], target: _Target) -> None:
        def merged(shuffle: Shuffle) -> Iterator[bytes]:
            for rows in shuffle.merge(shuffle.everything(), min(self._budget.batch_bytes, CHUNK_BYTES)):
                self._progress.advance(len(rows))
                yield rows

        work = partial(reduce_task, partitions=self.partitions)
        tasks = [
            (partial(work, partition=turn), partial(Feed, merged(shuffle), turn))
            for turn, shuffle in enumerate(shuffles)
        ]
        self._progress.begin(self._step.name or "reducing", sum(each.everything().size for each in shuffles))
        self._run_all(tasks, target, self._share(WORKER_BYTES)[0])

    def _run_all(
        self, tasks: Sequence[tuple[Any, Callable[[], Feed | None]]], target: _Target, workers: int
    ) -> None:
        works = (partial(self._run_one, work, open_feed, target) for work, open_feed in tasks)
        run_lanes([Lane(works, lambda _: None)], min(workers, self._budget.workers, len(tasks)))

    def _run_one(self, work: Any, open_feed: Callable[[], Feed | None], target: _Target) -> list[None]:
        if feed := open_feed():
            step = self._step if self._budget.workers else _with_own_instances(self._step)
            libraries = [*map(os.path.abspath, step.libraries), *filter(None, [self._folder])]
            task = Task(step.title, partial(work, step), self._folder, libraries)
            self._executor.run(task, feed.inputs, lambda *emitted: target.add(feed.turn, *emitted))
            target.turn_over(feed.turn)
        return []


def _with_own_instances(step: RecordStep) -> RecordStep:
    """In one process too, no task should see the state that another left in an instance."""
    with suppress(Exception):  # one that holds a file or a lock is shared
        mapper, combiner, reducer = copy.deepcopy((step.mapper, step.combiner, step.reducer))
        step = replace(step, mapper=mapper, combiner=combiner, reducer=reducer)
    return step
