"""Finding the records and fields of delimited text.

Polars' CSV reader pads short rows, lets a stray quote merge rows, and takes some first bytes for
compression. So the separators are found with NumPy, which gives every row's field count and position.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl

from wikiflow.core.counters import count, report_bad
from wikiflow.core.slices import Bytes, Integers, Mask, Slices
from wikiflow.formats.tables.bitmaps import SetBits, bitmaps, places, set_bits
from wikiflow.formats.tables.lines import Text
from wikiflow.formats.tables.quoting import LINE_FEED, QUOTE, RETURN, Quoted

EMPTY_ROWS = "empty rows"
NOT_UTF8 = "the text is not UTF-8. Name its encoding with --encoding, such as cp1252 or utf-16"


class Records:
    """The records of a Text. Each field ends at a mark: a separator or line feed outside quotes."""

    def __init__(self, text: Text, separator: bytes, width: int, quotes: bool, few: bool = False) -> None:
        """If `few` of the fields will be read, the marks are only counted, and located on demand."""
        self.text, self.separator, self.width = text, separator, width
        self.data = np.frombuffer(text.data, np.uint8)
        self.quoted = Quoted(text.data, separator) if quotes and b'"' in text.data else None
        self.has_returns = b"\r" in text.data
        self._first_bytes: Bytes | None = None
        self._located: dict[int, Integers] = {}  # a field's end in each record, where marks are only counted
        self._marks: Integers | SetBits
        afters = self._count_marks() if few else self._list_marks()
        # Each record's first field. None while the marks are a whole grid, which is cheaper to slice.
        self._firsts: Integers | None = None
        self.counts: Integers = np.broadcast_to(width, len(self._marks) // width)
        if afters is not None:
            self.counts = np.diff(afters, prepend=0)
            self._firsts = afters - self.counts
        self._even = afters is None or bool((self.counts == width).all())

    def _count_marks(self) -> Integers:
        """Returns the number of marks up to each record's end."""
        separators, line_feeds = (
            self.quoted.outside if self.quoted else bitmaps(self.data, self.separator + b"\n")
        )
        self._marks, ends = SetBits(separators | line_feeds), set_bits(line_feeds)
        self._located[-1] = np.append(-1, ends)[:-1]
        return self._marks.before(ends) + 1

    def _list_marks(self) -> Integers | None:
        """Returns the same, unless every record has the right number."""
        if self.quoted:
            self._marks = set_bits(np.bitwise_or(*self.quoted.outside))
        else:
            data = pl.Series(self.data)
            self._marks = places((data == LINE_FEED) | (data == self.separator[0]))
        line_feeds = self.data.take(self._marks, mode="wrap") == LINE_FEED
        fits = len(line_feeds) == np.count_nonzero(line_feeds) * self.width
        return (
            None
            if fits and line_feeds[self.width - 1 :: self.width].all()
            else np.flatnonzero(line_feeds) + 1
        )

    def __len__(self) -> int:
        return len(self.counts)

    def _first_fields(self, rows: Integers | None = None) -> Integers:
        if self._firsts is None:
            return (np.arange(len(self)) if rows is None else rows) * self.width
        return self._firsts if rows is None else self._firsts.take(rows)

    def _ends(self, field: int | Integers, rows: Integers | None) -> Integers:
        if rows is None and isinstance(field, int):
            if isinstance(self._marks, SetBits):
                return self._locate(self._marks, field)
            if self._firsts is None:
                return self._marks[field :: self.width].copy()
        return self._marks.take(self._first_fields(rows) + field)

    def _starts(self, field: int | Integers, rows: Integers | None) -> Integers:
        if rows is None and isinstance(field, int):
            if isinstance(self._marks, SetBits):
                return self._locate(self._marks, field - 1) + 1
            if self._firsts is None and field:
                return self._marks[field - 1 :: self.width] + 1
            if self._firsts is None:
                starts = np.zeros(len(self), np.int64)
                np.add(self._marks[self.width - 1 : -1 : self.width], 1, out=starts[1:])
                return starts
        fields = self._first_fields(rows) + field
        return np.where(fields > 0, self._marks.take(np.maximum(fields - 1, 0)) + 1, 0)

    def _locate(self, marks: SetBits, field: int) -> Integers:
        if field not in self._located:
            numbers = self._first_fields() + field
            if field - 1 in self._located or field - 2 in self._located:
                self._located[field] = marks.following(self._locate(marks, field - 1) + 1, numbers)
            else:
                self._located[field] = marks.take(numbers)
        return self._located[field]

    def _between(self, first: int | Integers, last: int | Integers, rows: Integers | None) -> Slices:
        starts, ends = self._starts(first, rows), self._ends(last, rows)
        if self.has_returns and not (self._even and isinstance(last, int) and last < self.width - 1):
            ends = ends - ((self.data.take(ends - 1) == RETURN) & (self.data.take(ends) == LINE_FEED))
        return Slices(self.data, starts, ends)

    def raw(self, field: int, rows: Integers | None = None) -> Slices:
        """One field of each record, quotes and all. It is empty where a record has too few."""
        if self._even:
            return self._between(field, field, rows)
        counts = self.counts if rows is None else self.counts.take(rows)
        present = np.minimum(field, counts - 1)
        cells = self._between(present, present, rows)
        return Slices(self.data, np.where(field < counts, cells.starts, cells.ends), cells.ends)

    def cells(self, field: int, rows: Integers | None = None) -> tuple[Slices, Mask | None]:
        """One field of each record without its enclosing quotes, and which had them."""
        raw = self.raw(field, rows)
        if not self.quoted:
            return raw, None
        quoted = self.data.take(raw.starts) == QUOTE
        if self.quoted.openings is not None:
            quoted &= np.isin(raw.starts, self.quoted.openings)
        return (
            (Slices(self.data, raw.starts + quoted, raw.ends - quoted), quoted)
            if quoted.any()
            else (raw, None)
        )

    def whole(self, rows: Integers | None = None, first_field: int = 0) -> Slices:
        return self._between(first_field, (self.counts if rows is None else self.counts[rows]) - 1, rows)

    def starts(self) -> Integers:
        return self._starts(0, None)

    def rows_starting(self, starts: bytes) -> Integers:
        """The rows whose first byte is one of these."""
        first_bytes = self.first_bytes()
        occurring = filter(first_bytes.tobytes().__contains__, set(starts))
        return np.flatnonzero(np.logical_or.reduce([first_bytes == start for start in occurring]))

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
        return self.text.where(int(self._starts(0, np.array([row]))[0]))

    def keep(self, rows: Integers) -> None:
        self._firsts, self.counts = self._first_fields(rows), self.counts[rows]
        self._located = {field: ends.take(rows) for field, ends in self._located.items()}
        self._first_bytes = None
        self._even = self._even or bool((self.counts == self.width).all())

    def drop(self, rows: Integers, counter: str | None = None) -> None:
        if len(rows):
            kept = np.ones(len(self), np.bool_)
            kept[rows] = False
            self.keep(np.flatnonzero(kept))
            if counter:
                count(counter, len(rows))

    def reject(self, rows: Integers, why: Callable[[int], str]) -> None:
        """Drop bad records."""
        report_bad(len(rows), (f"{self.where(row)}: {why(row)}" for row in rows))
        self.drop(rows)

    def reject_undecodable(self) -> None:
        if not is_utf8(self.data):
            self.reject(np.fromiter(undecodable(self.whole()), np.int64), lambda _: NOT_UTF8)

    def reject_uneven(self, also_allowed: Sequence[int] = ()) -> None:
        if not len(rows := self.uneven()):
            return
        self.reject(
            rows[~np.isin(self.counts[rows], also_allowed)],
            lambda row: f"expected {self.width} fields but found {self.counts[row]}",
        )


def is_utf8(data: Bytes) -> bool:
    if data.max(initial=0) < 0x80:
        return True
    try:
        Slices(data, np.array([0]), np.array([len(data)])).to_series(checked=False).cast(pl.String)
    except pl.exceptions.PolarsError:
        return False
    return True


def undecodable(records: Slices) -> Iterator[int]:
    for row in range(len(records)):
        try:
            records.item(row).decode()
        except UnicodeDecodeError:
            yield row
