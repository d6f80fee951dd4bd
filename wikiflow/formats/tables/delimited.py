"""TSV and CSV files, with a header or with `--columns`."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from wikiflow.core.counters import RECORDS_READ, count
from wikiflow.core.slices import Mask, Slices
from wikiflow.formats.blocks import after_last_line
from wikiflow.formats.reader import ReadOptions, plain_name
from wikiflow.formats.tables import dialects
from wikiflow.formats.tables.columns import TimeColumn, make_batch
from wikiflow.formats.tables.dialects import Dialect
from wikiflow.formats.tables.fields import EMPTY_ROWS, Records
from wikiflow.formats.tables.header import first_lines
from wikiflow.formats.tables.lines import Lines, Text
from wikiflow.formats.tables.quoting import QUOTE, whole_records
from wikiflow.formats.tables.spellings import FIRST_VALUES
from wikiflow.formats.tables.text_table import Field, TextTable

HEADER_LINES = "repeated header lines"
TRAILING_SEPARATORS = "rows with trailing separators"

_FIELDS_LISTED_FOR_ONE = 5  # listing the ends of so many takes as long as looking for one


@dataclass(frozen=True)
class Layout:
    separator: bytes
    names: tuple[str, ...]
    dialect: Dialect
    other_widths: tuple[int, ...] = ()  # that a row may have
    padded: bool = False  # spaces around its separators are only for the eye
    exact: bool = False  # wikiflow wrote it, so every row is a record


@dataclass(frozen=True)
class DelimitedParser:
    layout: Layout
    fields: tuple[Field, ...]

    @property
    def one_line_each(self) -> bool:
        return self.layout.dialect.quotes is False

    @property
    def reads_few(self) -> bool:
        return len(self.layout.names) >= _FIELDS_LISTED_FOR_ONE * (len(self.fields) + 1)

    def cut(self, data: bytearray) -> int:
        return after_last_line(data) if self.one_line_each else whole_records(data, self.layout.separator)

    def __call__(self, text: Text) -> pl.DataFrame:
        return self.batch_of(self.records(text))

    def records(self, text: Text) -> Records:
        """The good ones. The others are counted."""
        layout = self.layout
        records = Records(text, layout.separator, len(layout.names), not self.one_line_each, self.reads_few)
        count(RECORDS_READ, len(records))
        if layout.dialect.quotes is None and records.quoted:
            dialects.check_merged_rows(records, records.quoted)
        records.reject_undecodable()
        if layout.dialect.from_r and records.quoted and records.quoted.openings is not None:
            _reject_backslashed_quotes(records)
        self._check_widths(records)
        if layout.dialect.quotes and records.quoted and records.quoted.openings is not None:
            _reject_unclosed(records)
        if not layout.exact:
            self._drop_non_data(records)
        return records

    def batch_of(self, records: Records) -> pl.DataFrame:
        return make_batch({field.name: self._column(records, field) for field in self.fields}, records.where)

    def _column(self, records: Records, field: Field) -> pl.Series | TimeColumn:
        layout = self.layout
        if field.time and layout.dialect.from_r and b"+" in records.text.data:
            return dialects.read_cells(records, field.place, layout.dialect), field.time
        if field.time:
            return records.cells(field.place)[0], field.time
        texts = dialects.read_cells(records, field.place, layout.dialect, layout.exact, field.numeric_ids)
        return texts.str.strip_chars(" ").replace("", None) if layout.padded else texts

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
        empty = records.rows_where(records.rows_starting(b' \r\n"' + self.layout.separator), _is_blank)
        records.drop(empty, EMPTY_ROWS)
        if records.width > 1:
            named = records.rows_where(records.rows_starting(_initials(self.layout.names[0])), self._is_name)
            records.drop(named, HEADER_LINES)

    def _is_name(self, field: int, cells: Slices) -> Mask:
        name = self.layout.names[field]
        near: Mask = abs(cells.sizes - len(name.encode())) <= len(codecs.BOM_UTF8) + 2
        near &= np.isin(cells.data.take(cells.starts), list(_initials(name)), kind="sort")
        if near.any():
            texts = cells[near].to_series().str.replace_all('[\ufeff"\\s_.-]', "").str.to_lowercase()
            near[near] = texts.eq_missing(plain_name(name)).to_numpy()
        return near


def _initials(name: str) -> bytes:
    """The bytes that a header cell with this name may start with."""
    return b' "' + codecs.BOM_UTF8[:1] + name.lower().encode()[:1] + name.upper().encode()[:1]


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


def _reject_backslashed_quotes(records: Records) -> None:
    """R doubles no backslash, so a text that ends in one can't be told from a quote within a text."""
    rows = np.flatnonzero(records.whole().to_series().str.contains(r'\\"[^"\t,;|\r\n]|\\""(?:[\t,;|]|\r?$)'))
    why = 'a quote is escaped with a backslash. In R, use write.csv, or write.table(qmethod = "double")'
    records.reject(rows, lambda _: why)


class DelimitedReader(TextTable):
    def __init__(self, lines: Lines, layout: Layout, options: ReadOptions, head: bytes, start: int) -> None:
        super().__init__(lines, layout.names, options, head, start)
        self.layout, self.preamble = layout, head[:start]
        quotes = layout.dialect.quotes is not False
        self._first = b"\n".join(first_lines(head[start:], layout.separator, quotes, FIRST_VALUES))

    def parser(self, fields: tuple[Field, ...], peeking: bool = False) -> DelimitedParser:
        layout = self.layout
        if peeking:
            layout = replace(layout, dialect=replace(layout.dialect, nulls=False))
        return DelimitedParser(layout, fields)

    def first_values(self, place: int) -> Iterator[str]:
        separator = self.layout.separator.decode()
        rows = (line.split(separator, place + 1) for line in self._first.decode(errors="replace").split("\n"))
        return (row[place].strip(' "') for row in rows if place < len(row))
