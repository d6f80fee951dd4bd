"""The process that Streaming starts for a task: its streams, its heartbeat, its part and its failure."""

import linecache
import os
import pickle
import sys
import threading
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NoReturn

from wikiflow.core.budget import Budget
from wikiflow.core.counters import RECORDS_READ, BadLimit, Tally, current_tally
from wikiflow.core.errors import UsageError, WikiflowError, describe_failure
from wikiflow.core.sink import MeasuringSink, Sink
from wikiflow.runners.allocator import keep_freed_memory
from wikiflow.runners.hadoop import tasks
from wikiflow.runners.hadoop.reports import REPORTS, Counted, Report
from wikiflow.runners.hadoop.stages import OpenPart, Stage
from wikiflow.runners.hadoop.stored import FrameWriter
from wikiflow.storage.remote import locate

PLAN = "wikiflow-plan"
FAILURES_SETTING = "wikiflow.failures"
MOST_SECONDS_BETWEEN_HEARTBEATS = 3.0


@dataclass(frozen=True)
class Plan:
    """All that a stage's tasks are told."""

    stage: Stage
    open_part: OpenPart | None  # None stores the batches, for a later stage or the client
    memory: int
    max_bad: BadLimit | None
    counted: Counted  # by the stages before
    sources: Mapping[str, str]  # of code that travels by value, for tracebacks


def part_name(number: int) -> str:
    return f"part-{number:05}"


def main(role: str, shipped: str) -> NoReturn:
    """Hadoop hands each job property over as a variable, with _ for its dots."""
    os.environ.setdefault("HADOOP_USER_NAME", os.environ["mapreduce_job_user_name"])  # noqa: SIM112
    os.environ.setdefault("WIKIFLOW_HDFS_TIMEOUT", "120")  # the address is right, but the node may be busy
    status = 0
    try:
        with _own_streams() as (incoming, outgoing):
            _unpack(Path(shipped))
            _run(pickle.loads(Path(PLAN).read_bytes()), role, incoming, outgoing)
    except BaseException as error:
        status = 1
        _report_failure(error)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # a thread that user code left must not keep the task open


def _setting(name: str) -> str:
    return os.environ[name.replace(".", "_")]


@contextmanager
def _own_streams() -> Iterator[tuple[BinaryIO, BinaryIO]]:
    """Take the data off descriptors 0 and 1, so that nothing user code reads or prints can touch it."""
    with open(os.dup(0), "rb") as incoming, open(os.dup(1), "wb") as outgoing:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        yield incoming, outgoing


def _unpack(shipped: Path) -> None:
    for file in sorted(shipped.glob("files/*/*")):
        Path(file.name).unlink(missing_ok=True)
        Path(file.name).symlink_to(file)
    sys.path[1:1] = map(str, [*sorted(shipped.glob("libraries/*/*")), shipped / "modules", Path.cwd()])


def _run(plan: Plan, role: str, incoming: BinaryIO, outgoing: BinaryIO) -> None:
    for name, source in plan.sources.items():
        linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    stage, number = plan.stage, int(_setting("mapreduce.task.partition"))
    budget = Budget.of(plan.memory, workers=0, tmp_dir=Path.cwd())  # YARN clears this folder
    keep_freed_memory(plan.memory // 4)
    with Tally(plan.max_bad).active() as tally:
        plan.counted.add_to(tally)
        threading.Thread(target=_beat, args=[tally], daemon=True).start()
        before = Counted.of(tally)
        if role == "reduce":
            received = tasks.Received(incoming, len(stage.tasks))
            # All reducers know the mappers' counts, and the first passes them on.
            with _part(plan, number, Counted.of(tally) if number else before) as sink:
                tasks.run_reducer(stage, number, budget, received, sink)
        elif stage.partitions:
            tasks.run_mapper(stage, number, budget, outgoing)
        else:
            with _part(plan, number, before) as sink:
                tasks.run_map_only(stage, stage.tasks[number], budget, sink)
    while incoming.read(1 << 20):  # Streaming fails a task that leaves input unread
        pass


def _beat(tally: Tally) -> None:
    """Hadoop kills a task that is silent for too long."""
    timeout = int(os.environ.get("mapreduce_task_timeout") or 0) / 1000  # noqa: SIM112
    while True:
        status = tally.status or f"{tally.counters[RECORDS_READ]:,} records read"
        os.write(2, f"\nreporter:status:{' '.join(str(status).split())}\n".encode(errors="replace"))
        time.sleep(min(timeout / 5 or MOST_SECONDS_BETWEEN_HEARTBEATS, MOST_SECONDS_BETWEEN_HEARTBEATS))


@contextmanager
def _part(plan: Plan, number: int, before: Counted) -> Iterator[Sink]:
    """Written in the attempt's own folder, which Hadoop moves into place for just one attempt of a task."""
    folder, name = locate(_setting("mapreduce.task.output.dir")), part_name(number)
    frames = []
    with ExitStack() as writing:
        if plan.open_part:
            sink = MeasuringSink(writing.enter_context(plan.open_part(folder, name)))
        else:
            stored = FrameWriter(writing.enter_context((folder / name).create()))
            sink, frames = MeasuringSink(stored), stored.frames
        yield sink
    report = Report(Counted.of(current_tally(), before), sink.schema, sink.rows, frames)
    (folder / REPORTS / name).write_bytes(report.dump())


def _report_failure(error: BaseException) -> None:
    """Hadoop shows the client only an exit status, so leave the message where the client looks."""
    known = isinstance(error, WikiflowError | MemoryError)
    message = describe_failure(error) if known else "".join(traceback.format_exception(error)).rstrip()
    if "ModuleNotFoundError" in message:
        message += "\nA package is shipped if the program has an `import` of it. Add one."
    print(message, file=sys.stderr)
    failure = (UsageError if isinstance(error, UsageError) else WikiflowError)(message)
    with suppress(Exception):
        file = locate(_setting(FAILURES_SETTING)) / _setting("mapreduce.task.attempt.id")
        file.write_bytes(pickle.dumps(failure))
