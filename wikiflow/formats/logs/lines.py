"""Scanning a stretch of a log into a batch, and accounting for every line that is not a request."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from wikiflow.core.arrow import to_frame
from wikiflow.core.counters import (
    BAD_RECORDS,
    RECORDS_READ,
    BadLimit,
    count,
    current_tally,
    report_bad,
    total,
)
from wikiflow.core.errors import InputError
from wikiflow.formats.logs.known import CONTAINER_PREFIX, SYSLOG_PREFIX
from wikiflow.formats.logs.layout import Layout, Totals
from wikiflow.formats.reader import FRACTIONAL_TIMES

DEFAULT_MAX_BAD = BadLimit(count=10, share=0.01)
SHOWN_LINES, SHOWN_CHARACTERS = 5, 160

BLANK = "skipped: blank lines"
HEADERS = "skipped: headers"
NOTICES = "skipped: notices"
UNFINISHED = "skipped: unfinished lines"
NO_CLIENT = "skipped: lines with no client"
NUL_BYTES = "NUL bytes passed over"
_MALFORMED = "malformed"

_REASONS = [
    "expected a client and a time, as in the {} format",
    "the client is neither an address nor a host name",
    "it comes from a trusted proxy, but its X-Forwarded-For can't be found",
]

_HEADER = rf"^(?:{SYSLOG_PREFIX}logfile turned over|==> .* <==$)"  # newsyslog's, and those of `tail`
_NOTICE_STARTS = [
    r"\d{4}/\d\d/\d\d \d\d:\d\d:\d\d",  # nginx, and Go's logger
    r"\[[A-Z][a-z]{2} [A-Z][a-z]{2} +\d+ \d\d:|AH\d{5}: ",  # Apache
    r"\[(?:NOTICE|WARNING|ALERT)\]|(?:Proxy|Server) \S+ (?:started|stopped|is) ",  # HAProxy
    r"\S+:\d+ \[[^\]]+\] \S+: ",  # HAProxy, on a connection that brought no request
    r'time="[^"]+" level=|\d{4}-\d\d-\d\dT\S+ (?:DBG|INF|WRN|ERR) ',  # Traefik
    r"/docker-entrypoint|[\w-]+\.sh: |Attaching to ",
]
_NOTICE = rf"^(?:{CONTAINER_PREFIX}|{SYSLOG_PREFIX})?(?:{'|'.join(_NOTICE_STARTS)})"
_MESSAGE = rf'^{SYSLOG_PREFIX}[A-Za-z\[]|^{CONTAINER_PREFIX}?\{{.*"(?:msg|message)" ?:.*\}}$'
_DOCKER_JSON = '{"log":"'
_REQUEST = r'\[\d+/\w+/\d+:|: Connect from |http\.log\.access|"(?:ClientAddr|remote_addr)"'


def _kind() -> pl.Expr:
    text = pl.col("text").str
    return (
        pl.when(text.contains(_HEADER))
        .then(pl.lit(HEADERS))
        .when(text.contains(rf"^{CONTAINER_PREFIX}\s*$"))
        .then(pl.lit(BLANK))
        .when(text.contains(_NOTICE) | text.contains(_MESSAGE) & ~text.contains(_REQUEST))
        .then(pl.lit(NOTICES))
        .when(pl.col("finished") == 0)
        .then(pl.lit(UNFINISHED))
        .otherwise(pl.lit(_MALFORMED))
    )


@dataclass(frozen=True)
class Lines:
    """Whole lines of one layout, and where they stand."""

    data: bytes | bytearray
    layout: Layout
    file_name: str
    offset: int
    first_line: Callable[[], int] = int  # costly; 0 for a task that starts in the middle of a file
    whole_file: bool = False
    note_newlines: Callable[[int], object] = int

    def requests(self, columns: Sequence[str], trusted: bytes) -> tuple[pl.DataFrame, int]:
        """Counts every line. Also gives the number of newlines."""
        requests, rejects, totals = self.layout.scan(self.data, columns, trusted)
        self.note_newlines(totals.newlines)
        _count(totals)
        if totals.rejected:
            self._report(to_frame(rejects).with_columns(kind=_kind()), totals)
        return to_frame(requests), totals.newlines

    def requests_if_sound(self, columns: Sequence[str], trusted: bytes) -> pl.DataFrame | None:
        """None, with nothing counted, if any line is rejected."""
        requests, _, totals = self.layout.scan(self.data, columns, trusted)
        if totals.rejected:
            return None
        _count(totals)
        return to_frame(requests)

    def malformed(self) -> pl.DataFrame:
        """Counts nothing."""
        return to_frame(self.layout.scan(self.data)[1]).filter(_kind() == _MALFORMED)

    def _report(self, rejects: pl.DataFrame, totals: Totals) -> None:
        for kind, number in rejects["kind"].value_counts().iter_rows():
            if kind != _MALFORMED:
                count(kind, number)
        malformed = rejects.filter(kind=_MALFORMED)
        if self.whole_file and malformed.height and not totals.requests + totals.no_client:
            raise self.unknown_format(malformed)
        reasons = (_REASONS[reason].format(self.layout.name) for reason in malformed["reason"])
        examples = (
            f"{place}: {reason}: {text}"
            for (place, text), reason in zip(self._shown(malformed), reasons, strict=False)
        )
        report_bad(malformed.height, examples, DEFAULT_MAX_BAD)

    def unknown_format(self, malformed: pl.DataFrame) -> InputError:
        expected = f"the format {self.layout.name}" if self.layout.name else "a format that wikiflow knows"
        problem = f"{self.file_name} is not an access log in {expected}. No line of it could be read:"
        advice = "Give the server's own format string, as in --format '%v %h %l %u %t \"%r\"'."
        if malformed["text"][0].startswith(_DOCKER_JSON):
            advice = "It is Docker's json-file log. Unwrap its lines with `docker logs` or `jq -j .log`."
        shown = (f"{place}: {text}" for place, text in self._shown(malformed))
        return InputError("\n".join([problem, *shown, advice]))

    def _shown(self, malformed: pl.DataFrame) -> Iterator[tuple[str, str]]:
        first = self.first_line()
        for line, offset, text in malformed.head(SHOWN_LINES).select("line", "offset", "text").iter_rows():
            place = f"line {first + line}" if first else f"byte {self.offset + offset:,}"
            start = text[:SHOWN_CHARACTERS] + "..." * (len(text) > SHOWN_CHARACTERS)
            yield f"{self.file_name}, {place}", start


def _count(totals: Totals) -> None:
    current_tally().add(
        {
            RECORDS_READ: totals.lines,
            BLANK: totals.blank,
            HEADERS: totals.headers,
            NOTICES: totals.notices,
            NO_CLIENT: totals.no_client,
            NUL_BYTES: totals.nul_bytes,
            FRACTIONAL_TIMES: totals.fractional,
        }
    )


def _all_skipped() -> bool:
    skipped = (BLANK, HEADERS, NOTICES, UNFINISHED, NO_CLIENT, BAD_RECORDS)
    return total(RECORDS_READ) == sum(map(total, skipped))


def require_clients() -> None:
    """Call this once all lines are read. It passes any run that read no log."""
    if (no_client := total(NO_CLIENT)) and _all_skipped():
        raise InputError(
            f"No line of the input has a client ({no_client:,} have -, unknown or a Unix socket in its "
            "place). Behind a proxy, give --trusted-proxy. Otherwise give the format string with --format."
        )


def require_requests() -> None:
    """Call this once all lines are read. Logs that hold nothing but blanks and headers are merely empty."""
    if (unread := sum(map(total, (NOTICES, UNFINISHED, BAD_RECORDS)))) and _all_skipped():
        raise InputError(
            f"No line of the input is a request ({unread:,} are notices, unfinished or malformed). "
            "Is it an access log? If so, give the server's format string with --format."
        )
