"""The rows of TSV and CSV files, left unparsed for a job that will keep only a few."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wikiflow.core.counters import RECORDS_READ, Tally, count
from wikiflow.core.slices import Bytes, Integers, Slices
from wikiflow.core.source import Source
from wikiflow.formats.reader import Reader, Select
from wikiflow.formats.tables.delimited import DelimitedParser, DelimitedReader
from wikiflow.formats.tables.fields import Records, is_utf8
from wikiflow.formats.tables.lines import LineSource, Origin, Text
from wikiflow.formats.tables.quoting import LINE_FEED

_SCAN_BYTES = 1 << 19  # which stay in the cache for both comparisons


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

    def __init__(self, data: Bytes, line_feeds: NDArray[np.uint64]) -> None:
        self._data, self._line_feeds = data, line_feeds  # a bit for each byte
        self._up_to = np.bitwise_count(line_feeds).cumsum(dtype=np.int64)
        self.height = int(self._up_to[-1])

    def __getitem__(self, rows: Integers) -> pl.DataFrame:
        before, ends = self._ends(np.stack([np.maximum(rows - 1, 0), rows], axis=1).ravel()).reshape(-1, 2).T
        return _frame(Slices(self._data, np.where(rows > 0, before + 1, 0), ends))

    def _ends(self, rows: Integers) -> Integers:
        places = np.searchsorted(self._up_to, rows, side="right")
        words = self._line_feeds[places]
        earlier = rows - self._up_to[places] + np.bitwise_count(words)
        for passed in range(earlier.max(initial=0)):
            words &= words - (earlier > passed)  # clears the lowest bit
        ends: Integers = 64 * places + np.bitwise_count((words - 1) & ~words)
        return ends


@dataclass(frozen=True)
class _RowCutter(DelimitedParser):
    """For wikiflow's own output, in which every row is a record."""

    def __call__(self, text: Text) -> Any:
        return self._plain_lines(text.data) or _frame(self._checked_rows(text))

    def _plain_lines(self, text: bytearray) -> _Lines | None:
        """None if quotes may hide line feeds, or if there is a sign of damage."""
        data = np.frombuffer(text, np.uint8)
        if b'"' in text:
            return None
        line_feeds, separators = np.zeros(len(data) // 64 * 8 + 8, np.uint8), 0
        for start in range(0, len(data), _SCAN_BYTES):
            part = data[start : start + _SCAN_BYTES]
            bits = np.packbits(part == LINE_FEED, bitorder="little")
            line_feeds[start // 8 : start // 8 + len(bits)] = bits
            separators += int(np.count_nonzero(part == self.layout.separator[0]))
        lines = _Lines(data, line_feeds.view(np.uint64))
        if separators != lines.height * (len(self.layout.names) - 1) or not is_utf8(data):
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
