"""Access logs as an input: recognising them, and the columns that they offer."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from wikiflow.core.arrow import TIME
from wikiflow.core.errors import UsageError
from wikiflow.core.source import Source
from wikiflow.formats.compression import Content
from wikiflow.formats.logs.known import SYSLOG_PREFIX, Fit, best_fit
from wikiflow.formats.logs.layout import TEXT_COLUMNS, Role
from wikiflow.formats.logs.lines import Lines
from wikiflow.formats.logs.networks import packed_ranges
from wikiflow.formats.logs.splits import SAMPLE_BYTES, LogFile, LogSource, LogSplit, Start, Wanted
from wikiflow.formats.logs.w3c import W3CLayout
from wikiflow.formats.reader import Reader, ReadOptions, Select

_LOG_BEFORE_REQUESTS = re.compile(
    rb"\0{16}|\S+ ?\d* [\d: ]*\S+ (haproxy|newsyslog)\[\d+\]: |<\d+>" + SYSLOG_PREFIX.encode()
)
_UNKNOWN_LOG = re.compile(rb"[^\n\t{]*\[\d\d/[A-Z][a-z]{2}/\d{4}:\d\d:\d\d:\d\d")


@dataclass(frozen=True)
class LogReader(Reader):
    """Besides its schema it can give each client as `ipv4`, a number, or else as the text `not_ipv4`."""

    kind = "log"
    schema = {"ip": pl.String(), "timestamp": TIME, **dict.fromkeys(TEXT_COLUMNS, pl.String())}

    name: str
    file: LogFile

    @classmethod
    def of(cls, content: Content, options: ReadOptions, head: bytes | None = None) -> LogReader:
        """Take any content for a log. If it is none, reading it says so."""
        if head is None and not content.seekable:
            head = content.head(SAMPLE_BYTES)
        return cls(
            content.name,
            LogFile(content, options, None if head is None else Start.of(content.name, head, options)),
        )

    @classmethod
    def source(cls, readers: Sequence[Self], select: Mapping[str, Select]) -> Source:
        for chosen in select.values():
            if chosen.as_time and chosen.column != "timestamp":
                raise UsageError(f"{readers[0].name}: a log's time is its column 'timestamp'")
        options = readers[0].file.options
        best_fit(b"", options)  # a wrong --format is refused before anything is read
        columns = {name: chosen.column for name, chosen in select.items()}
        wanted = Wanted(columns, packed_ranges(options.trusted_proxy), options.timezone)
        return LogSource([LogSplit(reader.file, wanted) for reader in readers])


def recognise_log(content: Content, head: bytes, options: ReadOptions) -> Reader | None:
    """Claims only what can be nothing else: JSON lines with an `ip` key, say, are a table."""
    fit = best_fit(head, replace(options, format=None))
    is_log = (
        (fit and _is_certain(fit, head))
        or (options.format and best_fit(head, options))
        or _LOG_BEFORE_REQUESTS.match(head)
        or (not options.columns and _UNKNOWN_LOG.match(head))
    )
    return LogReader.of(content, options, head) if is_log else None


def _is_certain(fit: Fit, head: bytes) -> bool:
    if isinstance(fit.layout, W3CLayout):
        return head.lstrip(b"\xef\xbb\xbf\0\r\n").startswith(b"#") and b"c-ip" in head.lower()
    if fit.layout.name == "json":
        return (Role.CLIENT, b"remote_addr") in ((field.role, field.text) for field in fit.layout.fields)
    if fit.layout.json or fit.read >= fit.rejected:
        return True
    return fit.read >= Lines(head, fit.layout, "", 0).malformed().height  # a table may quote a few log lines
