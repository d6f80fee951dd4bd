"""What quotes, `NULL`, `NA` and backslashes mean in a delimited file, and the text of its cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NoReturn

import numpy as np
import polars as pl

from wikiflow.core.errors import InputError
from wikiflow.core.slices import Integers, Mask, Slices
from wikiflow.formats.missing import MISSING_WORDS
from wikiflow.formats.tables.fields import Records
from wikiflow.formats.tables.quoting import Quoted, quoted_field

FORMULA_START = r"[=+\-@\t\r]"

_NULLS = (b"NULL", rb"\N")
_MISSING_WORDS = [word.encode() for word in MISSING_WORDS]
_ESCAPES = {r"\\": "\\", r"\t": "\t", r"\n": "\n", r"\0": "\0"}
_ESCAPED = r"^(?:[^\\]*\\[\\tn0])+[^\\]*$"
_NUMERIC = re.compile(rb'"?[-+]?\d[\d.:TZ +-]*"?')
_ZONED_TIME = re.compile(rb"\d\dT\d\d:\d\d:\d\d(\.\d+)?Z")
_QUOTED_NAMES = re.compile(rb'(?:"[^"]*+"[\t,;|]?)++\s*')
_BARE_TEXT = re.compile(rb"(?<![^\t,;|\n])(?!(?:NA|NaN|Inf|TRUE|FALSE)\b)[A-Za-z\x80-\xff]")
_ROUND_NUMBER = r"^-?[1-9](?:[.,][0-9]+)?e\+(?:0[5-9]|1[0-4])$"
_NULL_CELL = re.compile(rb"(?:NULL|\\N)(?=[\t,;|\r\n])")


@dataclass(frozen=True)
class Dialect:
    """None leaves a question open: a selected cell whose two readings differ then stops the run."""

    quotes: bool | None = True
    nulls: bool | None = False
    escapes: bool | None = False
    guard: str = ""  # what its writer put before text that a spreadsheet would run
    from_r: bool = False  # all text is quoted, so a bare NA is missing and a bare 1e+05 a number


NAMED = {
    "csv": Dialect(),
    "quarry": Dialect(guard="\t"),
    "mysql": Dialect(quotes=False, nulls=True, escapes=True),
    "plain": Dialect(quotes=False),
    "r": Dialect(from_r=True),
}


def choose_dialect(header: bytes, body: bytes, separator: bytes, width: int) -> Dialect:
    """What a file's header line and first records settle."""
    guard = "\t" if header.endswith(b"\r\n") else ""
    nulls = _has_numeric_nulls(body, separator, width)
    quotes = True if separator != b"\t" or b'"' in header else _uses_quotes(body, width)
    if quotes:
        return Dialect(nulls=nulls, guard=guard, from_r=_quotes_all_text(header, body, separator))
    if nulls:
        return NAMED["mysql"]
    # mysql would have doubled a lone backslash, and it prints no time with a T and a Z.
    lone_backslash = b"\\" in body and b"\\" in re.sub(rb"\\[\\tn0N]", b"", body)
    escapes = False if lone_backslash or _ZONED_TIME.search(body, 0, 1024) else None
    return Dialect(quotes, None, escapes)


def _quotes_all_text(header: bytes, body: bytes, separator: bytes) -> bool:
    if not _QUOTED_NAMES.fullmatch(header):
        return False
    bare = quoted_field(separator, unfinished=True).sub(b"", body[:4096].rpartition(b"\n")[0] + b"\n")
    return not _BARE_TEXT.search(bare)


def _uses_quotes(body: bytes, width: int) -> bool | None:
    if b'"' not in body:
        return None
    pattern = quoted_field(b"\t")
    plain_fits = all(line.count(b"\t") == width - 1 for line in body.split(b"\n") if line.strip())
    if b'"' in pattern.sub(b"", body):  # no CSV writer leaves a stray quote
        return False if plain_fits else None
    fields = [field[1:-1] for field in pattern.findall(body)]
    if any(b'""' in field for field in fields) or (
        not plain_fits and any(b"\t" in field or b"\n" in field for field in fields)
    ):
        return True
    return None


def _has_numeric_nulls(body: bytes, separator: bytes, width: int) -> bool:
    """Whether NULL stands in a column that otherwise holds only numbers or times."""
    if b"N" not in body or (b"NULL" not in body and rb"\N" not in body) or not _NULL_CELL.search(body):
        return False
    rows = [row for line in body.splitlines() if len(row := line.split(separator)) == width]
    for column in zip(*rows, strict=True):
        others = [cell for cell in column if cell not in _NULLS]
        if len(others) < len(column) > 1 and all(map(_NUMERIC.fullmatch, others)):
            return True
    return False


def check_merged_rows(records: Records, quoted: Quoted) -> None:
    """With quotes in doubt, refuse to let them hide a tab in lines that are whole rows as they stand."""
    rows = records.rows_at(quoted.hidden_separators())
    whole = records.whole(rows)
    for place, row in enumerate(rows):
        lines = whole.item(place).split(b"\n")
        if all(line.count(b"\t") == records.width - 1 for line in lines if line.strip()):
            _ask(records, row, "a quote could enclose a field or be plain data")


def _ask(records: Records, row: int, doubt: str) -> NoReturn:
    raise InputError(
        f"{records.where(row)}: {doubt}. Say which with --dialect: csv (quotes enclose fields, as wikiflow, "
        "pandas and R write them), mysql (NULL and backslash escapes) or plain (all text is data)."
    )


def read_cells(
    records: Records, field: int, dialect: Dialect, quoted_empty: bool = False, numeric_ids: bool = False
) -> pl.Series:
    """One column's text. An empty cell is null, unless it is `""` and `quoted_empty` keeps that."""
    cells, quoted = records.cells(field)
    data = records.text.data
    if numeric_ids and (b"N" in data or b"n" in data):
        cells = _emptied(cells, _rows_among(cells, _MISSING_WORDS))
    if (dialect.nulls is not False or dialect.from_r) and b"N" in data:
        cells = _without_nulls(records, cells, quoted, dialect)
    texts = cells.to_series()
    if dialect.from_r and b"+" in data:
        texts = _in_digits(texts, quoted)
    if quoted is not None:
        if dialect.quotes is None:
            needless = pl.Series(quoted) & ~texts.str.contains_any(['"', "\t", "\n", "\r"])
            _ask_about(records, texts, needless, "the quotes around {!r} could enclose it or be part of it")
        has_quotes = texts.str.contains('["]').any()  # as a class, it is faster than the literal
        unquoted = texts.str.replace_all('""', '"', literal=True) if has_quotes else texts
        unquoted = unquoted.fill_null("") if quoted_empty else unquoted
        texts = texts if unquoted is texts else unquoted.zip_with(pl.Series(quoted), texts)
    if dialect.escapes and b"\\" in data:
        texts = texts.str.replace_many(_ESCAPES)
    elif dialect.escapes is None and b"\\" in data:
        escaped = texts.str.contains(_ESCAPED) & ~pl.Series(
            np.zeros(len(texts), bool) if quoted is None else quoted
        )
        _ask_about(records, texts, escaped, "the backslash in '{}' could be an escape or plain data")
    if dialect.guard and dialect.guard.encode() in data and texts.str.starts_with(dialect.guard).any():
        texts = texts.str.replace(f"^{dialect.guard}('*{FORMULA_START})", "$1")
    return texts


def _without_nulls(records: Records, cells: Slices, quoted: Mask | None, dialect: Dialect) -> Slices:
    rows = _rows_among(cells, _NULLS * (dialect.nulls is not False) + (b"NA",) * dialect.from_r)
    rows = rows if quoted is None else rows[~quoted[rows]]
    if len(rows) and dialect.nulls is None:
        _ask(records, rows[0], f"{cells.item(rows[0]).decode()} could be a missing value or a text")
    return _emptied(cells, rows)


def _in_digits(texts: pl.Series, quoted: Mask | None) -> pl.Series:
    """R writes 100000 as 1e+05."""
    rows = texts.str.contains(_ROUND_NUMBER).arg_true().to_numpy()
    rows = rows if quoted is None else rows[~quoted[rows]]
    return (
        texts.scatter(rows, [f"{Decimal(text.replace(',', '.')):f}" for text in texts[rows]])
        if len(rows)
        else texts
    )


def _rows_among(cells: Slices, words: Sequence[bytes]) -> Integers:
    is_initial = np.zeros(256, np.bool_)
    is_initial[[word[0] for word in words]] = True
    rows = np.flatnonzero(is_initial.take(cells.data.take(cells.starts)))
    return rows[np.logical_or.reduce(list(map(cells[rows].equal_to, words)))] if len(rows) else rows


def _emptied(cells: Slices, rows: Integers) -> Slices:
    if not len(rows):
        return cells
    ends = cells.ends.copy()
    ends[rows] = cells.starts[rows]
    return replace(cells, ends=ends)


def _ask_about(records: Records, texts: pl.Series, doubtful: pl.Series, doubt: str) -> None:
    if doubtful.any():
        row = doubtful.arg_true()[0]
        _ask(records, row, doubt.format(texts[row][:80]))
