"""Ids saved as `12.0`: by pandas, once a column lacks one value, or from a database's decimals."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import polars as pl

from wikiflow.core.source import Concatenation, Converted, Source
from wikiflow.formats.missing import MISSING_WORDS
from wikiflow.formats.reader import Reader
from wikiflow.formats.tables.partitions import Partition
from wikiflow.formats.tables.text_table import TextTable

_FEW_FILES = 8  # of more, only those whose first rows give cause are looked into
_PEEKED_BLOCKS = 4
_MISSING = ("", *MISSING_WORDS)

Column = tuple[Reader, str]


def spelled_both_ways(columns: Sequence[Column]) -> bool:
    """Whether one file has a key as `12.0` throughout, and another as `12`, so that they would never meet."""
    if any(reader.schema[name] == pl.Decimal for reader, name in columns):
        return True  # it can't be a key as it is
    if len(columns) < 2:
        return False
    columns = [(_stored(reader, name), name) for reader, name in columns]
    suspects = columns if len(columns) <= _FEW_FILES else filter(_may_have_floats, columns)
    return any(map(_has_floats, suspects)) and any(map(_has_integers, columns))


def columns_of(readers: Sequence[Reader], name: str) -> list[Column]:
    return [(reader, reader.column(name)) for reader in readers if reader.schema]


def as_whole_numbers(source: Source, names: Sequence[str]) -> Source:
    """With these columns as text, and `12.0` as `12`."""
    schema = source.known_schema or {}
    if not (names := [name for name in names if not schema[name].is_integer()]):
        return source
    converted = Converted(source, partial(_without_point, names=names))
    return Concatenation([converted], {**schema, **dict.fromkeys(names, pl.String())})


def _stored(reader: Reader, name: str) -> Reader:
    return reader.table if isinstance(reader, Partition) and name not in reader.values else reader


def _without_point(batch: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    return batch.with_columns(pl.col(names).cast(pl.String).str.replace(r"^(-?[0-9]+)\.0+$", "${1}"))


def _may_have_floats(column: Column) -> bool:
    reader, name = column
    if not isinstance(reader, TextTable):
        return True
    values = map(str.strip, reader.first_values(list(reader.schema).index(name)))
    return next((value.endswith(".0") for value in values if value not in _MISSING), True)


def _has_floats(column: Column) -> bool:
    return column[0].schema[column[1]].is_float() or _begins_with_only(r"^-?[0-9]+\.0$", *column)


def _has_integers(column: Column) -> bool:
    return column[0].schema[column[1]].is_integer() or _begins_with_only(r"^-?[0-9]+$", *column)


def _begins_with_only(pattern: str, reader: Reader, name: str) -> bool:
    values = next((values for values in _first_blocks(reader, name) if len(values)), None)
    return values is not None and bool(values.str.contains(pattern).all())


def _first_blocks(reader: Reader, name: str) -> Iterator[pl.Series]:
    if isinstance(reader, Partition):
        yield pl.Series([reader.values[name]], dtype=pl.String).drop_nulls()
    elif isinstance(reader, TextTable):
        for texts in islice(reader.peek(list(reader.schema).index(name)), _PEEKED_BLOCKS):
            yield texts.filter(~texts.is_in(_MISSING))
