"""Wikimedia's mediawiki_history files, as revisions with the columns of a dump."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from wikiflow.core.counters import RECORDS_READ, count, report_bad
from wikiflow.core.errors import InputError, UsageError
from wikiflow.core.slices import Mask, Slices
from wikiflow.core.source import Source
from wikiflow.formats.dump.columns import REVISION_SCHEMA
from wikiflow.formats.reader import Reader, Select
from wikiflow.formats.tables.columns import TimeColumn, make_batch
from wikiflow.formats.tables.fields import EMPTY_ROWS, Records, undecodable
from wikiflow.formats.tables.lines import Lines, LineSource, Part, Text
from wikiflow.formats.tables.spellings import TimeStyle
from wikiflow.formats.users import user_kinds

OTHER_EVENTS = "user and page events"
WIDTHS = (70, 74, 76, 78)

# Each layout put new columns in the middle. These are the positions in each, counted from 1.
_POSITIONS = {
    "wiki_db": (1, 1, 1, 1),
    "event_entity": (2, 2, 2, 3),
    "event_timestamp": (4, 4, 4, 5),
    "event_comment": (5, 5, 5, 6),
    "event_user_id": (6, 6, 6, 7),
    "event_user_text_historical": (7, 7, 8, 9),
    "event_user_text": (8, 8, 9, 10),
    "event_user_is_bot_by_historical": (13, 13, 14, 15),
    "event_user_is_bot_by": (14, 14, 15, 16),
    "page_id": (24, 26, 27, 29),
    "page_title_historical": (25, 27, 28, 30),
    "page_title": (26, 28, 29, 31),
    "page_namespace_historical": (27, 29, 30, 32),
    "page_namespace": (29, 31, 32, 34),
    "revision_id": (53, 57, 59, 61),
    "revision_parent_id": (54, 58, 60, 62),
    "revision_minor_edit": (55, 59, 61, 63),
    "revision_text_bytes": (58, 62, 64, 66),
    "revision_text_sha1": (60, 64, 66, 68),
}
_FIRST_ROW = re.compile(rb"\w+\t(?:\d*\t)?(?:revision|user|page)\t[\w-]+\t\d{4}-\d\d-\d\d [\d:.]+\t")
_MIN_WIDTH = 40
_ESCAPES = {r"\t": "\t", r"\n": "\n", r"\r": "\r"}

SCHEMA = pl.Schema(REVISION_SCHEMA | {"is_bot": pl.Boolean(), "checksum": pl.String()})


class _Revisions:
    """The dump's columns for some revision events. A value that can't be read makes its row `bad`."""

    def __init__(self, records: Records) -> None:
        self._records, self._layout = records, WIDTHS.index(records.width)
        self.bad: dict[int, str] = {}

    def cells(self, name: str) -> Slices:
        return self._records.raw(_POSITIONS[name][self._layout] - 1)

    def current(self, name: str) -> Slices:
        """Deleted pages and anonymous users have only the value from the time of the event."""
        now, then = self.cells(name), self.cells(f"{name}_historical")
        known = now.sizes > 0
        return Slices(
            now.data, np.where(known, now.starts, then.starts), np.where(known, now.ends, then.ends)
        )

    def text(self, name: str) -> pl.Series:
        """Only what is read is checked to be UTF-8: it is a small part of each row."""
        cells = self.current(name) if f"{name}_historical" in _POSITIONS else self.cells(name)
        try:
            return cells.to_series(checked=False).cast(pl.String)
        except pl.exceptions.PolarsError:
            self.bad |= dict.fromkeys(undecodable(cells), f"{name} is not UTF-8, so the file is damaged")
            return pl.Series(dtype=pl.String).clear(len(cells))

    def number(self, name: str, smallest: int = 1) -> pl.Series:
        """Null below `smallest`, as 0 and -1 stand for unknown."""
        texts = self.text(name)
        numbers = texts.cast(pl.Int64, strict=False)
        if numbers.null_count() > texts.null_count():
            for row in (numbers.is_null() & texts.is_not_null()).arg_true():
                self.bad[row] = f"{name} {texts[row][:40]!r} is not a whole number"
        least = numbers.min()
        return (
            numbers.set(numbers < smallest, None) if isinstance(least, int) and least < smallest else numbers
        )

    def times(self) -> TimeColumn:
        self.text("event_timestamp")
        return self.cells("event_timestamp"), TimeStyle()

    @cached_property
    def user_id(self) -> pl.Series:
        return self.number("event_user_id")

    @cached_property
    def user_text(self) -> pl.Series:
        return self.text("event_user_text")


_COLUMNS: dict[str, Callable[[_Revisions], pl.Series | TimeColumn]] = {
    "wiki": lambda rows: rows.text("wiki_db"),
    "page_id": lambda rows: rows.number("page_id"),
    "namespace": lambda rows: rows.number("page_namespace", smallest=-2),
    "title": lambda rows: rows.text("page_title").str.replace_all("_", " ", literal=True),
    "rev_id": lambda rows: rows.number("revision_id"),
    "parent_id": lambda rows: rows.number("revision_parent_id"),
    "timestamp": _Revisions.times,
    "user_id": lambda rows: rows.user_id,
    "user_text": lambda rows: rows.user_text,
    "user_kind": lambda rows: user_kinds(rows.user_id, rows.user_text),
    "minor": lambda rows: pl.Series(rows.cells("revision_minor_edit").equal_to(b"true")),
    "bytes": lambda rows: rows.number("revision_text_bytes", smallest=0),
    "sha1": lambda rows: rows.text("revision_text_sha1"),
    "checksum": lambda rows: rows.text("revision_text_sha1"),
    "comment": lambda rows: rows.text("event_comment").str.replace_many(_ESCAPES),
    "is_bot": lambda rows: pl.Series(rows.current("event_user_is_bot_by").sizes > 0),
}


@dataclass(frozen=True)
class HistoryParser:
    width: int
    columns: tuple[tuple[str, str], ...]  # each one's name in the batch, and in SCHEMA
    one_line_each = reads_few = True

    def cut(self, data: bytearray) -> int:
        return data.rfind(b"\n") + 1

    def __call__(self, text: Text) -> pl.DataFrame:
        records = Records(text, b"\t", self.width, quotes=False, few=True)
        count(RECORDS_READ, len(records))
        if len(uneven := records.uneven()):
            records.drop(uneven[records.whole(uneven).sizes == 0], EMPTY_ROWS)
            records.reject_uneven()
        _keep_revisions(records)
        columns, bad = self._columns(records)
        while bad:
            records.reject(np.array(sorted(bad)), bad.__getitem__)
            columns, bad = self._columns(records)
        return make_batch(columns, records.where)

    def _columns(self, records: Records) -> tuple[dict[str, pl.Series | TimeColumn], dict[int, str]]:
        rows = _Revisions(records)
        return {name: _COLUMNS[column](rows) for name, column in self.columns}, rows.bad


def _keep_revisions(records: Records) -> None:
    entities = _Revisions(records).cells("event_entity")
    revisions: Mask = entities.equal_to(b"revision")
    others = np.flatnonzero(~revisions)
    unknown = others[~(entities[others].equal_to(b"user") | entities[others].equal_to(b"page"))]
    report_bad(
        len(unknown), (f"{records.where(row)}: it is no revision, user or page event" for row in unknown)
    )
    if len(others):
        count(OTHER_EVENTS, len(others) - len(unknown))
        records.keep(np.flatnonzero(revisions))


@dataclass(frozen=True)
class HistoryReader(Reader):
    kind = "revisions"
    schema = SCHEMA

    name: str
    lines: Lines
    width: int

    @property
    def usual_columns(self) -> list[str]:
        return [*REVISION_SCHEMA, "is_bot"]

    @classmethod
    def source(cls, readers: Sequence[Self], select: Mapping[str, Select]) -> Source:
        for one in select.values():
            if one.as_time and one.column != "timestamp":
                raise UsageError(f"{readers[0].name}: {one.column!r} holds no times; 'timestamp' does.")
        columns = tuple((name, one.column) for name, one in select.items())
        parts = [Part(reader.lines, HistoryParser(reader.width, columns)) for reader in readers]
        return LineSource(parts)


def recognise_history(lines: Lines, head: bytes) -> HistoryReader | None:
    width = head.count(b"\t", 0, head.find(b"\n")) + 1
    if width < _MIN_WIDTH or not _FIRST_ROW.match(head):
        return None
    if width not in WIDTHS:
        raise InputError(
            f"{lines.content.name}, line 1: this looks like mediawiki_history, but has {width} fields. "
            f"The known layouts have {', '.join(map(str, WIDTHS))}, and new columns shift the old. "
            "Name them all with --columns."
        )
    return HistoryReader(lines.content.name, lines, width)
