"""Finding the records and fields of delimited text.

Polars' CSV reader pads short rows, lets a stray quote merge rows, and takes some first bytes for
compression. So the separators are found with NumPy, which gives every row's field count and position.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl

from wikiflow.core.counters import count, report_bad
from wikiflow.core.slices import Bytes, Integers, Mask, Slices
from wikiflow.formats.tables import quoting
from wikiflow.formats.tables.lines import Text
from wikiflow.formats.tables.quoting import LINE_FEED, QUOTE, RETURN

EMPTY_ROWS = "empty rows"
NOT_UTF8 = "the text is not UTF-8. Name its encoding with --encoding, such as cp1252 or utf-16"

_SCAN_BYTES = 1 << 17  # so that the masks stay in the processor's cache


class Records:
    """The records of a Text. Field i spans bounds[i] up to the mark before bounds[i + 1]."""

    def __init__(self, text: Text, separator: bytes, width: int, quotes: bool) -> None:
        self.text, self.separator, self.width = text, separator, width
        self.data = np.frombuffer(text.data, np.uint8)
        self.has_quotes = quotes and b'"' in text.data
        self.has_returns = b"\r" in text.data
        self.openings: Integers | None = None  # of the quoted fields, if there are stray quotes too
        self.hidden_separators: Integers = np.empty(0, np.int64)
        self._first_bytes: Bytes | None = None
        self._bounds, lines = self._scan()
        if self.has_quotes:
            self._bounds = self._outside_quotes(self._bounds)
        self._grid = not self.has_quotes and self._is_grid(lines)
        if self._grid:
            self._firsts = np.arange(0, lines * width, width)
            self.counts: Integers = np.broadcast_to(width, lines)
        else:
            lasts = np.flatnonzero(self.data.take(self._bounds[1:] - 1) == LINE_FEED) + 1
            self.counts = np.diff(lasts, prepend=0)
            self._firsts = lasts - self.counts
        self._even = self._grid or bool((self.counts == width).all())

    def _scan(self) -> tuple[Integers, int]:
        """Zero and the position after each separator, line feed and quote; and the number of line feeds."""
        marks, lines = np.empty(len(self.data) + 1, np.bool_), 0
        marks[0] = True
        for start in range(0, len(self.data), _SCAN_BYTES):
            data, found = self.data[start : start + _SCAN_BYTES], marks[start + 1 : start + 1 + _SCAN_BYTES]
            lines += int(np.count_nonzero(np.equal(data, LINE_FEED, out=found)))
            found |= data == self.separator[0]
            if self.has_quotes:
                found |= data == QUOTE
        return np.flatnonzero(marks), lines

    def _is_grid(self, lines: int) -> bool:
        if len(self._bounds) - 1 != lines * self.width:
            return False
        return bool((self.data.take(self._bounds[self.width :: self.width] - 1) == LINE_FEED).all())

    def _outside_quotes(self, bounds: Integers) -> Integers:
        marks = bounds - 1
        kinds = self.data.take(marks)
        turns = quotes = kinds == QUOTE
        if not quoting.all_enclose(self.data, marks.compress(quotes), self.separator):
            edges = quoting.enclosing(self.text.data, self.separator)
            self.openings = edges[0::2]
            turns = np.zeros_like(quotes)
            turns[np.searchsorted(marks, edges)] = True
        inside = np.logical_xor.accumulate(turns)
        self.hidden_separators = marks.compress(inside & (kinds == self.separator[0]))
        return bounds.compress(~(inside | quotes))

    def __len__(self) -> int:
        return len(self._firsts)

    def _bound(self, field: int | Integers, rows: Integers | None) -> Integers:
        if rows is not None:
            return self._bounds.take(self._firsts.take(rows) + field)
        if self._grid and isinstance(field, int):
            return self._bounds[field :: self.width][: len(self)]
        return self._bounds.take(self._firsts + field)

    def _between(
        self, first: int | Integers, after: int | Integers, rows: Integers | None, last: bool
    ) -> Slices:
        starts, ends = np.ascontiguousarray(self._bound(first, rows)), self._bound(after, rows) - 1
        if self.has_returns and last:
            ends -= (self.data.take(ends - 1) == RETURN) & (self.data.take(ends) == LINE_FEED)
        return Slices(self.data, starts, ends)

    def raw(self, field: int, rows: Integers | None = None) -> Slices:
        """One field of each record, quotes and all. It is empty where a record has too few."""
        if self._even:
            return self._between(field, field + 1, rows, last=field == self.width - 1)
        counts = self.counts if rows is None else self.counts.take(rows)
        present = np.minimum(field, counts - 1)
        cells = self._between(present, present + 1, rows, last=True)
        return Slices(self.data, np.where(field < counts, cells.starts, cells.ends), cells.ends)

    def cells(self, field: int, rows: Integers | None = None) -> tuple[Slices, Mask | None]:
        """One field of each record without its enclosing quotes, and which had them."""
        raw = self.raw(field, rows)
        if not self.has_quotes:
            return raw, None
        quoted = self.data.take(raw.starts) == QUOTE
        if self.openings is not None:
            quoted &= np.isin(raw.starts, self.openings)
        return (
            (Slices(self.data, raw.starts + quoted, raw.ends - quoted), quoted)
            if quoted.any()
            else (raw, None)
        )

    def whole(self, rows: Integers | None = None, first_field: int = 0) -> Slices:
        return self._between(
            first_field, self.counts if rows is None else self.counts.take(rows), rows, last=True
        )

    def starts(self) -> Integers:
        return self._bound(0, None)

    def first_bytes(self) -> Bytes:
        if self._first_bytes is None:
            self._first_bytes = self.data.take(self.starts())
        return self._first_bytes

    def trim(self, rows: Integers) -> None:
        """Forget the extra fields of these rows."""
        self.counts[rows] = self.width
        self._even = bool((self.counts == self.width).all())

    def uneven(self) -> Integers:
        """The rows with too few or too many fields."""
        return np.empty(0, np.int64) if self._even else np.flatnonzero(self.counts != self.width)

    def rows_at(self, positions: Integers) -> Integers:
        return np.unique(np.searchsorted(self.starts(), positions, side="right") - 1)

    def rows_where(self, rows: Integers, fits: Callable[[int, Slices], Mask]) -> Integers:
        """Those of the rows in which every cell fits."""
        for field in range(self.width):
            if not len(rows):
                break
            rows = rows[fits(field, self.cells(field, rows)[0])]
        return rows

    def where(self, row: int) -> str:
        return self.text.where(int(self._bounds[self._firsts[row]]))

    def keep(self, rows: Integers | Mask) -> None:
        self._firsts, self.counts, self._grid = self._firsts[rows], self.counts[rows], False
        self._first_bytes = None
        self._even = self._even or bool((self.counts == self.width).all())

    def drop(self, rows: Integers, counter: str | None = None) -> None:
        if len(rows):
            kept = np.ones(len(self), np.bool_)
            kept[rows] = False
            self.keep(kept)
            if counter:
                count(counter, len(rows))

    def reject(self, rows: Integers, why: Callable[[int], str]) -> None:
        """Drop bad records."""
        report_bad(len(rows), (f"{self.where(row)}: {why(row)}" for row in rows))
        self.drop(rows)

    def reject_undecodable(self) -> None:
        if not is_utf8(self.text.data):
            self.reject(np.fromiter(undecodable(self.whole()), np.int64), lambda _: NOT_UTF8)

    def reject_uneven(self, also_allowed: Sequence[int] = (), advice: str = "") -> None:
        rows = self.uneven()
        self.reject(
            rows[~np.isin(self.counts[rows], also_allowed)],
            lambda row: f"expected {self.width} fields but found {self.counts[row]}{advice}",
        )


def is_utf8(data: bytearray) -> bool:
    if data.isascii():
        return True
    whole = Slices(np.frombuffer(data, np.uint8), np.array([0]), np.array([len(data)]))
    try:
        whole.to_series(checked=False).cast(pl.String)
    except pl.exceptions.PolarsError:
        return False
    return True


def undecodable(records: Slices) -> Iterator[int]:
    for row in range(len(records)):
        try:
            records.item(row).decode()
        except UnicodeDecodeError:
            yield row
