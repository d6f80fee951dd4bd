"""Folders named `wiki=enwiki`, in which Hive, Spark, DuckDB and Arrow keep a column that the files lack."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby, takewhile
from typing import Self
from urllib.parse import unquote

import polars as pl

from wikiflow.core.errors import UsageError
from wikiflow.core.source import Concatenation, Converted, Source
from wikiflow.formats.missing import MISSING_WORDS, holds_numeric_ids
from wikiflow.formats.reader import Reader, Select

_FOLDER = re.compile(r"([A-Za-z_]\w*)=(.*)")
_NO_VALUE = ("", "__HIVE_DEFAULT_PARTITION__")


def partitions_above(path: str) -> dict[str, str | None]:
    """The name and value of each such folder directly above a file."""
    folders = list(takewhile(bool, map(_FOLDER.fullmatch, reversed(path.split("/")[:-1]))))
    return {folder[1]: _value(folder[1], folder[2]) for folder in reversed(folders) if folder}


def _value(name: str, text: str) -> str | None:
    missing = text in _NO_VALUE or (text in MISSING_WORDS and holds_numeric_ids(name, [text]))
    return None if missing else unquote(text)


def with_partitions(reader: Reader, path: str) -> Reader:
    values = {name: value for name, value in partitions_above(path).items() if not reader.find_column(name)}
    return Partition(reader, values) if values and reader.schema else reader


def without_partitions(reader: Reader) -> Reader:
    return reader.table if isinstance(reader, Partition) else reader


@dataclass(frozen=True)
class Partition(Reader):
    kind = "table"

    table: Reader
    values: Mapping[str, str | None]

    @cached_property
    def name(self) -> str:  # type: ignore[override]
        return self.table.name

    @cached_property
    def schema(self) -> Mapping[str, pl.DataType]:  # type: ignore[override]
        return {**self.table.schema, **dict.fromkeys(self.values, pl.String())}

    def find_column(self, *names: str) -> str | None:
        return self.table.find_column(*names) or super().find_column(*names)

    @classmethod
    def source(cls, readers: Sequence[Self], select: Mapping[str, Select]) -> Source:
        stretches = groupby(readers, lambda reader: (type(reader.table), reader.values))
        return Concatenation([cls._source(list(like), select) for _, like in stretches])

    @classmethod
    def _source(cls, like: Sequence[Self], select: Mapping[str, Select]) -> Source:
        table, values = like[0].table, like[0].values
        for one in select.values():
            if one.as_time and one.column in values:
                raise UsageError(
                    f"{table.name}: {one.column!r} only names its folder. Name a time with --time."
                )
        stored = {name: one for name, one in select.items() if one.column not in values}
        added = {name: values[one.column] for name, one in select.items() if name not in stored}
        any_column = {"\1rows": Select(next(iter(table.schema)))}  # to tell how many rows there are
        rows = table.source([reader.table for reader in like], stored or any_column)
        return Converted(rows, partial(_with_values, values=added, order=list(select)))


def _with_values(batch: pl.DataFrame, values: Mapping[str, str | None], order: Sequence[str]) -> pl.DataFrame:
    added = [pl.repeat(value, pl.len(), dtype=pl.String).alias(name) for name, value in values.items()]
    return batch.with_columns(added).select(pl.selectors.by_name(order))
