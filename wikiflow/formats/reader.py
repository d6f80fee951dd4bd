"""What every input format offers to jobs, and the options that say how files are read."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, ClassVar, Literal, Self

from wikiflow.core.errors import InputError, UsageError
from wikiflow.core.options import nearest, option
from wikiflow.core.source import Source
from wikiflow.formats.logs.networks import Network
from wikiflow.formats.moments import time_format, zone_name

if TYPE_CHECKING:
    import polars as pl

HEAD_BYTES = 1 << 16  # what a format is recognised by
FRACTIONAL_TIMES = "times with a fraction"


def is_parquet(head: bytes) -> bool:
    """Text may start with PAR1 too, but no control character follows there."""
    return bool(re.match(rb"PAR1[\0-\x08\x0e-\x1f]", head))


def refuse_tar(name: str, head: bytes) -> None:
    """Its members' text would pass for one file's."""
    if head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257]:
        raise InputError(f"{name} is a tar archive. Unpack it, and give the folder.")


def _text_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError("expected an encoding such as cp1252, latin-1 or utf-16") from None
    return name


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read inputs. Every job takes these."""

    columns: str | None = option(
        None, "Column names for a table with no header, comma-separated.", metavar="A,B"
    )
    dialect: Literal["csv", "mysql", "plain", "quarry", "r"] | None = option(
        None, "What quotes, NULL, NA and backslashes mean in a table that leaves it open."
    )
    encoding: str | None = option(
        None, "A table's encoding, if it is not UTF-8.", metavar="NAME", parse=_text_encoding
    )
    time_format: str | None = option(
        None,
        "A table's times: dmy, mdy, ymd, unix, unix-ms, unix-us, unix-ns, excel or a strftime pattern.",
        metavar="FORMAT",
        parse=time_format,
    )
    timezone: str | None = option(
        None, "The zone of times that name none; UTC by default.", metavar="ZONE", parse=zone_name
    )
    format: str | None = option(
        None, "An access log's format: a name, or an Apache or nginx format string.", metavar="FORMAT"
    )
    trusted_proxy: tuple[Network, ...] = option(
        (),
        "For requests from here, take the client from X-Forwarded-For.",
        metavar="CIDR",
        parse=Network.parse,
    )

    allow_pickle: bool = option(False, "Load pickled values in typed bytes. A pickle can run any code.")


@dataclass(frozen=True)
class Select:
    """A column to read. `as_time` parses it to core.arrow.TIME; a time that can't be is a bad record.

    A key may be missing: an empty time is no fault, and among numeric ids `NA` or `NULL` is no name.
    """

    column: str
    as_time: bool = False
    is_key: bool = False


@lru_cache(4096)
def plain_name(column: str) -> str:
    return re.sub(r"[\s_.-]+", "", column).casefold()


class Reader(ABC):
    """One input whose format has been recognised. It holds no open file."""

    kind: ClassVar[str]  # "revisions" (dumps and mediawiki_history), "table", "log" or "pairs"
    may_lack_history: ClassVar[bool] = False  # a dump can hold each page's current revision only

    name: str  # for messages
    schema: Mapping[str, pl.DataType]  # all the columns on offer; a text table's are String, as typed

    @property
    def usual_columns(self) -> list[str]:
        """What "all its columns" means: a dump's text, for one, is read only when it is named."""
        return list(self.schema)

    def find_column(self, *names: str) -> str | None:
        """The column that has the first of these names, in any letter case or spacing."""
        for name in names:
            if name in self.schema:
                return name
            alike = [column for column in self.schema if plain_name(column) == plain_name(name)]
            if len(alike) > 1:
                raise UsageError(
                    f"{self.name}: {name!r} could be {' or '.join(map(repr, alike))}. Name one exactly."
                )
            if alike:
                return alike[0]
        return None

    def column(self, name: str) -> str:
        found = self.find_column(name)
        if found is None:
            raise UsageError(f"{self.name} has no column {name!r}. {nearest(name, self.schema)}")
        return found

    def require_plain(self, column: str) -> None:  # noqa: B027
        """Refuse a column whose text stands for nested values, where a job would take it at its word."""

    @classmethod
    @abstractmethod
    def source(cls, readers: Sequence[Self], select: Mapping[str, Select]) -> Source:
        """The selected columns, under the mapping's keys, of consecutive inputs with one schema.

        Its chunks count RECORDS_READ, each record that they drop, and FRACTIONAL_TIMES.
        """
