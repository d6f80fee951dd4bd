"""The rows of wikiflow's own TSV and CSV files, left unparsed for a job that will keep only a few."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from wikiflow.core.counters import RECORDS_READ, Tally, count
from wikiflow.core.slices import Slices
from wikiflow.core.source import Source
from wikiflow.formats.reader import Reader, Select
from wikiflow.formats.tables.delimited import DelimitedParser, DelimitedReader
from wikiflow.formats.tables.fields import Records, is_utf8
from wikiflow.formats.tables.lines import LineSource, Origin, Text
from wikiflow.formats.tables.quoting import LINE_FEED, SCAN_BYTES


def unparsed_rows(readers: list[Reader]) -> tuple[Source, Callable[[pl.DataFrame], pl.DataFrame]] | None:
    """A source with each row in one cell, and what parses those cells. None for any other kind of input."""
    own = [reader for reader in readers if isinstance(reader, DelimitedReader) and reader.layout.exact]
    if len(own) < len(readers) or len({reader.layout for reader in own}) > 1:
        return None
    source = DelimitedReader.source(own, {name: Select(name) for name in own[0].schema})
    assert isinstance(source, LineSource)
    first = source.parts[0]

    def parse(rows: pl.DataFrame) -> pl.DataFrame:
        data = bytearray(b"\n".join([*rows["row"].fill_null(b"").to_list(), b""]))
        with Tally().active():  # they were counted as they were cut
            return first.parser(Text(data, [Origin(first.lines, 0, 1)], [0]))

    cutter = _RowCutter(own[0].layout, ())
    return LineSource([replace(part, parser=cutter) for part in source.parts]), parse


@dataclass(frozen=True)
class _RowCutter(DelimitedParser):
    def __call__(self, text: Text) -> pl.DataFrame:
        rows = self._plain_rows(text.data) or self._checked_rows(text)
        return rows.to_series(checked=False).to_frame("row")

    def _plain_rows(self, data: bytearray) -> Slices | None:
        """None if quotes may hide line feeds, or if there is a sign of damage."""
        array, found, separators = np.frombuffer(data, np.uint8), [], 0
        if not data or b'"' in data or not is_utf8(array):
            return None
        for start in range(0, len(array), SCAN_BYTES):
            piece = array[start : start + SCAN_BYTES]
            found.append(np.flatnonzero(piece == LINE_FEED) + start)
            separators += int(np.count_nonzero(piece == self.layout.separator[0]))
        ends = np.concatenate(found)
        if separators != len(ends) * (len(self.layout.names) - 1):
            return None
        count(RECORDS_READ, len(ends))
        return Slices(array, np.concatenate([[0], ends[:-1] + 1]), ends)

    def _checked_rows(self, text: Text) -> Slices:
        records = Records(text, self.layout.separator, len(self.layout.names), quotes=True)
        count(RECORDS_READ, len(records))
        records.reject_undecodable()
        records.reject_uneven()
        return records.whole()
