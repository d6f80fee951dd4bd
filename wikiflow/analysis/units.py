"""Lengths of time as people say them."""

_DAY = 86400
TIME_UNITS = {
    "millisecond": 0.001,
    "second": 1,
    "minute": 60,
    "hour": 3600,
    "day": _DAY,
    "month": 365.25 * _DAY / 12,
    "year": 365.25 * _DAY,
}


def spoken(seconds: float) -> str:
    """Such as "82 minutes": a larger unit takes over only from three of it."""
    name = "millisecond" if seconds < 0.1 else "second"
    for larger, length in TIME_UNITS.items():
        name = larger if length > 1 and seconds >= 3 * length else name
    number = seconds / TIME_UNITS[name]
    return f"{number:.{0 if number >= 9.95 else 1}f} {name}s"
