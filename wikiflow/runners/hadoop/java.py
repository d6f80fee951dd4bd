"""Steps that name Java classes. These run in Streaming jobs of their own, on Hadoop's per-record shuffle.

The step's Python parts run as ordinary stages before and after, and SequenceFiles of typed bytes lie between.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from wikiflow.core.budget import Budget
from wikiflow.core.counters import RECORDS_READ, count
from wikiflow.core.errors import UsageError
from wikiflow.core.progress import Progress
from wikiflow.core.records.batches import TypedPairs
from wikiflow.core.records.step import RecordStep, is_java_class
from wikiflow.core.sink import Sink
from wikiflow.core.source import Concatenation, Converted, Source
from wikiflow.core.step import Node, inputs_of
from wikiflow.formats.compression import Content
from wikiflow.formats.inputs import Inputs
from wikiflow.formats.sequencefile.reader import SequenceFile
from wikiflow.formats.sequencefile.writables import MAGIC, TYPED_BYTES
from wikiflow.formats.sequencefile.writer import sequence_writer
from wikiflow.runners.hadoop.cluster import Cluster
from wikiflow.runners.hadoop.runner import HadoopRunner
from wikiflow.runners.hadoop.stages import AnyStep, MapTask
from wikiflow.storage.remote import Location
from wikiflow.storage.remote.inputs import RemoteFile

_MAPRED = "org.apache.hadoop.mapred"
_IDENTITY_MAPPER, _IDENTITY_REDUCER = f"{_MAPRED}.lib.IdentityMapper", f"{_MAPRED}.lib.IdentityReducer"
_READ_PAIRS, _WRITE_PAIRS = f"{_MAPRED}.SequenceFileInputFormat", f"{_MAPRED}.SequenceFileOutputFormat"
_MAP_CLASSES = ("mapreduce.map.output.key.class", "mapreduce.map.output.value.class")
_JOB_CLASSES = ("mapreduce.job.output.key.class", "mapreduce.job.output.value.class")
_EXTENSIONS = {None: "", "gzip": ".gz", "bzip2": ".bz2"}  # Hadoop knows compression by these alone
# Hadoop takes commas and wildcards in a path for lists and patterns, and passes over hidden names.
_PLAIN_PATH = re.compile(r"(/[\w.=+-]+)*/[^\W_][\w.=+-]*")
_FOR_FIRST_MAPPER = ("addpath", "parser", "record", "inputformat")


def _java(code: object) -> str | None:
    return str(code) if is_java_class(code) else None


def output_class(step: RecordStep) -> str | None:
    return _java(step.option("outputformat"))


def _without(step: RecordStep, *options: str) -> RecordStep:
    return replace(step, opts=[option for option in step.opts if option[0] not in options])


@dataclass(frozen=True)
class _Feed:
    """What a Java job reads."""

    paths: Sequence[str]
    size: int
    input_format: str = _READ_PAIRS
    from_user: bool = False


@dataclass(frozen=True)
class _JavaJob:
    feed: _Feed
    mapper: str | None = None
    partitioner: str | None = None
    reducer: str | None = None
    reducers: int = 0


class JavaRunner(HadoopRunner):
    def __init__(
        self, cluster: Cluster, budget: Budget, task_memory: int | None, progress: Progress, inputs: Inputs
    ) -> None:
        super().__init__(cluster, budget, task_memory, progress)
        self._inputs = inputs
        self._lowered: dict[RecordStep, Node] = {}
        self._dealt: dict[Node, list[Source]] = {}  # the steps whose input a Java partitioner has dealt

    def lowered(self, node: Node) -> Node:
        """Runs a step's Java parts, and returns what is left of it."""
        if not isinstance(node, RecordStep) or not node.java_classes:
            return node
        if node not in self._lowered:
            rest = self._up_to_last_java_job(node)
            if isinstance(rest, _JavaJob):
                pairs = Concatenation(self._pairs(rest, node))
                self._lowered[node] = Converted(pairs, partial(_batch, _bare(node)))
            else:
                self._lowered[node] = rest
        return self._lowered[node]

    def tasks_before(self, pivot: AnyStep) -> list[MapTask]:
        if pivot not in self._dealt:
            return super().tasks_before(pivot)
        return [MapTask(part.splits(None), [], number) for number, part in enumerate(self._dealt[pivot])]

    def write_through_java(self, step: RecordStep, folder: Location) -> int:
        """Run a last step that has a Java output format, and return the number of its pairs."""
        rest = self._up_to_last_java_job(step)
        job = rest if isinstance(rest, _JavaJob) else _JavaJob(self._feed_of(rest))
        counters = self._run_java(job, step, folder, str(output_class(step)))
        return counters.get("Reduce output records" if job.reducers else "Map output records", 0)

    def _up_to_last_java_job(self, step: RecordStep) -> _JavaJob | RecordStep:
        """The Java job that would end the step, or else the Python step that does."""
        _check(step)
        mapper, partitioner, reducer = map(_java, (step.mapper, step.partitioner, step.reducer))
        reducers, feed = self.partitions(step), self._users_feed(step)
        python = (
            _without(step, "inputformat", "outputformat")
            if output_class(step)
            else _without(step, "inputformat")
        )
        shuffled_by_java = bool(reducers and (partitioner or reducer))
        if mapper:
            feed = feed or self._feed_of(RecordStep(step.inputs))
        else:
            if feed:  # `cat` on typed bytes turns any Writable into them
                python = replace(python, inputs=self._pairs(_JavaJob(feed, "cat"), step))
            python = replace(python, partitioner=None if partitioner else step.partitioner)
            if not shuffled_by_java:
                return replace(python, reducer=None if reducer else step.reducer)
            feed = self._feed_of(replace(python, reducer=None, partitioner=None, columns=None))
        if not reducers or reducer:
            return _JavaJob(feed, mapper, partitioner, reducer, reducers)
        job = _JavaJob(feed, mapper, partitioner, None, reducers if partitioner else 0)
        parts = self._pairs(job, step)
        rest = _without(replace(python, inputs=parts, mapper=None, reducers=reducers), *_FOR_FIRST_MAPPER)
        rest = replace(
            rest,
            combiner=step.combiner if mapper else None,
            partitioner=None if partitioner else step.partitioner,
        )
        if partitioner:
            self._dealt[rest] = parts
        return rest

    def _users_feed(self, step: RecordStep) -> _Feed | None:
        """The job's own input, if Java reads it."""
        named = _java(step.option("inputformat"))
        earlier = [node for node in inputs_of(step) if not isinstance(node, Source)]
        if not named and (earlier or not _java(step.mapper)):
            return None
        if earlier:
            raise UsageError(f"{step.title} has a Java input format, so it can't also read an earlier step.")
        contents = self._inputs.contents
        kinds = {content.head(len(MAGIC)) == MAGIC for content in contents}
        if not named and len(kinds) > 1:
            raise UsageError("A Java mapper reads text or SequenceFiles, but these inputs have both.")
        input_format = named or (_READ_PAIRS if True in kinds else f"{_MAPRED}.TextInputFormat")
        return _Feed(list(map(self._path_of, contents)), sum(c.size for c in contents), input_format, True)

    def _path_of(self, content: Content) -> str:
        if content.compression not in _EXTENSIONS:
            raise UsageError(f"{content.name} is {content.compression}, but Java reads only gzip and bzip2.")
        extension = _EXTENSIONS[content.compression]
        place = self.cluster.workspace.reachable(content.file).identity
        as_named = next((known for known in (".gz", ".bz2") if place.name.endswith(known)), "")
        if not _PLAIN_PATH.fullmatch(place.path) or as_named != extension:
            place = self.cluster.workspace.upload(content.file, f"input{extension}").identity
        return str(place)

    def _feed_of(self, step: RecordStep) -> _Feed:
        stage, folder = self.stage(step), self.new_folder()
        self.run_stage(stage, folder, _sequence_part)
        return _Feed([str(folder)], stage.size)

    def _pairs(self, job: _JavaJob, step: RecordStep) -> list[Source]:
        """Run a job, and return a source for each of its parts."""
        self._run_java(job, step, folder := self.new_folder(), _WRITE_PAIRS)
        if self.cluster.options.dry_run:
            return [Concatenation([])] * (job.reducers or 1)
        parts = (folder / "part-*").glob()
        files = [RemoteFile.of(part, step.result_path or step.title) for part in parts]
        return [
            SequenceFile(Content(file), allow_pickle=not job.feed.from_user, counts=False) for file in files
        ]

    def _run_java(
        self, job: _JavaJob, step: RecordStep, folder: Location, output_format: str
    ) -> Mapping[str, int]:
        given = dict(self.cluster.options.define)
        mapped = [given.get(name, TYPED_BYTES) if _java(job.mapper) else TYPED_BYTES for name in _MAP_CLASSES]
        reduced = [
            given.get(n, kind) if job.reducer else kind for n, kind in zip(_JOB_CLASSES, mapped, strict=True)
        ]
        arguments = [
            *(word for path in job.feed.paths for word in ("-input", path)),
            *("-inputformat", job.feed.input_format, "-outputformat", output_format),
            *("-mapper", job.mapper or _IDENTITY_MAPPER, "-numReduceTasks", str(job.reducers)),
            *(("-io", "typedbytes") if job.mapper == "cat" else ()),
            *(("-reducer", job.reducer or _IDENTITY_REDUCER) if job.reducers else ()),
            *(("-partitioner", job.partitioner) if job.reducers and job.partitioner else ()),
        ]
        required = dict(zip(_MAP_CLASSES + _JOB_CLASSES, mapped + reduced, strict=True))
        if output_format == _WRITE_PAIRS:
            required["mapreduce.output.fileoutputformat.compress"] = "false"
        defaults = {"mapreduce.input.fileinputformat.split.minsize": str(self.cluster.options.split_size)}
        name = f"{step.name or 'step'} (Java)"
        counters = self.cluster.run(
            name, job.feed.size, arguments, folder, defaults=defaults, required=required
        )
        if job.feed.from_user:
            count(RECORDS_READ, counters.get("Map input records", 0))
        return counters


def _check(step: RecordStep) -> None:
    if _java(step.combiner) or _java(step.reader) or _java(step.writer):
        raise UsageError("A Java class can be a mapper, reducer, partitioner, inputformat or outputformat.")
    java_shuffle = step.shuffles and (_java(step.reducer) or _java(step.partitioner))
    if (java_shuffle or _java(step.mapper)) and step.has("joinkeys"):
        raise UsageError(
            f"In {step.title}, Java can't tell primary keys from secondary ones. Join in Python."
        )
    python_keys = step.group_by or (step.partitioner and not _java(step.partitioner))
    if step.shuffles and _java(step.reducer) and (python_keys or (step.combiner and _java(step.mapper))):
        raise UsageError(
            f"{step.title} has a Java reducer, so Hadoop groups its keys. It can't have group_by, "
            "a Python partitioner, or a Python combiner after a Java mapper."
        )


def _bare(step: RecordStep) -> RecordStep:
    return RecordStep((), columns=step.columns, result_path=step.result_path)


def _batch(step: RecordStep, pairs: TypedPairs) -> Any:
    return step.batch_of(pairs.data) if step.columns else pairs


@contextmanager
def _sequence_part(folder: Location, part: str) -> Iterator[Sink]:
    with (folder / part).create() as stream, sequence_writer(stream) as sink:
        yield sink
