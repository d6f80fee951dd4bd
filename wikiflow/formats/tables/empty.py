"""An input with nothing in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import polars as pl

from wikiflow.core.source import Source
from wikiflow.formats.reader import Reader, Select
from wikiflow.formats.tables.delimited import DelimitedParser, Layout
from wikiflow.formats.tables.dialects import NAMED
from wikiflow.formats.tables.lines import Lines, LineSource, Part
from wikiflow.formats.tables.spellings import TimeStyle
from wikiflow.formats.tables.text_table import Field


class _AnyColumn(dict[str, pl.DataType]):
    def __missing__(self, name: str) -> pl.DataType:
        return pl.String()


@dataclass(frozen=True)
class EmptyReader(Reader):
    """It has no records and lists no columns, but gives any column that a job insists on."""

    kind = "table"

    lines: Lines
    name: str
    schema: Mapping[str, pl.DataType] = field(default_factory=_AnyColumn)

    def column(self, name: str) -> str:
        return name

    @classmethod
    def source(cls, readers: Sequence[Self], select: Mapping[str, Select]) -> Source:
        fields = tuple(Field(name, 0, TimeStyle() if one.as_time else None) for name, one in select.items())
        parser = DelimitedParser(Layout(b"\t", ("any",), NAMED["plain"]), fields)
        return LineSource([Part(reader.lines, parser) for reader in readers])
