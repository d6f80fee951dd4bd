"""The Flow of a run on Hadoop: it runs each stage as a Streaming job, and keeps results on HDFS."""

import itertools
import linecache
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import polars as pl

from wikiflow.core.budget import MB, Budget
from wikiflow.core.counters import current_tally
from wikiflow.core.errors import UsageError, WikiflowError
from wikiflow.core.progress import Progress
from wikiflow.core.records.step import RecordStep
from wikiflow.core.sink import Sink
from wikiflow.core.source import Source, Split, gathered
from wikiflow.core.step import Batches, Node, Step, Stored, Verdict, inputs_of, shared_steps
from wikiflow.runners.hadoop import shipping, wire
from wikiflow.runners.hadoop.cluster import Cluster, container_settings, uri
from wikiflow.runners.hadoop.node import PLAN, Plan, part_name
from wikiflow.runners.hadoop.reports import REPORTS, Counted, Report
from wikiflow.runners.hadoop.stages import (
    AnyStep,
    MapTask,
    OpenPart,
    Stage,
    detached,
    last_stretch,
    only_maps,
)
from wikiflow.runners.hadoop.stored import Part, StoredParts
from wikiflow.runners.local import LocalRunner
from wikiflow.storage.remote import Location

TASK_MEMORY = 384 * MB
SPLITS_PER_REDUCER = 2
MOST_REDUCERS_UNASKED = 200
MAX_SPLITS_PER_TASK = 1000


class NeedsResults(WikiflowError):
    """A dry run has come to steps that depend on what earlier ones give."""


class HadoopRunner:
    spare_memory = 0  # mappers on different nodes share nothing
    tmp_dir: Path | None = None

    def __init__(self, cluster: Cluster, budget: Budget, task_memory: int | None, progress: Progress) -> None:
        self.cluster, self._options = cluster, cluster.options
        self._budget, self._task_memory, self._progress = budget, task_memory or TASK_MEMORY, progress
        self._done: dict[Node, Source] = {}
        self._jobs = itertools.count()

    def close(self) -> None:
        self.cluster.close()

    def run(self, node: Node, sink: Sink) -> None:
        """Run the job, and bring its result here."""
        result = self.result(node)
        with closing(LocalRunner(self._budget, self._progress)) as local:
            local.run(result, sink)

    def write_parts(self, node: Node, folder: Location, open_part: OpenPart) -> tuple[int, Any]:
        """Run the job into a new folder on HDFS, and return its rows' number and columns."""
        reports = self.run_stage(self.stage(node), folder, open_part)
        return sum(report.rows for report in reports), _schema(reports)

    def store(self, node: Node) -> Stored:
        stored = self._done.get(node, node)
        if not isinstance(stored, Stored):
            stored = self._done[node] = self.store_stage(self.stage(node))
        return stored

    def result(self, node: Node) -> Source:
        """What a later step reads."""
        left = self.lowered(node)
        return left if left is not node and isinstance(left, Source) else self.store(node)

    def lowered(self, node: Node) -> Node:
        """What is left of a step for Python tasks to do."""
        return node

    def batches(self, stored: Stored) -> Batches:
        if self._options.dry_run:
            raise NeedsResults
        with closing(LocalRunner(self._budget)) as local:
            return local.batches(stored)

    def collect(self, node: Node) -> pl.DataFrame:
        return pl.concat(self.batches(self.store(node)))

    def checked(self, node: Node, census: Callable[[Node], Step], verdict: Verdict) -> Node:
        verdict(self.collect(census(stored := self.store(node))))
        return stored

    def new_folder(self) -> Location:
        return self.cluster.workspace.folder / f"result-{next(self._jobs)}"

    def store_stage(self, stage: Stage) -> Stored:
        reports = self.run_stage(stage, folder := self.new_folder(), None)
        if self._options.dry_run:
            return _NotRun(stage.size)
        parts = [Part(folder / part_name(number), report.frames) for number, report in enumerate(reports)]
        return StoredParts(parts, sum(report.rows for report in reports), _schema(reports))

    def stage(self, last: Node) -> Stage:
        """The stage that ends in this node. All that it reads is run first."""
        for shared in shared_steps(last, done=self._done):
            self.result(shared)
        stretch = last_stretch(last, self._done, self.partitions)
        if not stretch:
            return Stage(list(self._map_tasks(last, [])))
        first, *later = stretch
        if isinstance(pivot := self.lowered(first), Source):
            self._done[first] = pivot
            return self.stage(last)
        tail = [detached(step) for step in later if isinstance(step, Step)]
        partitions = self.partitions(pivot) if all(map(only_maps, tail)) else 1
        return Stage(self.tasks_before(pivot), replace(pivot, inputs=()), partitions, tail)

    def tasks_before(self, pivot: AnyStep) -> list[MapTask]:
        return [task for earlier in inputs_of(pivot) for task in self._map_tasks(earlier, [])]

    def _map_tasks(self, node: Node, steps: Sequence[Step]) -> Iterator[MapTask]:
        node = self._done.get(node, node)
        if isinstance(node, Step) and only_maps(node):
            for earlier in inputs_of(node):
                yield from self._map_tasks(earlier, [detached(node), *steps])
            return
        source = node if isinstance(node, Source) else self.result(node)
        size = self._options.split_size
        # A file is cut into splits of about this size, so only what is well below it is gathered.
        for splits in gathered(source.splits(size), size // 2 + 1) or [[]]:
            for start in range(0, len(splits) or 1, MAX_SPLITS_PER_TASK):
                yield MapTask(splits[start : start + MAX_SPLITS_PER_TASK], steps)

    def partitions(self, step: AnyStep) -> int:
        asked = self._options.reducers
        if isinstance(step, RecordStep):  # one by default, as in Dumbo and in a local run
            return (step.reducers or asked or 1) if step.shuffles else 0
        if not step.group_by:
            return 1
        by_size = -(-self._input_size(step) // (SPLITS_PER_REDUCER * self._options.split_size))
        return asked or min(max(by_size, 1), MOST_REDUCERS_UNASKED)

    def _input_size(self, node: Node) -> int:
        node = self._done.get(node, node)
        return node.size if isinstance(node, Source) else sum(map(self._input_size, inputs_of(node)))

    def run_stage(self, stage: Stage, output: Location, open_part: OpenPart | None) -> list[Report]:
        """Returns the report of each task that wrote a part, once its counts are in the tally."""
        tally = current_tally()
        plan = Plan(stage, open_part, self._task_memory, tally.max_bad, Counted.of(tally), self._sources())
        self._submit(plan, output)
        if self._options.dry_run:
            return []
        names = map(part_name, range(stage.partitions or len(stage.tasks)))
        reports = [Report.load((output / REPORTS / name).read_bytes()) for name in names]
        (output / REPORTS).remove()
        for report in reports:
            report.counted.add_to(tally)
        tally.check_bad()
        return reports

    def _sources(self) -> dict[str, str]:
        program = self.cluster.program
        return {str(program): "".join(linecache.getlines(str(program)))} if program else {}

    def _submit(self, plan: Plan, output: Location) -> None:
        stage, workspace, number = plan.stage, self.cluster.workspace, next(self._jobs)
        shipped = workspace.put_pickle(f"plan-{number}", plan)
        # Hadoop starts a task for each line. The task finds its splits in the plan, and reads them itself.
        manifest = workspace.put(f"tasks-{number}", lambda stream: stream.write(b"task\n" * len(stage.tasks)))
        start = f"/bin/sh {shipping.CODE}/start.sh"
        arguments = [
            *("-input", str(manifest), "-inputformat", "org.apache.hadoop.mapred.lib.NLineInputFormat"),
            *("-outputformat", "org.apache.hadoop.mapred.lib.NullOutputFormat"),
            *("-mapper", f"{start} map", "-numReduceTasks", str(stage.partitions)),
            *(("-reducer", f"{start} reduce", "-partitioner", wire.PARTITIONER) if stage.partitions else ()),
        ]
        step = stage.pivot
        files, libraries = (step.files, step.libraries) if isinstance(step, RecordStep) else ((), ())
        self.cluster.run(
            stage.name,
            stage.size,
            arguments,
            output,
            defaults=container_settings(self._task_memory),
            required={"mapreduce.input.lineinputformat.linespermap": "1", **wire.SETTINGS},
            files=[uri(shipped, PLAN)],
            archives=self.cluster.python_archives(list(map(Path, files)), list(map(Path, libraries))),
        )


def _schema(reports: Sequence[Report]) -> Any:
    schemas = [report.schema for report in reports if report.schema is not None]
    for schema in schemas:
        if schema.names() != schemas[0].names():
            raise UsageError(
                f"A step's batches must have the same columns, but have {schemas[0]} and {schema}."
            )
    return next(iter(schemas), None)


class _NotRun(Stored):
    """A result in a dry run."""

    def __init__(self, size: int) -> None:
        self._size = size

    def __getattr__(self, name: str) -> NoReturn:
        raise NeedsResults if name in ("rows", "schema") else AttributeError(name)

    @property
    def size(self) -> int:
        return self._size

    def splits(self, split_bytes: int | None) -> Sequence[Split]:
        return []
