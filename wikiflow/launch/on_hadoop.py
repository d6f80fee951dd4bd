"""A request's run on Hadoop: its runner, and its output as a folder of parts."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from wikiflow.core.counters import Tally
from wikiflow.core.progress import Progress
from wikiflow.core.records.step import RecordStep
from wikiflow.core.sink import Sink
from wikiflow.core.step import Node
from wikiflow.formats.inputs import Inputs
from wikiflow.formats.outputs import open_writer, output_format
from wikiflow.formats.records.writing import open_pair_folder, open_pair_writer
from wikiflow.launch.request import Request
from wikiflow.launch.settings import RunOptions
from wikiflow.runners.hadoop.cluster import Cluster
from wikiflow.runners.hadoop.java import JavaRunner, output_class
from wikiflow.runners.hadoop.options import HadoopOptions
from wikiflow.runners.hadoop.runner import NeedsResults
from wikiflow.storage.publish import Output
from wikiflow.storage.remote import Location, locate, transfer
from wikiflow.storage.remote.hdfs import HdfsLocation
from wikiflow.storage.remote.outputs import RemoteOutput


class HadoopRun(JavaRunner):
    def __init__(self, request: Request, inputs: Inputs, progress: Progress) -> None:
        settings = request.options(RunOptions)
        cluster = Cluster(request.options(HadoopOptions), request.job.name, request.job.file, progress)
        super().__init__(cluster, settings.budget(), settings.memory, progress, inputs)
        self._header = not settings.no_header

    def rehearse(self, build: Callable[[], Node]) -> str:
        """The commands of a dry run, as a shell would take them."""
        try:
            with Tally().active():
                last = build()
                if isinstance(last, RecordStep) and output_class(last):
                    self.write_through_java(last, self.new_folder())
                else:
                    self.result(last)
        except NeedsResults:
            self.cluster.commands.append("# The jobs after these depend on their results.")
        return "\n".join(self.cluster.commands)

    def write_folder(self, last: Node, output: Output) -> tuple[int, Any] | None:
        """If the tasks can write the output, run the job, and return its rows' number and schema."""
        on_hdfs = isinstance(output, RemoteOutput) and isinstance(output.target, HdfsLocation)
        folder = output.new if isinstance(output, RemoteOutput) and on_hdfs else self.new_folder()
        if isinstance(last, RecordStep) and output_class(last):
            local = None if on_hdfs else output.folder()
            rows = self.write_through_java(last, folder)
            for entry in folder.children() if local else ():
                transfer.copy(entry, locate(str(local)) / entry.name)
            return rows, None
        if not on_hdfs:
            return None
        step = replace(last, inputs=()) if isinstance(last, RecordStep) else None
        return self.write_parts(last, folder, _Parts(output.name, self._header, step))


@dataclass(frozen=True)
class _Parts:
    """Each part is a whole file in the output's format, with its own header."""

    name: str
    header: bool
    step: RecordStep | None

    def __post_init__(self) -> None:
        output_format(self.name)  # a format that can't be written is refused here, and not by each task

    def __call__(self, folder: Location, part: str) -> AbstractContextManager[Sink]:
        if self.step and self.step.has("getpath"):
            return self._several(self.step, folder, int(part.rpartition("-")[2]))
        suffix = "".join(extension or "" for extension in output_format(self.name))
        return self._one(folder / (part + suffix if self.name.lower().endswith(suffix) else part))

    @contextmanager
    def _one(self, file: Location) -> Iterator[Sink]:
        with file.create() as stream:
            if self.step:
                writer = open_pair_writer(stream, self.name, self.step, self.header, workers=0)
            else:
                writer = open_writer(stream, self.name, self.header, workers=0)
            with writer as sink:
                yield sink

    @contextmanager
    def _several(self, step: RecordStep, folder: Location, number: int) -> Iterator[Sink]:
        with tempfile.TemporaryDirectory(dir=".") as local:
            with open_pair_folder(Path(local), self.name, step, number) as sink:
                yield sink
            for entry in locate(local).children():
                transfer.copy(entry, folder / entry.name)
