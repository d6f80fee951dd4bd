"""Python values as the cells of a column: the type that holds them all, and a check that none has changed."""

import dataclasses
import reprlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import reduce
from itertools import chain
from typing import Any

import polars as pl

from wikiflow.core.errors import WikiflowError
from wikiflow.core.records.custom import type_name

_SIMPLE: dict[type, Any] = {
    bool: pl.Boolean,
    int: pl.Int64,
    float: pl.Float64,
    str: pl.String,
    bytes: pl.Binary,
    date: pl.Date,
}
_EXACT = {*_SIMPLE, datetime}  # Polars keeps a column of one of these as it is, or raises
_SCALARS = (*_EXACT, Decimal, time, timedelta)
_BASES: tuple[Any, ...] = (int, float, bytes)
_DIGITS = 38
_FAILURES = (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError)
_NUMBERS = (pl.Int64, pl.UInt64, pl.Float64)  # each takes over from those before it

# Declared types that leave the rest to the values.
_OPEN: dict[Any, Any] = {
    **dict.fromkeys((list, tuple, pl.List), pl.List(pl.Null)),
    **dict.fromkeys((dict, pl.Struct), pl.Struct({})),
    **dict.fromkeys((Decimal, pl.Decimal), pl.Decimal(_DIGITS, 0)),
}


def is_open(kind: Any) -> bool:
    return kind is None or kind == pl.Null or (isinstance(kind, type) and kind in _OPEN)


def refusal(name: str, cell: Any, why: object) -> WikiflowError:
    shown = reprlib.Repr()
    shown.maxstring = shown.maxother = shown.maxlong = 120
    return WikiflowError(
        f"The column {name!r} can't be made with {shown.repr(cell)}: {why}. Convert the value, "
        "declare a type that holds it with columns={name: type}, or write a .tb file, which takes any pairs."
    )


def kinds_of(cells: Sequence[Any]) -> set[type]:
    return set(map(type, cells)) - {type(None)}


def plain(cell: Any) -> Any:
    """As lists, dicts and scalars. Raises TypeError if no table can hold it."""
    if cell is None or type(cell) in _EXACT:
        return cell
    if isinstance(cell, list | tuple):
        return list(map(plain, cell))
    if isinstance(cell, Mapping):
        if not all(isinstance(name, str) for name in cell):
            raise TypeError("a dict's keys must be text")
        return {name: plain(item) for name, item in cell.items()}
    if type(cell).__module__ == "numpy" and cell.dtype.kind in "biufUS":
        return cell.tolist()
    if dataclasses.is_dataclass(type(cell)):
        return plain(dataclasses.asdict(cell))
    if isinstance(cell, str):
        return str.__str__(cell)  # an enum's value, not its name
    if isinstance(cell, _SCALARS):
        return next((kind(cell) for kind in _BASES if isinstance(cell, kind)), cell)
    raise TypeError(f"a table can't hold a {type_name(cell)}")


def column_of(name: str, kind: Any, cells: list[Any]) -> pl.Series:
    """Each cell is kept as it is, or refused."""
    kinds = kinds_of(cells)
    if len(kinds) == 1 and kinds <= _EXACT:
        own = _type_of_like(list(filter(None, cells))) if datetime in kinds else _SIMPLE[next(iter(kinds))]
        if kind in (None, own, *kinds):
            with suppress(*_FAILURES):
                return pl.Series(name, cells, dtype=own)
    cells = cells if kinds <= _EXACT else _each(name, cells, plain)
    dtype = widened(name, _OPEN.get(kind, pl.Null()), cells) if is_open(kind) else kind
    with suppress(*_FAILURES):
        return _checked(name, dtype, cells)
    # One at a time, to find the culprit.
    singles: list[pl.Series] = _each(name, cells, lambda cell: _checked(name, dtype, [cell]))
    return pl.concat(singles, rechunk=True)


def _each(name: str, cells: list[Any], convert: Any) -> list[Any]:
    results = []
    for cell in cells:
        try:
            results.append(convert(cell))
        except _FAILURES as error:
            raise refusal(name, cell, str(error).partition("\n")[0]) from None
    return results


def _checked(name: str, dtype: Any, cells: list[Any]) -> pl.Series:
    """Polars casts, rounds and drops what doesn't fit, without a word."""
    _type_of(cells)  # it would panic at what this refuses
    column = pl.Series(name, cells, dtype=dtype, strict=False)
    kept = column.to_list()
    if kept != cells and not _same(kept, cells, "Float32" in str(dtype)):
        raise ValueError(f"as {column.dtype} it would become {reprlib.repr(kept[0])}")
    return column


def _same(kept: Any, cell: Any, rounds: bool) -> bool:
    """A struct has None for the keys that a dict lacks, and a time with no zone is in UTC."""
    if isinstance(kept, list) and isinstance(cell, list):
        return len(kept) == len(cell) and all(_same(*both, rounds) for both in zip(kept, cell, strict=True))
    if isinstance(kept, dict) and isinstance(cell, dict):
        return cell.keys() <= kept.keys() and all(_same(kept[key], cell.get(key), rounds) for key in kept)
    if isinstance(kept, datetime) and isinstance(cell, datetime):
        return _in_utc(kept) == _in_utc(cell)
    if isinstance(kept, float) and isinstance(cell, float):
        return (
            kept == cell or (kept != kept and cell != cell) or (rounds and abs(kept - cell) < abs(cell) / 1e6)
        )
    return bool(kept == cell)


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def widened(name: str, dtype: Any, cells: list[Any]) -> Any:
    """The type that holds these cells too. It is the same however they are cut into batches."""
    with suppress(TypeError):
        return _wider(dtype, _type_of(cells))

    def take(cell: Any) -> None:
        nonlocal dtype
        dtype = _wider(dtype, _type_of([cell]))

    _each(name, cells, take)
    return dtype


def _type_of(cells: list[Any]) -> Any:
    types = (_type_of_like([cell for cell in cells if type(cell) is kind]) for kind in kinds_of(cells))
    return reduce(_wider, types, pl.Null())


def _type_of_like(cells: list[Any]) -> Any:
    first = cells[0]
    if isinstance(first, list):
        return pl.List(_type_of(list(chain.from_iterable(cells))))
    if isinstance(first, dict):
        fields: dict[str, list[Any]] = {}
        for key, item in chain.from_iterable(map(dict.items, cells)):
            fields.setdefault(key, []).append(item)
        return pl.Struct({key: _type_of(items) for key, items in fields.items()})
    if isinstance(first, Decimal):
        return pl.Decimal(_DIGITS, max(map(_scale, cells)))
    if isinstance(first, datetime):
        return pl.Datetime("us", "UTC" if any(cell.tzinfo for cell in cells) else None)
    if type(first) is int and max(cells) >= 1 << 63:
        return pl.UInt64()
    times = ((time, pl.Time), (timedelta, pl.Duration))
    return next(dtype for kind, dtype in (*_SIMPLE.items(), *times) if isinstance(first, kind))()


def _scale(number: Decimal) -> int:
    exponent = number.as_tuple().exponent
    if not isinstance(exponent, int) or max(number.adjusted() + 1, 0) - min(exponent, 0) > _DIGITS:
        raise TypeError(f"a decimal must be finite, with at most {_DIGITS} digits")
    return max(-exponent, 0)


def _wider(one: Any, other: Any) -> Any:
    both = {one.base_type(): one, other.base_type(): other}
    if pl.Null in both:
        return other if one == pl.Null else one
    if both.keys() == {pl.List}:
        return pl.List(_wider(one.inner, other.inner))
    if both.keys() == {pl.Struct}:
        fields = dict(one.to_schema())
        for field in other.fields:
            fields[field.name] = _wider(fields.get(field.name, pl.Null()), field.dtype)
        return pl.Struct(fields)
    if one == other:
        return one
    if both.keys() == {pl.Datetime}:
        return pl.Datetime("us", "UTC")
    if both.keys() == {pl.Decimal}:
        return pl.Decimal(_DIGITS, max(one.scale, other.scale))
    if pl.Decimal in both and both.keys() & {pl.Int64, pl.UInt64}:
        return both[pl.Decimal]
    if both.keys() <= set(_NUMBERS):
        return both[max(both, key=_NUMBERS.index)]
    raise TypeError(f"it mixes {' and '.join(sorted(map(str, both)))}")
