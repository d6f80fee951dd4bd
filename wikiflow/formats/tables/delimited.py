"""TSV and CSV files, with a header or with `--columns`."""

import codecs
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from wikiflow.core.counters import RECORDS_READ, BadLimit, Tally, count
from wikiflow.core.slices import Integers, Mask, Slices
from wikiflow.core.source import Source
from wikiflow.formats.reader import Reader, ReadOptions, Select, plain_name
from wikiflow.formats.tables import dialects
from wikiflow.formats.tables.columns import TimeColumn, make_batch
from wikiflow.formats.tables.dialects import Dialect
from wikiflow.formats.tables.fields import EMPTY_ROWS, Records
from wikiflow.formats.tables.lines import Lines, LineSource, Origin, Part, Text
from wikiflow.formats.tables.quoting import QUOTE, whole_records
from wikiflow.formats.tables.spellings import TimeStyle, choose_style

HEADER_LINES = "repeated header lines"
TRAILING_SEPARATORS = "rows with trailing separators"


@dataclass(frozen=True)
class Layout:
    separator: bytes
    names: tuple[str, ...]
    dialect: Dialect
    other_widths: tuple[int, ...] = ()  # that a row may have
    padded: bool = False  # spaces around its separators are only for the eye
    exact: bool = False  # wikiflow wrote it, so every row is a record


@dataclass(frozen=True)
class Field:
    name: str
    place: int
    time: TimeStyle | None = None


@dataclass(frozen=True)
class DelimitedParser:
    layout: Layout
    fields: tuple[Field, ...]

    @property
    def one_line_each(self) -> bool:
        return self.layout.dialect.quotes is False

    def cut(self, data: bytearray) -> int:
        return data.rfind(b"\n") + 1 if self.one_line_each else whole_records(data, self.layout.separator)

    def __call__(self, text: Text) -> pl.DataFrame:
        layout = self.layout
        records = Records(text, layout.separator, len(layout.names), quotes=not self.one_line_each)
        count(RECORDS_READ, len(records))
        if layout.dialect.quotes is None and records.has_quotes:
            dialects.check_merged_rows(records)
        records.reject_undecodable()
        self._check_widths(records)
        if layout.dialect.quotes and records.openings is not None:
            _reject_unclosed(records)
        if not layout.exact:
            self._drop_non_data(records)
        return make_batch({field.name: self._column(records, field) for field in self.fields}, records.where)

    def _column(self, records: Records, field: Field) -> pl.Series | TimeColumn:
        if field.time:
            return records.cells(field.place)[0], field.time
        texts = dialects.read_cells(records, field.place, self.layout.dialect, self.layout.exact)
        return texts.str.strip_chars(" ").replace("", None) if self.layout.padded else texts

    def _check_widths(self, records: Records) -> None:
        if not len(rows := records.uneven()):
            return
        blank = records.whole(rows).to_series().str.strip_chars(" \t\r" + self.layout.separator.decode())
        records.drop(rows[(blank.fill_null("") == "").to_numpy()], EMPTY_ROWS)
        rows = np.flatnonzero(records.counts > records.width)
        rows = rows[records.whole(rows, records.width).sizes == records.counts[rows] - records.width - 1]
        count(TRAILING_SEPARATORS, len(rows))
        records.trim(rows)
        records.reject_uneven(self.layout.other_widths)

    def _drop_non_data(self, records: Records) -> None:
        """Rows of empty cells, and the headers of files that were concatenated."""
        empty = records.rows_where(self._rows_starting(records, b' \r\n"' + self.layout.separator), _is_blank)
        records.drop(empty, EMPTY_ROWS)
        if records.width > 1:
            first = self.layout.names[0][0]
            starts = b'"' + codecs.BOM_UTF8[:1] + first.lower().encode()[:1] + first.upper().encode()[:1]
            records.drop(
                records.rows_where(self._rows_starting(records, starts), self._is_name), HEADER_LINES
            )

    def _rows_starting(self, records: Records, starts: bytes) -> Integers:
        first_bytes = records.first_bytes()
        return np.flatnonzero(np.logical_or.reduce([first_bytes == start for start in starts]))

    def _is_name(self, field: int, cells: Slices) -> Mask:
        name = self.layout.names[field]
        found: Mask = np.zeros(len(cells), np.bool_)
        near = np.flatnonzero(abs(cells.sizes - len(name.encode())) <= len(codecs.BOM_UTF8) + 2)
        texts = cells[near].to_series().str.replace_all('[\ufeff"\\s_.-]', "").str.to_lowercase()
        found[near] = texts.eq_missing(plain_name(name)).to_numpy()
        return found


def _is_blank(_: int, cells: Slices) -> Mask:
    sizes = cells.sizes
    blank: Mask = sizes == 0
    if len(spaced := np.flatnonzero((cells.data.take(cells.starts) == ord(" ")) & ~blank)):
        blank[spaced] = (cells[spaced].to_series().str.strip_chars() == "").to_numpy()
    return blank


def _reject_unclosed(records: Records) -> None:
    unclosed = np.zeros(len(records), np.bool_)
    for field in range(records.width):
        cells, quoted = records.cells(field)
        opened = (records.data.take(cells.starts) == QUOTE) & (cells.sizes > 0)
        unclosed |= opened if quoted is None else opened & ~quoted
    why = "a field opens a quote and doesn't end with it. If quotes are plain data, use --dialect plain"
    records.reject(np.flatnonzero(unclosed), lambda _: why)


@dataclass(frozen=True)
class DelimitedReader(Reader):
    kind = "table"

    lines: Lines
    layout: Layout
    options: ReadOptions
    start: int  # of the first record
    first_line: int
    sample: Sequence[bytes]  # its first rows, for the style of times
    head: bytes | None  # a pipe's first records, since it can't be read twice

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.lines.content.name

    @cached_property
    def schema(self) -> Mapping[str, pl.DataType]:  # type: ignore[override]
        return dict.fromkeys(self.layout.names, pl.String())

    @classmethod
    def source(cls, readers: Sequence[Self], select: Mapping[str, Select]) -> Source:
        return LineSource([reader._part(tuple(reader._fields(select))) for reader in readers])

    def _part(self, fields: tuple[Field, ...]) -> Part:
        return Part(self.lines, DelimitedParser(self.layout, fields), self.start, self.first_line)

    def _fields(self, select: Mapping[str, Select]) -> Iterator[Field]:
        for name, selected in select.items():
            place = self.layout.names.index(selected.column)
            yield Field(name, place, self._style(place) if selected.as_time else None)

    def _style(self, place: int) -> TimeStyle:
        rows = (line.split(self.layout.separator, place + 1) for line in self.sample)
        cells = (row[place].strip(b' "\r').decode(errors="replace") for row in rows if place < len(row))
        first = [cell for cell in cells if re.search(r"\d", cell)]
        where = f"{self.name}, column {self.layout.names[place]!r}"
        return choose_style(where, first, self._texts(place), self.options)

    def _texts(self, place: int) -> Iterator[pl.Series]:
        """A look ahead at one column. Nothing in it is counted."""
        layout = replace(self.layout, dialect=replace(self.layout.dialect, nulls=False))
        part = replace(self, layout=layout)._part((Field("text", place),))
        origin = Origin(self.lines, self.start, self.first_line)
        texts = [Text(bytearray(self.head), [origin], [0])] if self.head is not None else part.texts(1 << 20)
        for text in texts:
            with Tally(BadLimit(share=1)).active():
                batch = part.parser(text)
            yield batch["text"]
