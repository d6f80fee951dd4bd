"""Runs a job's steps on this machine's cores."""

import contextvars
import itertools
import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from wikiflow.core.budget import MB, Budget
from wikiflow.core.counters import current_tally
from wikiflow.core.progress import Progress
from wikiflow.core.records.frames import as_frame
from wikiflow.core.records.settling import Settling
from wikiflow.core.records.step import RecordStep
from wikiflow.core.scratch import copying_into
from wikiflow.core.shuffle import KeyRange, Shuffle
from wikiflow.core.sink import Sink
from wikiflow.core.source import Source, Split, gathered
from wikiflow.core.spill import SpillFile
from wikiflow.core.step import Batches, Node, Step, Stored, Verdict, inputs_of, shared_steps
from wikiflow.core.tasks import StepTasks
from wikiflow.formats.compression.threads import decompressing_with
from wikiflow.runners.allocator import keep_freed_memory, release_memory_above
from wikiflow.runners.outlet import Outlet
from wikiflow.runners.pipeline import Lane, Work, run_lanes
from wikiflow.runners.stored import StoredBatches

MIN_LANE_BYTES = 2 * MB


class LocalRunner:
    """Steps without a shuffle are fused into their neighbours. A step's inputs run one after another."""

    def __init__(self, budget: Budget, progress: Progress | None = None) -> None:
        self.budget = budget
        self.progress = progress or Progress()
        keep_freed_memory(budget.memory // 2)
        self._stored: dict[Node, Stored] = {}
        self._checks: dict[Node, tuple[StepTasks, Verdict]] = {}
        self._cleanup = ExitStack()
        self._cleanup.enter_context(decompressing_with(budget.workers, budget.memory // 7))
        if budget.tmp_dir:
            self._cleanup.enter_context(copying_into(budget.tmp_dir))

    def close(self) -> None:
        self._cleanup.close()

    @property
    def spare_memory(self) -> int:
        return self.budget.spare_bytes

    @property
    def tmp_dir(self) -> Path | None:
        return self.budget.tmp_dir

    def run(self, node: Node, sink: Sink) -> None:
        self._store_shared(node)
        self.drain(node, Outlet.of(sink))

    def store(self, node: Node) -> Stored:
        if isinstance(node, Stored):
            return node
        if node not in self._stored:
            self._store_shared(node)
            stored = StoredBatches(self._cleanup.enter_context(closing(SpillFile(self.budget.tmp_dir))))
            self.drain(node, Outlet(stored.encode, stored.lane, many_lanes=True))
            self._stored[node] = stored
        return self._stored[node]

    def batches(self, stored: Stored) -> Batches:
        for split in stored.splits(None):
            for chunk in split.chunks(self.budget.chunk_bytes):
                yield as_frame(chunk.parse())

    def collect(self, node: Node) -> pl.DataFrame:
        return pl.concat(self.batches(self.store(Step(node) if _is_untyped(node) else node)))

    def checked(self, node: Node, census: Callable[[Node], Step], verdict: Verdict) -> Node:
        self._checks[passing := Step(node)] = StepTasks(census(node)), verdict
        return passing

    def _store_shared(self, node: Node) -> None:
        for shared in shared_steps(node, done=self._stored):
            self.store(shared)

    def drain(self, node: Node, outlet: Outlet) -> None:
        """Run a node, and all before it, into an outlet."""
        node = self._stored.get(node, node)
        if isinstance(node, Source):
            return self._read(node, outlet)
        if isinstance(node, RecordStep):
            return self._records(node, outlet)
        if node in self._checks:
            return self._check(node, outlet)
        tasks = StepTasks(node)
        if tasks.shuffles:
            return self._shuffle(tasks, outlet)
        if node.reducer:
            with closing(self._stream(replace(node, reducer=None))) as mapped:
                return self.run_works(_one_by_one(tasks.reduce(mapped), outlet), outlet)
        for earlier in inputs_of(node):
            self._drain_frames(earlier, outlet.after(tasks.map))
        return None

    def _drain_frames(self, node: Node, outlet: Outlet) -> None:
        """For a batch step, whose batches must all have the same types."""
        if not _is_untyped(node):
            return self.drain(node, outlet)
        with closing(Settling()) as settling:
            self.drain(node, Outlet(lambda batch: [batch], lambda works: Lane(works, settling.add)))
            return self.run_works(_one_by_one(settling.frames(), outlet), outlet)

    def _check(self, node: Step, outlet: Outlet) -> None:
        if not outlet.many_lanes:  # it is no shuffle or store, so it may write before the verdict
            return self.drain(self.store(node), outlet)
        census, verdict = self._checks[node]
        results: list[pl.DataFrame] = []
        into_results = Outlet(lambda batch: [batch], lambda works: Lane(works, results.append))
        with closing(Shuffle(replace(self.budget, run_bytes=self.budget.run_bytes // 8))) as shuffle:
            into_runs = self.shuffle_outlet(shuffle, lambda batch: map(census.encode, census.map(batch)))
            self.drain(inputs_of(node)[0], outlet.beside(into_runs))
            self.finish_runs(shuffle, census.step.name)
            self.run_works(self.reductions(census, shuffle, into_results), into_results)
        return verdict(pl.concat(results))

    def _records(self, step: RecordStep, outlet: Outlet) -> None:
        from wikiflow.runners.records.steps import run_record_step

        def write(batch: Any) -> None:
            for encoded in outlet.encode(batch):
                (lane.write(encoded) or tuple)()

        sources = [node if isinstance(node, Source) else self.store(node) for node in inputs_of(step)]
        lane = outlet.lane(iter(()))
        release_memory_above(0)  # the workers need what earlier steps have freed
        run_record_step(step, sources, write, self.budget, self.progress, self.finish_runs)
        (lane.finish() or tuple)()

    def run_works(self, works: Iterator[Work], outlet: Outlet) -> None:
        run_lanes([outlet.lane(self._within_memory(works))], self.budget.workers)

    def _within_memory(self, works: Iterator[Work]) -> Iterator[Work]:
        for work in works:
            release_memory_above(self.budget.crowded_bytes)
            yield work

    def _read(self, source: Source, outlet: Outlet) -> None:
        def works(splits: Sequence[Split]) -> Iterator[Work]:
            for split in splits:
                for chunk in split.chunks(self.budget.chunk_bytes):
                    self.progress.advance(chunk.stored_bytes)
                    yield partial(lambda parse: outlet.encode(parse()), chunk.parse)

        splits = source.splits(None)
        lane_bytes = max(source.size // (4 * self.budget.workers + 1), MIN_LANE_BYTES)
        stretches = gathered(splits, lane_bytes) if outlet.many_lanes else [splits]
        self.progress.begin("reading", source.size)
        lanes = [outlet.lane(self._within_memory(works(stretch))) for stretch in stretches]
        run_lanes(lanes, self.budget.workers)

    def _shuffle(self, tasks: StepTasks, outlet: Outlet) -> None:
        with closing(Shuffle(self.budget)) as shuffle:
            into_runs = self.shuffle_outlet(shuffle, lambda batch: map(tasks.encode, tasks.map(batch)))
            for earlier in inputs_of(tasks.step):
                self._drain_frames(earlier, into_runs)
            self.finish_runs(shuffle, tasks.step.name)
            self.run_works(self.reductions(tasks, shuffle, outlet), outlet)

    def shuffle_outlet(self, shuffle: Shuffle, to_rows: Callable[[Any], Iterable[Any]]) -> Outlet:
        ranks = itertools.count()

        def lane(works: Iterator[Work]) -> Lane:
            buffer = shuffle.buffer(next(ranks))
            return Lane(works, buffer.add, buffer.take)

        return Outlet(to_rows, lane, many_lanes=True)

    def finish_runs(self, shuffle: Shuffle, name: str) -> None:
        """Get ready to reduce, now that all the input is read."""
        current_tally().check_bad()
        while compactions := shuffle.compactions():
            works = (partial(lambda compact: [compact()], compact) for compact in compactions)
            run_lanes([Lane(works, lambda _: None)], self.budget.workers)
        self.progress.begin(name or "reducing", shuffle.everything().size)

    def reductions(self, tasks: StepTasks, shuffle: Shuffle, outlet: Outlet) -> Iterator[Work]:
        def merged(keys: KeyRange) -> Iterator[bytes]:
            for rows in shuffle.merge(keys):
                self.progress.advance(len(rows))
                yield rows

        if tasks.step.reducer and not tasks.group_by:
            ranges: Iterable[KeyRange] = [shuffle.everything()]
        else:
            ranges = shuffle.key_ranges(whole_groups=bool(tasks.step.reducer))
        for keys in ranges:
            reduced = tasks.reduce(tasks.decode(merged(keys)))
            if keys.size > 3 * shuffle.range_bytes:
                # One thread must reduce a huge group, but the others can encode what it gives.
                yield from _one_by_one(reduced, outlet)
            else:
                yield partial(outlet.encode_all, reduced)

    def _stream(self, node: Step) -> Generator[Any]:
        """A node's batches in order, made by other threads while the caller works."""
        handed: queue.Queue[Any] = queue.Queue(maxsize=1)
        abandoned = threading.Event()

        def hand_over(item: Any) -> None:
            while not abandoned.is_set():
                try:
                    return handed.put(item, timeout=0.05)
                except queue.Full:
                    continue
            raise GeneratorExit

        def produce() -> None:
            with suppress(GeneratorExit):
                try:
                    self.drain(node, Outlet(lambda batch: [batch], lambda works: Lane(works, hand_over)))
                    hand_over(None)
                except Exception as error:
                    hand_over(error)

        threading.Thread(target=contextvars.copy_context().run, args=[produce], daemon=True).start()
        try:
            while (item := handed.get()) is not None:
                if isinstance(item, Exception):
                    raise item
                yield item
        finally:
            abandoned.set()


def _is_untyped(node: Node) -> bool:
    if isinstance(node, RecordStep):
        return not node.declares_types
    return isinstance(node, StoredBatches) and not node.needs_polars


def _one_by_one(batches: Iterable[Any], outlet: Outlet) -> Iterator[Work]:
    return (partial(outlet.encode, batch) for batch in batches)
