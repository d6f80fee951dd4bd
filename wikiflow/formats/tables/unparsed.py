"""The rows of TSV and CSV files, left unparsed for a job that will keep only a few."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from wikiflow.core.counters import RECORDS_READ, Tally, count
from wikiflow.core.slices import Bytes, Integers, Slices
from wikiflow.core.source import Source
from wikiflow.formats.reader import Reader, Select
from wikiflow.formats.tables.bitmaps import SetBits, bitmaps
from wikiflow.formats.tables.delimited import DelimitedParser, DelimitedReader
from wikiflow.formats.tables.fields import Records, is_utf8
from wikiflow.formats.tables.lines import LineSource, Origin, Text


def unparsed_rows(readers: list[Reader]) -> tuple[Source, Callable[[pl.DataFrame], pl.DataFrame]] | None:
    """A source for `uniform_sample`, and the mapper that parses its sample. None for other inputs."""
    tables = [reader for reader in readers if isinstance(reader, DelimitedReader)]
    if len(tables) < len(readers) or len({reader.layout for reader in tables}) > 1:
        return None
    source = DelimitedReader.source(tables, {name: Select(name) for name in tables[0].schema})
    assert isinstance(source, LineSource)
    first = source.parts[0]
    assert isinstance(first.parser, DelimitedParser)
    if not tables[0].layout.exact:
        finder = _RecordFinder(first.parser.layout, first.parser.fields)
        return LineSource([replace(part, parser=finder) for part in source.parts]), lambda rows: rows

    def parse(rows: pl.DataFrame) -> pl.DataFrame:
        data = bytearray(b"\n".join([*rows["row"].fill_null(b"").to_list(), b""]))
        with Tally().active():  # they were counted as they were cut
            return first.parser(Text(data, [Origin(first.lines, 0, 1)], [0]))

    cutter = _RowCutter(tables[0].layout, ())
    return LineSource([replace(part, parser=cutter) for part in source.parts]), parse


@dataclass(frozen=True)
class _Found:
    """Stands in for a batch of checked records. Its rows can be picked once, and only those get cells."""

    records: Records
    parser: DelimitedParser
    height: int

    def __getitem__(self, rows: Integers) -> pl.DataFrame:
        self.records.keep(rows)
        return self.parser.batch_of(self.records)


@dataclass(frozen=True)
class _RecordFinder(DelimitedParser):
    def __call__(self, text: Text) -> Any:
        """Cells that could have two meanings are all read, so that a doubt is raised whatever is picked."""
        records, data = self.records(text), text.data
        if records.quoted or b"\\" in data or (b"N" in data and b"NULL" in data):
            return self.batch_of(records)
        return _Found(records, self, len(records))


class _Lines:
    """Stands in for a batch of lines. They are only counted, and a line is looked for when it is picked."""

    def __init__(self, data: Bytes, line_feeds: SetBits) -> None:
        self._data, self._line_feeds, self.height = data, line_feeds, len(line_feeds)

    def __getitem__(self, rows: Integers) -> pl.DataFrame:
        starts = np.where(rows > 0, self._line_feeds.take(np.maximum(rows - 1, 0)) + 1, 0)
        return _frame(Slices(self._data, starts, self._line_feeds.following(starts, rows)))


@dataclass(frozen=True)
class _RowCutter(DelimitedParser):
    """For wikiflow's own output, in which every row is a record."""

    reads_few = False

    def __call__(self, text: Text) -> Any:
        return self._plain_lines(text.data) or _frame(self._checked_rows(text))

    def _plain_lines(self, text: bytearray) -> _Lines | None:
        """None if quotes may hide line feeds, or if there is a sign of damage."""
        data = np.frombuffer(text, np.uint8)
        if b'"' in text:
            return None
        line_feeds, separators = bitmaps(data, b"\n" + self.layout.separator)
        lines, width = _Lines(data, SetBits(line_feeds)), len(self.layout.names)
        if np.bitwise_count(separators).sum() != lines.height * (width - 1) or not is_utf8(data):
            return None
        count(RECORDS_READ, lines.height)
        return lines

    def _checked_rows(self, text: Text) -> Slices:
        records = Records(text, self.layout.separator, len(self.layout.names), quotes=True)
        count(RECORDS_READ, len(records))
        records.reject_undecodable()
        records.reject_uneven()
        return records.whole()


def _frame(rows: Slices) -> pl.DataFrame:
    return rows.to_series(checked=False).to_frame("row")
