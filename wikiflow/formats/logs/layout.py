"""Where the fields of a log's lines stand, in the terms of the scanner."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import lru_cache
from typing import NamedTuple

from wikiflow.core.arrow import Capsules
from wikiflow.formats.logs import _scan


class Role(IntEnum):
    """What a field means. The order is that of fields.h."""

    UNUSED = 0
    CLIENT = auto()  # of a list, the last entry
    CLIENT_AND_PORT = auto()
    FORWARDED = auto()
    MOMENT = auto()
    DATE = auto()
    CLOCK = auto()
    IDENT = auto()  # this and USER are only checked, to tell the common format from those with more fields
    USER = auto()
    ACCESS_LOGGER = auto()  # Caddy's other loggers write notices, some of which repeat a request
    TIMER = auto()  # HAProxy's lines that lack one tell of a connection that brought no request
    REQUEST = auto()  # holds METHOD and URL
    METHOD = auto()
    URL = auto()
    STATUS = auto()
    BYTES = auto()
    REFERER = auto()
    USER_AGENT = auto()


class Shape(IntEnum):
    """Where a field of a template ends. The order is that of fields.h."""

    NOTHING = 0
    WORD = auto()  # no blanks, unless it is in quotes
    LIST = auto()  # words joined by ", "
    PHRASE = auto()  # anything up to the text that follows
    NAME_BEFORE_TIME = auto()
    STAMP = auto()


TEXT_COLUMNS = {role.name.lower(): role for role in Role if role >= Role.METHOD}


class Field(NamedTuple):
    role: Role
    shape: Shape
    text: bytes  # in a template, what follows the field; in JSON, its dotted key


class Totals(NamedTuple):
    requests: int
    blank: int
    headers: int
    notices: int
    no_client: int
    rejected: int
    newlines: int
    nul_bytes: int
    fractional: int

    @property
    def lines(self) -> int:
        return self.requests + self.blank + self.headers + self.notices + self.no_client + self.rejected


@dataclass(frozen=True)
class Layout:
    name: str
    fields: tuple[Field, ...] = ()
    json: bool = False
    forwards: bool = False  # it says whom a proxy forwarded for
    began: int = 0  # for times with no date: when the log began, in microseconds

    def scan(
        self, data: bytes | bytearray, columns: Sequence[str] = (), trusted: bytes = b""
    ) -> tuple[Capsules, Capsules, Totals]:
        """See _scan.pyi. `trusted` is from networks.packed_ranges."""
        fields = _needed_fields(self, tuple(columns), bool(trusted))
        requests, rejects, totals = _scan.scan(data, fields, self.json, trusted, self.began, tuple(columns))
        return requests, rejects, Totals(*totals)


@lru_cache(maxsize=256)
def _needed_fields(layout: Layout, columns: tuple[str, ...], forwarded: bool) -> tuple[Field, ...]:
    """The scanner stops after the last of these, so damage further on in a line loses nothing."""
    needed: set[Role] = {
        role for role in Role if Role.UNUSED < role < Role.REQUEST and role != Role.FORWARDED
    }
    needed |= {TEXT_COLUMNS[column] for column in columns if column in TEXT_COLUMNS}
    needed |= {Role.FORWARDED} if forwarded else set()
    needed |= {Role.REQUEST} if needed & {Role.METHOD, Role.URL} else set()
    fields = [field if field.role in needed else field._replace(role=Role.UNUSED) for field in layout.fields]
    if layout.json:
        return tuple(field for field in fields if field.role)
    while fields and not fields[-1].role:
        fields.pop()
    if fields and fields[-1].text.startswith(b'"'):
        fields[-1] = fields[-1]._replace(text=b'"')
    return tuple(fields)
