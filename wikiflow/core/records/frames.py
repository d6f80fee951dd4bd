"""Pairs spread over columns: as lines of text, or as a data frame."""

import sys
from collections.abc import Collection, Iterable, Mapping
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from wikiflow.core.errors import WikiflowError
from wikiflow.core.records._typedbytes import dump_block
from wikiflow.core.records.batches import Pair, Pairs, PrintedLines, TypedPairs

if TYPE_CHECKING:
    import polars as pl

_SPREAD = (tuple, list)
_NOTHING = ()  # takes no column


def text_of(item: Any) -> str:
    """Tuples and lists spread over columns, at any depth. None is empty, and bytes stay as they are."""
    if isinstance(item, _SPREAD):
        return "\t".join(
            [part if type(part) is str else text_of(part) for part in item if part is not _NOTHING]
        )
    if isinstance(item, bytes):
        return item.decode(errors="surrogateescape")
    return "" if item is None else str(item)


def to_lines(pairs: Iterable[Pair]) -> bytes:
    """`key<TAB>value` lines."""
    if isinstance(pairs, PrintedLines):
        return pairs.data
    plain = (str, int, float)
    lines = [
        f"{k}\t{v}\n" if type(k) in plain and type(v) in plain else text_of((k, v)) + "\n" for k, v in pairs
    ]
    text = "".join(lines)
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="backslashreplace")


def to_typed_pairs(batch: Any) -> TypedPairs:
    """Of any pairs; or of a data frame, whose first column is the key, and whose others are the value."""
    if isinstance(batch, TypedPairs):
        return batch
    if hasattr(batch, "iter_rows"):
        batch = ((row[0], row[1] if len(row) == 2 else row[1:]) for row in batch.iter_rows())
    return TypedPairs(dump_block(iter(batch), True, sys.maxsize))


def as_frame(batch: Any) -> Any:
    """A batch for a batch step, which may follow a record step that declares no columns."""
    return to_frame(batch) if isinstance(batch, Pairs) else batch


def _cells(item: Any) -> tuple[Any, ...]:
    return item if isinstance(item, tuple) else (item,)


def _names(item: Any, name: str) -> list[str]:
    return [f"{name}_{place}" for place in range(1, len(item) + 1)] if isinstance(item, tuple) else [name]


def to_columns(pairs: Iterable[Pair], names: Collection[str] = ()) -> dict[str, list[Any]]:
    """Without `names` they are key and value, or key_1, key_2... for tuples."""
    listed = list(pairs)
    key, value = listed[0] if listed else (None, None)
    names = names or _names(key, "key") + _names(value, "value")
    rows = [_cells(key) + _cells(value) for key, value in listed]
    if set(map(len, rows)) - {len(names)}:
        odd = next(row for row in rows if len(row) != len(names))
        raise WikiflowError(
            f"The pair {odd!r} doesn't fill the columns {', '.join(names)}. "
            "Yield as many items in each pair, or write text or a .tb file, which take any pairs."
        )
    return {name: list(map(itemgetter(place), rows)) for place, name in enumerate(names)}


def to_frame(pairs: Iterable[Pair], columns: Mapping[str, Any] | None = None) -> pl.DataFrame:
    """A column with no declared type gets the one that holds all its cells."""
    import polars as pl

    from wikiflow.core.records.cells import column_of  # it needs Polars

    types = columns or {}
    return pl.DataFrame(
        [column_of(name, types.get(name), own) for name, own in to_columns(pairs, types).items()]
    )
