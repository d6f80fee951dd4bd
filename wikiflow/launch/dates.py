"""Dates in paths and options: {date}, {date+1}, {date:%Y/%m} and {now:%Y%m%d%H%M%S}."""

import os
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Any

from wikiflow.core.errors import UsageError

PLACEHOLDER = re.compile(r"\{(date|now)([+-]\d{1,4})?(?::([^{}]+))?\}")
_DEFAULT_FORMATS = {"date": "%Y-%m-%d", "now": "%Y-%m-%dT%H:%M:%S%z"}
_LIKE_A_DATE = re.compile(r"\{\s*(date|now|today|yesterday)[^{}]*\}?", re.IGNORECASE)
_LIKE_A_NAME = re.compile(r"\{[^{}]*[A-Za-z][^{}]*\}?|[A-Za-z]+\}|\{\s*\}")
_DOUBLED = re.compile(r"\{\{\s*(date|now)[^{}]*\}\}")
_FOR_A_SHELL = re.compile(r"\$\{?[A-Za-z_]\w*\}?|\$\([^)]*\)?|`[^`]*`")
_LIKE_STRFTIME = re.compile(r"%(?![0-9A-Fa-f]{2})-?[A-Za-z]")  # not a URL's %C3


@dataclass(frozen=True)
class Dates:
    day: date
    now: datetime
    chosen: bool = False  # whether the day was asked for

    @classmethod
    def of(cls, day: date | None = None, zone: tzinfo = UTC) -> Dates:
        """For this day, or else for yesterday in the zone."""
        now = datetime.now(zone)
        return cls(day or now.date() - timedelta(days=1), now, bool(day))

    def fill(self, value: Any) -> Any:
        """The value with each placeholder replaced, also within lists and mappings."""
        if isinstance(value, list | tuple):
            return type(value)(map(self.fill, value))
        if isinstance(value, dict):
            return {key: self.fill(item) for key, item in value.items()}
        return PLACEHOLDER.sub(self._text_of, value) if isinstance(value, str) else value

    def _text_of(self, match: re.Match[str]) -> str:
        name, days, format = match.groups()
        midnight = datetime.combine(self.day, datetime.min.time(), self.now.tzinfo)
        moment = (midnight if name == "date" else self.now) + timedelta(days=int(days or 0))
        return moment.strftime(format or _DEFAULT_FORMATS[name])


def check_placeholders(*texts: str) -> None:
    """For an output or a label. Elsewhere a slip finds no file or is no time, and braces may be data."""
    for text in texts:
        if doubled := _DOUBLED.search(text):
            raise _mistyped(f"{doubled[0]} has double braces, where a placeholder has single ones.")
        if slip := _LIKE_A_DATE.search(PLACEHOLDER.sub(_unless_it_varies, text)):
            raise _mistyped(f"{slip[0]} is no date placeholder.")


def check_configured_output(output: str) -> None:
    """On a command line a shell has had its turn, so there such names are meant."""
    check_placeholders(output)
    output = PLACEHOLDER.sub("date", output)
    new = os.path.relpath(output, next(filter(os.path.isdir, Path(output).parents), "."))
    if "\n" in new:
        raise UsageError(f"The output {new!r} has a line break in its name. Write it on one line.")
    if slip := _FOR_A_SHELL.search(new):
        raise _mistyped(f"No shell expands {slip[0]} here. Write the path out or use ~/; dates take no $.")
    if slip := _LIKE_A_NAME.search(new) or _LIKE_STRFTIME.search(new):
        raise _mistyped(f"{slip[0]} is no date placeholder.")


def _mistyped(problem: str) -> UsageError:
    return UsageError(
        f"{problem} There are {{date}}, which is yesterday, {{date+1}}, "
        "{date-7}, {date:%Y/%m} and {now:%Y%m%d%H%M%S}."
    )


def _unless_it_varies(placeholder: re.Match[str]) -> str:
    """A format such as YYYY-MM-DD gives the same text each night."""
    moments = datetime(1999, 1, 1, tzinfo=UTC), datetime(2022, 12, 24, 13, 14, 15, 16, tzinfo=UTC)
    texts = {Dates(moment.date(), moment).fill(placeholder[0]) for moment in moments}
    return "date" if len(texts) > 1 else placeholder[0]
