"""Carrying out a request: claim the output, run the job, check the result, publish it."""

import time
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from wikiflow.analysis.sampling import uniform_sample
from wikiflow.core.counters import BAD_RECORDS, RECORDS_READ, ROWS_WRITTEN, Tally
from wikiflow.core.errors import UsageError, user_code
from wikiflow.core.printing import printing_to_stderr
from wikiflow.core.progress import Progress
from wikiflow.core.records.step import RecordStep
from wikiflow.core.sink import MeasuringSink, Sink
from wikiflow.core.step import Flow, Node, Step
from wikiflow.formats.inputs import Inputs
from wikiflow.formats.logs.lines import require_clients
from wikiflow.formats.outputs import open_writer
from wikiflow.formats.reader import ReadOptions
from wikiflow.formats.records.writing import open_pair_folder, open_pair_writer, writes_pair_text
from wikiflow.launch import checks, recording
from wikiflow.launch.meter import Meter
from wikiflow.launch.profiling import profiling
from wikiflow.launch.request import Request
from wikiflow.launch.settings import RunOptions
from wikiflow.launch.watching import Watcher
from wikiflow.runners.hadoop.options import HadoopOptions
from wikiflow.runners.local import LocalRunner
from wikiflow.storage.publish import Output, open_output
from wikiflow.storage.run_records import dump_record, last_record, record_of

if TYPE_CHECKING:
    from wikiflow.launch.on_hadoop import HadoopRun


@dataclass(frozen=True)
class Outcome:
    counters: dict[str, int]
    seconds: float
    skipped: bool = False  # the output was up to date, and the counters are its run's
    commands: str | None = None  # all that a dry run gives


def find_inputs(request: Request) -> Inputs:
    if not request.inputs:
        raise UsageError(
            f"{request.job.name} needs an INPUT: a file, folder or glob, or - for standard input."
        )
    return Inputs.find(request.inputs, request.options(ReadOptions))


def execute(request: Request, progress: Progress | None = None, keep: bool = True) -> Outcome:
    """Unless the output is one to `keep`, an empty result is as good as any other."""
    started = time.time()
    request = request.prepared()
    request.check_options()
    settings = request.options(RunOptions)
    if settings.if_changed and not request.output:
        raise UsageError("--if-changed needs an OUTPUT to compare with: give -o.")
    inputs = find_inputs(request)
    if request.options(HadoopOptions).dry_run:
        cluster = _on_hadoop(request, inputs, Progress())
        return Outcome({}, 0.0, commands=cluster.rehearse(lambda: _last_step(request, cluster, inputs)))
    with closing(open_output(request.output)) as output, Tally(settings.max_bad).active() as tally:
        existing = output.existing()
        stored = output.read_record()
        earlier, last = record_of(stored, existing), last_record(stored, existing)
        checks.check_not_an_input(output, inputs)
        watcher = Watcher(request, output, existing, ours=bool(last))
        fingerprint = recording.fingerprint(request, inputs, watcher.named()) if output.staged else None
        if settings.if_changed and earlier and recording.is_current(earlier, fingerprint, request.output):
            checks.check_counters(earlier["counters"], request)
            return Outcome(earlier["counters"], time.time() - started, skipped=True)
        checks.check_replaceable(output, existing, earlier, settings)

        tally.add({RECORDS_READ: 0, BAD_RECORDS: 0, ROWS_WRITTEN: 0})
        meter = Meter(started)
        progress = progress or Progress()
        with (
            printing_to_stderr() if request.job.file else nullcontext(),
            profiling(progress) if settings.profile else nullcontext(),
        ):
            rows, schema = _run(request, inputs, output, progress, watcher)
        tally.add({ROWS_WRITTEN: rows})
        types = schema and {name: str(dtype) for name, dtype in schema.items()}
        events = recording.take_events(request, tally)
        tally.check_bad()
        require_clients()
        checks.check_counters(tally.counters, request)
        if output.staged and keep:
            checks.check_complete(request, inputs, tally, events, last)
        stamp = output.finish()
        checks.check_untouched(output, existing)
        record = stamp and recording.describe(
            request, inputs, tally, meter, events, fingerprint, watcher.step_files, stamp, types
        )
        output.publish(dump_record(record, replaces=last) if record else b"")
    return Outcome(dict(tally.counters), time.time() - started)


def _run(
    request: Request, inputs: Inputs, output: Output, progress: Progress, watcher: Watcher
) -> tuple[int, Any]:
    """Write the job's rows, and return their number and schema: empty for pairs as text, None if unknown."""
    settings = request.options(RunOptions)
    cluster = _on_hadoop(request, inputs, progress) if request.options(HadoopOptions).chosen else None
    with closing(cluster or LocalRunner(settings.budget(), progress)) as runner:
        last = watcher.see(_last_step(request, watcher.watching(runner), inputs))
        if not (written := cluster.write_folder(last, output) if cluster else None):
            with _writer(last, output, settings) as writer:
                runner.run(last, sink := MeasuringSink(writer))
            written = sink.rows, sink.schema
    rows, schema = written
    is_pair_text = isinstance(last, RecordStep) and writes_pair_text(last, output.name)
    return rows, {} if is_pair_text else schema or None


def _on_hadoop(request: Request, inputs: Inputs, progress: Progress) -> HadoopRun:
    from wikiflow.launch.on_hadoop import HadoopRun  # a local run needn't load it

    return HadoopRun(request, inputs, progress)


def _last_step(request: Request, flow: Flow, inputs: Inputs) -> Node:
    with user_code(f"The job {request.job.name}"):
        last = request.job.build(flow, inputs, request.options(request.job.options))
    return _sampled_and_labelled(last, request.options(RunOptions))


def _sampled_and_labelled(last: Node, settings: RunOptions) -> Node:
    def label(batch: pl.DataFrame) -> pl.DataFrame:
        if "type" in batch.columns:
            raise UsageError("--label adds a column `type`, but the output has one already.")
        return batch.with_columns(type=pl.lit(settings.label))

    if settings.sample:
        last = uniform_sample(last, settings.sample, settings.seed)
    return last if settings.label is None else Step(last, mapper=label, name="label")


def _writer(last: Node, output: Output, settings: RunOptions) -> AbstractContextManager[Sink]:
    header, workers = not settings.no_header, settings.budget().workers
    if not isinstance(last, RecordStep):
        return open_writer(output.open(), output.name, header, workers)
    if last.has("getpath"):
        return open_pair_folder(output.folder(), output.name, last)
    return open_pair_writer(output.open(), output.name, last, header, workers)
