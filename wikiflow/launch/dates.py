"""Dates in paths and options: {date}, {date+1}, {date:%Y/%m} and {now:%Y%m%d%H%M%S}."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any

PLACEHOLDER = re.compile(r"\{(date|now)([+-]\d{1,4})?(?::([^{}]+))?\}")
_DEFAULT_FORMATS = {"date": "%Y-%m-%d", "now": "%Y-%m-%dT%H:%M:%S%z"}


@dataclass(frozen=True)
class Dates:
    day: date
    now: datetime

    @classmethod
    def of(cls, day: date | None = None, zone: tzinfo = UTC) -> "Dates":
        """For this day, or else for yesterday in the zone."""
        now = datetime.now(zone)
        return cls(day or now.date() - timedelta(days=1), now)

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
