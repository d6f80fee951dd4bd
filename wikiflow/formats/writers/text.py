"""TSV, CSV and JSON lines."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from wikiflow.core.counters import count
from wikiflow.formats.as_text import as_text, in_seconds
from wikiflow.formats.writers.times import format_times

GUARDED_CELLS = "cells guarded against running as formulas"

# Apostrophes before a formula get one more, so that reading the file back can undo the guard.
_FORMULA = r"^'*[=+\-@\t\r]"
_PLAIN_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"


class Pieces(io.RawIOBase):
    """A file that keeps what it is given, with no copy."""

    def __init__(self) -> None:
        self.pieces: list[bytes] = []

    def write(self, data: Any) -> int:
        self.pieces.append(bytes(data))
        return len(data)

    def writable(self) -> bool:
        return True


@dataclass
class TextSink:
    """`to_text` gives a batch's lines, and `to_header` the line that goes before the first batch."""

    emit: Callable[[bytes], object]
    to_text: Callable[[pl.DataFrame], list[bytes]]
    to_header: Callable[[list[str]], list[bytes]] | None

    def encode(self, batch: pl.DataFrame) -> tuple[list[str], list[bytes]]:
        return batch.columns, self.to_text(batch)

    def write(self, encoded: tuple[list[str], list[bytes]]) -> None:
        names, pieces = encoded
        if self.to_header and names:
            pieces, self.to_header = self.to_header(names) + pieces, None
        for piece in pieces:
            self.emit(piece)


@dataclass
class Delimited:
    """CSV-style quotes where needed, and missing values as empty fields."""

    separator: str
    guard_formulas: bool = False
    _expects_quotes = False  # only a guess, from the last batch

    def header(self, names: list[str]) -> list[bytes]:
        return self.lines(pl.DataFrame([pl.Series(name, [name]) for name in names]))

    def lines(self, batch: pl.DataFrame) -> list[bytes]:
        if batch.is_empty():
            return []
        cells = pl.DataFrame([self._cells(column) for column in batch.iter_columns()])
        # Checking the whole text afterwards is much cheaper than checking each cell for what needs quotes.
        if not self._expects_quotes and not any(map(_has_empty_text, batch)):
            text = self._written(cells, "never")
            if sum(map(self._special_bytes, text)) == cells.height * cells.width:
                return text
        text = self._written(cells, "necessary")
        self._expects_quotes = any(b'"' in piece for piece in text)
        return text

    def _written(self, cells: pl.DataFrame, quotes: Literal["never", "necessary"]) -> list[bytes]:
        output = Pieces()
        cells.write_csv(output, separator=self.separator, include_header=False, quote_style=quotes)  # type: ignore[call-overload]
        return output.pieces

    def _special_bytes(self, text: bytes) -> int:
        """At least one for each cell's end, and more if there is a quote or any cell holds such an end."""
        data = np.frombuffer(text, np.uint8)
        special = data <= ord("\r")
        if self.separator > "\r":
            special |= data == ord(self.separator)
        return int(np.count_nonzero(special)) + (b'"' in text)

    def _cells(self, column: pl.Series) -> pl.Series:
        if column.dtype.is_nested() or column.dtype == pl.Binary:
            column = as_text(column)
        if self.guard_formulas and column.dtype in (pl.String, pl.Categorical, pl.Enum):
            return _guarded(column.cast(pl.String))
        return _printable(column)


def _has_empty_text(column: pl.Series) -> bool:
    """Quotes tell it from a missing value."""
    is_text = column.dtype in (pl.String, pl.Binary, pl.Categorical, pl.Enum)
    return is_text and (as_text(column) == "").any()


def json_lines(batch: pl.DataFrame) -> list[bytes]:
    output = Pieces()
    if not batch.is_empty():
        columns = (
            as_text(column) if column.dtype == pl.Binary else column for column in batch.iter_columns()
        )
        pl.DataFrame(list(map(_printable, columns))).write_ndjson(output)  # type: ignore[call-overload]
    return output.pieces


def _printable(column: pl.Series) -> pl.Series:
    return format_times(column) if column.dtype == pl.Datetime else in_seconds(column)


def _guarded(texts: pl.Series) -> pl.Series:
    risky = texts.str.contains(_FORMULA)
    if not risky.any():
        return texts
    risky = (risky & ~texts.str.contains(_PLAIN_NUMBER)).fill_null(False)
    count(GUARDED_CELLS, int(risky.sum()))
    return ("'" + texts).zip_with(risky, texts).alias(texts.name)
