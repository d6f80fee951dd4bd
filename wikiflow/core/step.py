"""The steps of a job. A job is the graph that ends in its last step."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from wikiflow.core.records.step import RecordStep
from wikiflow.core.source import Source

if TYPE_CHECKING:
    import polars as pl

type Batches = Iterator[pl.DataFrame]
type Mapper = Callable[[pl.DataFrame], pl.DataFrame | Iterable[pl.DataFrame]]
type Combiner = Callable[[pl.DataFrame], pl.DataFrame]
type Reducer = Callable[[Batches], Iterable[pl.DataFrame]]
type Verdict = Callable[[pl.DataFrame], None]


@dataclass(frozen=True)
class Key:
    """A column to group or sort by. Nulls come first, and text sorts by code point.

    With `natural`, text that is a plain integer sorts by value, before all other text. It is still
    compared as typed: `007` is text, and differs from `7`.
    """

    column: str
    descending: bool = False
    natural: bool = False


@dataclass(frozen=True, eq=False)
class Step:
    """Map, then combine, shuffle and reduce, on batches of columns. Each part is optional.

    `mapper` turns a batch into a batch, or yields several. `combiner` shrinks a mapper's batch; it keeps
    the columns, and must not change the result. Both run on many threads at once.

    `reducer` is called for each range of groups with their batches, sorted by `group_by` and then
    `sort_by`; rows with equal keys keep their input order. A group may span many batches, but never two
    calls. With no `group_by`, one call sees all rows, and with no `sort_by` either it sees them in input
    order, with no shuffle. There is always at least one batch, which may be empty.
    """

    inputs: Node | Sequence[Node]
    _: KW_ONLY
    mapper: Mapper | None = None
    combiner: Combiner | None = None
    reducer: Reducer | None = None
    group_by: Sequence[str | Key] = ()
    sort_by: Sequence[str | Key] = ()
    name: str = ""


type Node = Source | Step | RecordStep


class Stored(Source):
    """A step's result, kept until the run ends. Any number of later steps may read it."""

    rows: int
    schema: pl.Schema

    @property
    def known_schema(self) -> pl.Schema:
        return self.schema


class Flow(Protocol):
    """What a job sees of its runner. It lets one step's result decide what the next steps are."""

    @property
    def spare_memory(self) -> int:
        """The bytes that a job may hold for its mappers to share, such as one side of a join."""

    @property
    def tmp_dir(self) -> Path | None:
        """Where a task may spill; None for the system's default."""

    def store(self, node: Node) -> Stored:
        """Run a step now, and keep its result on disk."""

    def batches(self, stored: Stored) -> Batches:
        """Read a stored result here, in order."""

    def collect(self, node: Node) -> pl.DataFrame:
        """Run a step now, and return its whole result, which should be small."""

    def checked(self, node: Node, census: Callable[[Node], Step], verdict: Verdict) -> Node:
        """The same batches, but no result comes of them unless `verdict` returns.

        It gets the small result of the step that `census` makes, which groups the node's rows. A runner
        may take the census on the way to a later shuffle, and so never store the batches.
        """


def inputs_of(node: Node) -> Sequence[Node]:
    if isinstance(node, Source):
        return ()
    return node.inputs if isinstance(node.inputs, Sequence) else [node.inputs]


def shared_steps(last: Node, done: Container[Node] = ()) -> list[Node]:
    """The steps before `last` that more than one step reads, each after those that it reads itself."""
    readers: dict[int, int] = {}
    in_order = []

    def visit(node: Node) -> None:
        readers[id(node)] = readers.get(id(node), 0) + 1
        if readers[id(node)] == 1:
            for earlier in () if node in done else inputs_of(node):
                visit(earlier)
            in_order.append(node)

    visit(last)
    return [node for node in in_order if readers[id(node)] > 1 and not isinstance(node, Source)]
