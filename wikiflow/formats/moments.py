"""Single times and time zones, as typed in options. Light enough for `--help` to import."""

import re
from datetime import UTC, datetime, timedelta, timezone
from datetime import tzinfo as Zone
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
UNITS = {"unix": 0, "unix-ms": 3, "unix-us": 6, "unix-ns": 9}  # and their digits below a second
ORDERS = ("dmy", "mdy", "ymd")
MAX_SECONDS_DIGITS = 11  # Unix times with more digits are in milliseconds


def time_zone(name: str | None) -> Zone:
    """The zone for a name such as Europe/Berlin or an offset such as +05:30. Raises ValueError."""
    if name is None or name.upper() in ("UTC", "Z"):
        return UTC
    if offset := re.fullmatch(r"([+-])([01]\d)(?::?([0-5]\d))?", name):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(ahead if offset[1] == "+" else -ahead)
    try:
        return ZoneInfo(name)
    except ZoneInfoNotFoundError, OSError, ValueError:
        raise ValueError("expected a zone such as UTC, Europe/Berlin or +05:30") from None


def zone_name(name: str) -> str:
    """The name, if it is a zone's."""
    time_zone(name)
    return name


def time_format(text: str) -> str:
    """The text, if it names a spelling of times or is a strftime pattern."""
    names = (*ORDERS, *UNITS, "excel")
    if "%" not in text and text.lower() not in names:
        raise ValueError(f"expected {', '.join(names)} or a strftime pattern such as '%d/%m/%Y %H:%M'")
    return text if "%" in text else text.lower()


def parse_moment(text: str, timezone: str | None = None) -> datetime:
    """A time in UTC from ISO 8601, 14 digits or Unix time; a bare date is midnight. Raises ValueError."""
    text = text.strip()
    try:
        if re.fullmatch(r"\d{14}", text):
            text = f"{text[:8]}T{text[8:]}"
        elif re.fullmatch(r"-?\d{9,13}(\.\d+)?", text):
            in_seconds = abs(float(text)) < 10**MAX_SECONDS_DIGITS
            return EPOCH + timedelta(seconds=float(text) / (1 if in_seconds else 1000))
        moment = datetime.fromisoformat(text.upper().replace(" UTC", "Z"))
    except ValueError:
        raise ValueError("expected a time such as 2014-10-25 or 2014-10-25T13:02:53Z") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=time_zone(timezone))).astimezone(UTC)
