"""What to sort by in place of a key that keys.h has no tag for."""

import dataclasses
import datetime as dt
import enum
import math
import numbers
import sys
from decimal import Decimal
from fractions import Fraction
from ipaddress import IPv4Address, IPv6Address
from typing import Any

from wikiflow.core.records.custom import Custom, TypedBytesError, type_name

EQUAL_TO, JUST_ABOVE, OF_ANOTHER_KIND = range(3)

_LARGEST = Fraction(sys.float_info.max)
_INVERTED = bytes(range(255, -1, -1))


def stand_in(key: Any) -> tuple[Any, ...]:
    if isinstance(key, bytearray):
        return EQUAL_TO, bytes(key)
    if type(key).__module__ == "numpy" and key.ndim == 0 and key.dtype.kind in "biuf":
        return EQUAL_TO, float(key) if key.dtype.kind == "f" else int(key)
    if isinstance(key, Decimal) and not key.is_finite():
        return EQUAL_TO, math.nan if key.is_nan() else float(key)
    if isinstance(key, numbers.Rational | Decimal):
        return _number(Fraction(key))
    return OF_ANOTHER_KIND, _other(key)


def _number(number: Fraction) -> tuple[Any, ...]:
    below = float(max(min(number, _LARGEST), -_LARGEST))
    if below == number:
        return EQUAL_TO, below
    if below > number:
        below = math.nextafter(below, -math.inf)
    digits = _continued_fraction(abs(number.numerator), number.denominator)
    return JUST_ABOVE, digits if number > 0 else digits.translate(_INVERTED), below


def _continued_fraction(numerator: int, denominator: int) -> bytes:
    """Bytes in the order of the fractions: a larger term makes a fraction larger and smaller by turns."""
    terms = []
    while denominator:
        (term, denominator), numerator = divmod(numerator, denominator), denominator
        size = (term.bit_length() + 7) // 8
        terms.append(size.to_bytes(4) + term.to_bytes(size))
    terms.append(b"\xff")  # infinity
    return b"".join(term.translate(_INVERTED) if place % 2 else term for place, term in enumerate(terms))


def _other(key: Any) -> tuple[Any, ...]:
    from wikiflow.core.records._pairtable import key_bytes  # which imports this module as it loads

    match key:
        case dt.datetime() if key.utcoffset() is not None:
            return "instant", *_span(key - dt.datetime(1970, 1, 1, tzinfo=dt.UTC))
        case dt.datetime():
            return "datetime", *_span(key - dt.datetime(1970, 1, 1))
        case dt.date():
            return "date", key.toordinal()
        case dt.time():
            return "time", dt.datetime.combine(dt.date(1970, 1, 1), key)
        case dt.timedelta():
            return "timedelta", *_span(key)
        case set() | frozenset():
            return "set", *sorted(map(key_bytes, key))
        case dict():
            return "dict", *sorted(map(key_bytes, key.items()))
        case IPv4Address() | IPv6Address():
            return "address", key.version, int(key), getattr(key, "scope_id", None)
        case Custom():
            return "custom", key.code, key.data
        case enum.Enum():
            return type_name(key), key.value
        case _ if dataclasses.is_dataclass(key):
            return type_name(key), *(
                getattr(key, field.name) for field in dataclasses.fields(key) if field.compare
            )
        case _ if type_name(key) in ("uuid.UUID", "mwtypes.timestamp.Timestamp"):
            return type_name(key), int(key)
    raise TypedBytesError(
        f"a key of type {type_name(key)} has no order. Use text, a number, a date or a tuple of them"
    )


def _span(span: dt.timedelta) -> tuple[int, ...]:
    return span.days, span.seconds, span.microseconds, getattr(span, "nanoseconds", 0)
