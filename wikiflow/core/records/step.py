"""A step whose mapper and reducer take one record at a time."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from wikiflow.core.errors import UsageError
from wikiflow.core.records.batches import TypedPairs
from wikiflow.core.records.frames import to_frame
from wikiflow.core.records.joins import options_of

if TYPE_CHECKING:
    from wikiflow.core.step import Node

CODE_FIELDS = ("mapper", "reducer", "combiner", "partitioner", "reader", "writer", "initializer")

InputFormat = Literal["auto", "lines", "rows", "revisions", "pages", "code", "files"]
OutputFormat = Literal["text", "typedbytes", "sequencefile", "code", "raw"]

_JAVA_CLASS = re.compile(r"([a-z_]\w*\.)+[A-Z][\w$]*")


def is_java_class(code: object) -> bool:
    return isinstance(code, str) and bool(_JAVA_CLASS.fullmatch(code))


@dataclass(frozen=True, eq=False)
class RecordStep:
    """Map, combine, shuffle and reduce on pairs of Python objects. With no reducer it only maps.

    `mapper(key, value)`, `combiner(key, values)` and `reducer(key, values)` yield pairs. Each may also take
    one stream of those, or be a class, an instance or a shell command. A batch step's rows arrive as dicts.

    `group_by=n` groups tuple keys by their first n items, and orders a group's values by the rest.
    `partitioner(key, n)` picks one of the `reducers`. `reader(file)` yields the pairs of a binary file, and
    `writer(file)` returns an object with `write(key, value)`. `columns` names and types the columns that the
    result spreads over, for a batch step or a table to take.
    """

    inputs: Node | Sequence[Node]
    _: KW_ONLY
    mapper: Any = None
    reducer: Any = None
    combiner: Any = None
    group_by: int = 0
    partitioner: Any = None
    reducers: int | None = None
    buffersize: int | None = None  # the most pairs that the combiner is given at once
    reader: Any = None
    writer: Any = None
    initializer: Callable[[], Any] | None = None  # called in each task, before all else
    columns: Mapping[str, Any] | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    files: Sequence[str | Path] = ()  # each can be opened by its base name
    libraries: Sequence[str | Path] = ()  # folders, eggs and zips to import from
    opts: Sequence[tuple[str, str]] = ()  # Dumbo's, such as addpath
    name: str = ""
    result_path: str = ""  # the path that the next step's mappers see
    # Runs the user's program again for the code fields, so that they need no pickling.
    origin: Callable[[], Mapping[str, Any]] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.group_by, int) or self.group_by < 0:
            raise UsageError(
                "A record step's group_by is how many of a tuple key's items to group by, such as 1."
            )
        attached = [
            option for code in (self.mapper, self.reducer, self.combiner) for option in options_of(code)
        ]
        options = [*attached, *map(tuple, self.opts)]  # of two with one name, the later wins
        object.__setattr__(self, "opts", list(dict.fromkeys(reversed(options)))[::-1])
        if self.group_by and self.has("joinkeys"):
            raise UsageError("A step can have group_by, or primary and secondary mappers, but not both.")

    def option(self, name: str) -> str | None:
        return dict(self.opts).get(name)

    def has(self, flag: str) -> bool:
        return str(self.option(flag)).lower() in ("yes", "iter", "true", "on", "1")

    @property
    def shuffles(self) -> bool:
        return self.reducer is not None and self.reducers != 0

    @property
    def declares_types(self) -> bool:
        """Whether `columns` gives each batch the same types, whatever it holds."""
        from wikiflow.core.records.cells import is_open  # it needs Polars

        return bool(self.columns and not any(map(is_open, self.columns.values())))

    @property
    def title(self) -> str:
        return f"step {self.name!r}" if self.name else "a record step"

    @property
    def java_classes(self) -> list[str]:
        named = [
            *(getattr(self, name) for name in CODE_FIELDS),
            *map(self.option, ("inputformat", "outputformat")),
        ]
        return [str(name) for name in named if is_java_class(name)]

    def batch_of(self, data: bytes) -> Any:
        """What the next step or the output gets, for a block that a task emitted."""
        pairs = TypedPairs(data, self.result_path)
        return to_frame(pairs, self.columns) if self.columns and not self.has("getpath") else pairs

    @contextmanager
    def writing_blocks(self, write: Callable[[Any], None]) -> Iterator[Callable[[bytes], None]]:
        """Passes each emitted block on as a batch. If there is none, an empty one gives the columns."""
        written = itertools.count()

        def write_block(block: bytes) -> None:
            next(written)
            write(self.batch_of(block))

        yield write_block
        if not next(written):
            write_block(b"")

    def __getstate__(self) -> dict[str, Any]:
        left_out = (
            name for name in CODE_FIELDS if self.origin and not isinstance(getattr(self, name), str | None)
        )
        return vars(self) | dict.fromkeys(left_out, ...)

    def loaded(self) -> RecordStep:
        """The step with the code that pickling left out."""
        left_out = [name for name in CODE_FIELDS if getattr(self, name) is ...]
        if not left_out or not self.origin:
            return self
        code = self.origin()
        return replace(self, **{name: code[name] for name in left_out})
