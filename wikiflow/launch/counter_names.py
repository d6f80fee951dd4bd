"""The counters that --max-counter can name. One that never rose is absent from a run, so they are listed."""

from collections.abc import Mapping
from typing import Any

from wikiflow.core.counters import BAD_RECORDS, RECORDS_READ, ROWS_WRITTEN
from wikiflow.core.errors import UsageError
from wikiflow.core.options import nearest

_ALIASES = dict.fromkeys(["malformed", "malformed lines", "malformed records"], BAD_RECORDS)
_BY_RULE = "excluded by "

_ALWAYS = [
    *(RECORDS_READ, BAD_RECORDS, ROWS_WRITTEN, "rows not sampled", "compressed copies passed over"),
    *("times with a fraction", "cells guarded against running as formulas"),
]
_LOGS = [
    *("skipped: blank lines", "skipped: headers", "skipped: notices", "skipped: unfinished lines"),
    *("skipped: lines with no client", "NUL bytes passed over", "times in the hour when the clocks changed"),
]
_TABLES = ["empty rows", "repeated header lines", "rows with trailing separators", "user and page events"]
_FILTERS = ["in other namespaces", "by other kinds of user", "by bots", "outside the time window"]
_EVENTS = [*_TABLES, *_FILTERS, "events with no key", "duplicate revisions"]
_JOINS = [*_LOGS, *_TABLES, "left rows unmatched", "right rows unmatched"]
_OF_JOB = {
    "intertime": [*_LOGS, *_EVENTS, "first events"],
    "sessions": [*_LOGS, *_EVENTS, "events that continue a session"],
    "reverts": [*_EVENTS, "edits that are not reverts"],
    "revisions": [*_TABLES, "duplicate revisions"],
    "ipcount": [*_LOGS, "counted", "excluded", "outside the time window"],
    "join": _JOINS,
    "tfidf": [
        *_JOINS,
        *("documents", "rows with no doc", "terms too rare or too common", "earlier revisions", "redirects"),
        *("pages in other namespaces", "pages that are not wikitext", "articles with no text in the dump"),
    ],
}


def counters_of(job: str) -> list[str]:
    """All that a built-in job can count, except ipcount's hits for each rule."""
    return [*_ALWAYS, *_OF_JOB[job]]


def check_counter_name(name: str, job: str, options: Any) -> None:
    """Refuse a name that this built-in job can never count."""
    known = counters_of(job)
    if job == "ipcount" and _plain(name).startswith(_BY_RULE):
        from wikiflow.formats.logs.excludes import Excludes  # other jobs needn't load it

        known += [_BY_RULE + rule for rule in Excludes(options.exclude, options.excludes).names]
    if not value_of(name, dict.fromkeys(known, 1), built_in=True):
        raise UsageError(f"max_counter: {job} has no counter {name!r}. {nearest(name, known)}")


def value_of(name: str, counters: Mapping[str, int], built_in: bool) -> int:
    """A name may be in any case, have underscores for spaces, and leave out the `group: ` before it."""
    if name in counters:
        return counters[name]
    wanted = _ALIASES.get(_plain(name), _plain(name)) if built_in else _plain(name)
    return sum(number for own, number in counters.items() if f": {_plain(own)}".endswith(f": {wanted}"))


def _plain(counter: str) -> str:
    return counter.lower().replace("_", " ")
