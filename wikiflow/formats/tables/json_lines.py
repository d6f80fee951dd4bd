"""JSON lines: an object on each line. Its keys are the columns, and values are read as text."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from wikiflow.core.counters import RECORDS_READ, count
from wikiflow.core.errors import InputError
from wikiflow.formats.blocks import after_last_line
from wikiflow.formats.reader import ReadOptions
from wikiflow.formats.tables.columns import make_batch
from wikiflow.formats.tables.fields import EMPTY_ROWS, Records
from wikiflow.formats.tables.lines import Lines, Text
from wikiflow.formats.tables.spellings import FIRST_VALUES
from wikiflow.formats.tables.text_table import Field, TextTable

# It matches up to the first object, past a byte-order mark and comments.
FIRST_OBJECT = re.compile(rb'(?:\xef\xbb\xbf)?(?:\s*+(?:#|//|```).*+)*+\s*+(?=\{\s*["}])')

SURE_NESTING = 500  # Polars and Python's json give up somewhere deeper


def _finite(text: str) -> float | None:
    return number if math.isfinite(number := float(text)) else None


def _object(line: bytes) -> dict[str, Any] | None:
    """Python's NaN and Infinity are no JSON, but its json module writes them: they are missing values."""
    try:
        value = json.loads(line.decode("utf-8-sig"), parse_constant=_finite, parse_float=_finite)
    except ValueError, RecursionError:
        return None
    return value if isinstance(value, dict) else None


@dataclass(frozen=True)
class JsonParser:
    fields: tuple[Field, ...]
    keys: tuple[str, ...]
    all_keys: bool  # the job wants every column, so it must not miss one that comes late
    exact: bool
    one_line_each, reads_few = True, False

    def cut(self, data: bytearray) -> int:
        return after_last_line(data)

    def __call__(self, text: Text) -> pl.DataFrame:
        records = Records(text, b"\n", 1, quotes=False)
        count(RECORDS_READ, len(records))
        odd = np.flatnonzero(records.first_bytes() != ord("{"))
        lines = records.whole(odd)
        records.drop(odd[[not lines.item(row).strip() for row in range(len(odd))]], EMPTY_ROWS)
        data = bytes(text.data.lstrip())
        frame = self._read(data) if data.startswith(b"{") else None
        if frame is None or frame.height != len(records):
            frame = self._read(data := _mended(records))
        if frame is None:
            raise InputError(f"{records.where(0)}: a value here or soon after is too large or deeply nested.")
        if self.all_keys and data:
            self._check_keys(data, records)
        columns = {field: frame[self.keys[field.place]] for field in self.fields}
        if b"\\" in data:
            columns = {field: _with_escapes(texts, records) for field, texts in columns.items()}
        return make_batch(
            {
                one.name: (texts, one.time) if one.time else self._cells(texts)
                for one, texts in columns.items()
            },
            records.where,
        )

    def _cells(self, texts: pl.Series) -> pl.Series:
        return texts if self.exact else texts.set((texts == "").fill_null(False), None)

    def _read(self, data: bytes) -> pl.DataFrame | None:
        schema = {self.keys[field.place]: pl.String for field in self.fields}
        try:
            return pl.read_ndjson(data, schema=schema) if data else pl.DataFrame(schema=schema)
        except pl.exceptions.PolarsError:
            return None

    def _check_keys(self, data: bytes, records: Records) -> None:
        try:
            keys = pl.scan_ndjson(data, infer_schema_length=None).collect_schema().names()
        except pl.exceptions.PolarsError:  # it insists on one type for each key
            keys = [key for line in data.split(b"\n") for key in _object(line) or ()]
        if late := next((key for key in keys if key not in self.keys), None):
            lines = records.whole()
            row = next((row for row in range(len(lines)) if late in (_object(lines.item(row)) or ())), 0)
            raise InputError(
                f"{records.where(row)}: the key {late!r} is not in the file's first lines, which set its "
                f"columns. Name the keys to read, as in --columns {','.join([*self.keys, late])}."
            )


def _with_escapes(texts: pl.Series, records: Records) -> pl.Series:
    """Polars leaves the backslashes and control characters within a nested value unescaped."""
    rows = (texts.str.starts_with("{") | texts.str.starts_with("[")).arg_true().to_numpy().astype(np.int64)
    lines = records.whole(rows)
    escaped = ((row, line) for place, row in enumerate(rows) if b"\\" in (line := lines.item(place)))
    values = ((row, (_object(line) or {}).get(texts.name)) for row, line in escaped)
    nested = {row: _as_json(value) for row, value in values if isinstance(value, list | dict)}
    return texts.clone().scatter(list(nested), list(nested.values())) if nested else texts


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()


def _why_no_object(line: bytes) -> str:
    problem = f"{line[:60].decode(errors='replace')!r} is not a whole JSON object"
    may_be_deep = line.count(b"[") + line.count(b"{") > SURE_NESTING
    return problem + f", or is nested deeper than the limit of {SURE_NESTING} levels" * may_be_deep


def _mended(records: Records) -> bytes:
    """Reject the lines that are no objects, and give the others as strict JSON."""
    records.reject_undecodable()
    lines = records.whole()
    objects = [_object(lines.item(row)) for row in range(len(lines))]
    bad = np.flatnonzero([value is None for value in objects])
    records.reject(bad, lambda row: _why_no_object(lines.item(row)))
    return "\n".join(_as_json(value) for value in objects if value is not None).encode()


class JsonLinesReader(TextTable):
    def __init__(
        self, lines: Lines, head: bytes, options: ReadOptions, names: Sequence[str], exact: bool
    ) -> None:
        start = preamble.end() if (preamble := FIRST_OBJECT.match(head)) else 0
        objects = [value for line in head[start:].split(b"\n") if line and (value := _object(line))]
        self._keys = tuple(names or dict.fromkeys(key for value in objects for key in value))
        if not self._keys:
            raise InputError(
                f"{lines.content.name} starts like JSON, but its first lines hold no whole object. "
                "Write one object on each line, as `jq -c` does."
            )
        super().__init__(lines, self._keys, options, head, start)
        self._first: Sequence[Mapping[str, Any]] = objects[:FIRST_VALUES]
        self._named, self._exact = bool(names), exact

    def parser(self, fields: tuple[Field, ...], peeking: bool = False) -> JsonParser:
        whole = {field.place for field in fields if not field.time} == set(range(len(self._keys)))
        return JsonParser(fields, self._keys, whole and not (self._named or peeking), self._exact)

    def require_plain(self, column: str) -> None:
        if any(isinstance(value.get(column), list | dict) for value in self._first):
            raise InputError(
                f"{self.name}: {column!r} holds objects or lists, not plain values. Bring the part that you "
                f"need to the top first, as in jq -c '.{column} = .{column}.name'."
            )

    def first_values(self, place: int) -> Iterator[str]:
        return (str(value.get(self._keys[place])) for value in self._first)
