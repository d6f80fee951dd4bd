"""Pairs as CSV or JSON lines. Text needs no column types, so each cell is written as what it is."""

import json
import math
import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import polars as pl

from wikiflow.core.records.batches import TypedPairs
from wikiflow.core.records.cells import column_of, kinds_of, plain, refusal
from wikiflow.core.records.frames import to_columns

_CSV_LINE = re.compile(rb'((?:[^"\n]++|"[^"]*+")*+)\n')
_JSON_LINE = re.compile(rb'\{"v":(.*)\}\n')


class PairsAsText:
    """A sink for pairs, round the format's own `TextSink`. The first pair names the columns."""

    def __init__(self, table: Any, as_json: bool) -> None:
        self._table, self._as_json = table, as_json
        self._names: list[str] = []

    def encode(self, batch: TypedPairs) -> TypedPairs:
        return batch

    def write(self, encoded: TypedPairs) -> None:
        columns = to_columns(encoded, self._names)
        self._names = list(columns)
        if all(map(self._is_simple, columns.values())):
            frame = pl.DataFrame([column_of(name, None, cells) for name, cells in columns.items()])
            self._table.write(self._table.encode(frame))
        else:
            self._table.write((self._names, [self._lines(columns)]))

    def _lines(self, columns: dict[str, list[Any]]) -> bytes:
        rows = zip(*(self._texts(name, cells) for name, cells in columns.items()), strict=True)
        form = b",".join(b'"%s":%%s' % name.encode() if self._as_json else b"%s" for name in columns)
        form = b"{%s}\n" % form if self._as_json else form + b"\n"
        return b"".join([form % row for row in rows])

    def _is_simple(self, cells: list[Any]) -> bool:
        """Whether the format's own writer keeps all of them."""
        kinds = kinds_of(cells)
        if kinds == {int}:
            return max(map(abs, filter(None, cells)), default=0) < 1 << 63
        if kinds == {float}:
            return not self._as_json or math.isfinite(sum(filter(None, cells)))
        return len(kinds) <= 1 and kinds <= {str, bytes, bool, date, datetime}

    def _texts(self, name: str, cells: list[Any]) -> list[bytes]:
        """The cells of each type are written together, and so just as in a batch of that type alone."""
        values = [self._value(name, cell) for cell in cells]
        texts: dict[type, Iterator[bytes]] = {}
        for kind in set(map(type, values)):
            like = [value for value in values if type(value) is kind]
            if kind is _Json and self._as_json:
                texts[kind] = (text.encode() for text in column_of(name, None, list(map(str, like))))
            else:
                lines = b"".join(self._table.to_text(column_of(name, None, like).to_frame("v")))
                texts[kind] = iter((_JSON_LINE if self._as_json else _CSV_LINE).findall(lines))
        return [next(texts[type(value)]) for value in values]

    def _value(self, name: str, cell: Any) -> Any:
        try:
            value = plain(cell)
            if isinstance(value, list | dict) or (type(value) is int and abs(value) >= 1 << 63):
                return _Json(_ENCODERS[self._as_json](value))
            if self._as_json and type(value) is float:
                _ENCODERS[True](value)
        except (TypeError, ValueError) as error:
            raise refusal(name, cell, error) from None
        return _scalar_text(value) if isinstance(value, Decimal) else value


class _Json(str):
    """Text that is JSON already."""


def _scalar_text(value: Any) -> str | float:
    """For what JSON has no type of."""
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, timedelta):
        return value.total_seconds()
    return value.decode() if isinstance(value, bytes) else str(value.isoformat())


# JSON proper has no NaN or infinity.
_ENCODERS = {
    strict: json.JSONEncoder(
        ensure_ascii=False, allow_nan=not strict, separators=(",", ":"), default=_scalar_text
    ).encode
    for strict in (False, True)
}
