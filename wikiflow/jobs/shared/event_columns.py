"""Finding the columns that say who did what when, in dumps, tables and logs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

import polars as pl

from wikiflow.core.errors import UsageError
from wikiflow.core.source import Source
from wikiflow.formats.ids import Column, as_whole_numbers, spelled_both_ways
from wikiflow.formats.inputs import columns_as_text, source_of
from wikiflow.formats.reader import Reader, Select
from wikiflow.formats.tables.partitions import without_partitions

# None of these is likelier than another: `date` may be just the day of `ts`, and `time` a duration.
_VAGUE_TIMES = ("datetime", "time", "date", "ts", "created_at")
_ID_ROLES = ("user_id", "user_text", "page_id", "rev_id")  # a column `user` often holds ids

# The usual names of each role, the likeliest first. Letter case and spacing don't matter.
USUAL_NAMES = {
    "wiki": ("wiki", "wiki_db", "dbname"),
    "user_id": (
        "event_user_id",
        "user_id",
        "rev_user",
        "rc_user",
        "log_user",
        "rev_actor",
        "actor_id",
        "AnonID",
    ),
    "user_text": (
        *("event_user_text", "user_text", "rev_user_text", "rc_user_text", "log_user_text", "user_name"),
        *("actor_name", "user", "editor", "contributor"),
    ),
    "ip": ("ip", "client_ip", "ip_address", "client"),
    "page_id": ("page_id", "rev_page", "rc_cur_id", "log_page", "article_id"),
    "title": ("page", "page_title", "title", "article"),
    "rev_id": ("rev_id", "revision_id", "rc_this_oldid"),
    "parent_id": ("parent_id", "rev_parent_id", "revision_parent_id"),
    "namespace": ("namespace", "page_namespace", "rc_namespace", "ns"),
    "timestamp": (
        *("timestamp", "rev_timestamp", "event_timestamp", "rc_timestamp", "log_timestamp", "QueryTime"),
        *_VAGUE_TIMES,
    ),
    "sha1": ("checksum", "sha1", "rev_sha1", "revision_text_sha1"),
    "is_bot": ("is_bot", "bot", "rc_bot"),
}


@dataclass
class EventColumns:
    """The columns to read from every input, each under the name that it has in the output."""

    readers: Sequence[Reader]
    wanted: dict[str, tuple[str, ...]] = field(default_factory=dict)
    ids: set[str] = field(default_factory=set)  # those of them that are compared between inputs
    as_typed: set[str] = field(default_factory=set)  # ids in which the job tells what is missing
    _roles: set[str] = field(default_factory=set)

    @cached_property
    def _unlike(self) -> list[Reader]:
        """One of each stretch of inputs with the same columns. There may be thousands."""
        return [
            next(like) for _, like in groupby(self.readers, lambda reader: (type(reader), *reader.schema))
        ]

    def has(self, role: str) -> bool:
        """Whether every input has it."""
        return all(reader.find_column(*USUAL_NAMES.get(role, [role])) for reader in self._unlike)

    def any_has(self, role: str) -> bool:
        return any(reader.find_column(*USUAL_NAMES.get(role, [role])) for reader in self._unlike)

    def usual(self, role: str, needed_for: str = "", keep_name: bool = False) -> str:
        """Read the role's usual column. Unless it is `needed_for` something, it may be absent."""
        names = USUAL_NAMES.get(role, (role,))
        for reader in self._unlike:
            if needed_for and reader.schema and not reader.find_column(*names):
                raise UsageError(
                    f"{reader.name} has no {role} column {needed_for}. It has: {', '.join(reader.schema)}."
                )
            if role == "timestamp":
                _require_one_time(without_partitions(reader))
        name = next(filter(self.readers[0].find_column, names), role) if keep_name else role
        self.wanted.setdefault(name, names)
        if role != "sha1":
            self._roles.add(name)
        if role in _ID_ROLES:
            self.ids.add(name)
        return name

    def named(self, column: str, name: str | None = None) -> str:
        for reader in self._unlike:
            reader.column(column)
        self.wanted.setdefault(name or column, (column,))
        return name or column

    def source(self) -> Source:
        mixed = [name for name in sorted(self.ids) if spelled_both_ways(self._columns(name))]
        source = source_of(self.readers, self._select)
        # Databases export MediaWiki's text as bytes.
        in_bytes = [
            name for name in sorted(self._roles) if (source.known_schema or {}).get(name) == pl.Binary
        ]
        return as_whole_numbers(columns_as_text(source, in_bytes), mixed)

    def _columns(self, name: str) -> list[Column]:
        found = ((reader, reader.find_column(*self.wanted[name])) for reader in self.readers)
        return [(reader, column) for reader, column in found if column and column in reader.schema]

    def _select(self, reader: Reader) -> Mapping[str, Select]:
        # An empty file has no header, so it has whatever is asked of it.
        found = {
            name: reader.find_column(*names) if reader.schema else name for name, names in self.wanted.items()
        }
        return {
            name: Select(column, as_time=name == "timestamp", is_key=name in self.ids - self.as_typed)
            for name, column in found.items()
            if column
        }


def _require_one_time(reader: Reader) -> None:
    if reader.find_column(*USUAL_NAMES["timestamp"]) != reader.find_column(*_VAGUE_TIMES):
        return
    if len(found := list(filter(None, map(reader.find_column, _VAGUE_TIMES)))) > 1:
        raise UsageError(
            f"{reader.name}: the time could be in {' or '.join(map(repr, found))}. Name one with --time COL. "
            "If one has the day and another the time of day, put them together in one column first."
        )
