"""Cutting a job's graph into stages. A stage is one Streaming job: map tasks, and perhaps reduce tasks."""

from collections.abc import Callable, Container, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

from wikiflow.core.records.step import RecordStep
from wikiflow.core.sink import Sink
from wikiflow.core.source import Source, Split
from wikiflow.core.step import Node, Step, inputs_of
from wikiflow.storage.remote import Location

type AnyStep = Step | RecordStep
# Opens the sink for one task's part, given a folder and a name such as part-00003.
type OpenPart = Callable[[Location, str], AbstractContextManager[Sink]]


@dataclass(frozen=True)
class MapTask:
    splits: Sequence[Split]
    steps: Sequence[Step]  # that only map
    partition: int | None = None  # where all its pairs go, if a Java partitioner has dealt them already


@dataclass(frozen=True)
class Stage:
    """Batches pass through a task's own steps, then `pivot`, and then `tail`. Steps here have no inputs."""

    tasks: Sequence[MapTask]
    pivot: AnyStep | None = None
    partitions: int = 0  # 0 for no reducers
    tail: Sequence[Step] = field(default_factory=list)

    @property
    def size(self) -> int:
        return sum(split.size for task in self.tasks for split in task.splits)

    @property
    def name(self) -> str:
        steps = [self.pivot, *self.tail] if self.pivot else self.tasks[0].steps
        return ", ".join(step.name for step in steps if step.name) or ("reduce" if self.partitions else "map")


def only_maps(step: AnyStep) -> bool:
    return isinstance(step, Step) and not (step.group_by or step.sort_by or step.reducer)


def sees_input_order(step: AnyStep) -> bool:
    return isinstance(step, Step) and bool(step.reducer) and not (step.group_by or step.sort_by)


def last_stretch(last: Node, done: Container[Node], partitions: Callable[[AnyStep], int]) -> list[AnyStep]:
    """The steps that one stage can run at the end of this graph, its pivot first; none if it only maps.

    A step with one reducer runs in the reducer of the step before it, if that has one too. So does a step
    that depends on its input's order, such as a sample: one reducer gives the order of a local run.
    """
    line: list[AnyStep] = []
    stretch: list[AnyStep] = []
    node = last
    while not isinstance(node, Source) and node not in done:
        line.insert(0, node)
        if not only_maps(node):
            if stretch and not _share_a_reducer(node, stretch[0], partitions):
                break
            stretch = list(line)
        if len(inputs_of(node)) != 1:
            break
        (node,) = inputs_of(node)
    return stretch


def _share_a_reducer(earlier: AnyStep, later: AnyStep, partitions: Callable[[AnyStep], int]) -> bool:
    if isinstance(earlier, RecordStep) or isinstance(later, RecordStep):
        return False  # the code of each has a process to itself
    return sees_input_order(later) or partitions(earlier) == partitions(later) == 1


def detached(step: Step) -> Step:
    return replace(step, inputs=())
