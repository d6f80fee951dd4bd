"""Dumbo's stats helpers. Their sums are exact, since the variance is a small difference of large sums."""

import math
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from fractions import Fraction
from typing import Any

from wikiflow.core.records.batches import Pair


class _Rounded(float):
    """A float that carries what it was rounded from through the shuffle."""

    exact: Fraction


def _as_decimal(number: Fraction) -> Decimal:
    return Decimal(number.numerator) / number.denominator


def _as_float(exact: Fraction) -> float:
    try:
        rounded = _Rounded(exact)
    except OverflowError:
        rounded = _Rounded(_as_decimal(exact))
    rounded.exact = exact
    return float(rounded) if rounded == exact else rounded


def _exact(number: Any) -> Any:
    """A fraction, unless it is infinite or NaN."""
    try:
        return Fraction(getattr(number, "exact", number))
    except ValueError, OverflowError:
        return float(number)


def statscombiner(key: Any, values: Iterable[Any]) -> Iterator[Pair]:
    """Turns numbers into (n, sum, sum of squares, min, max), for `statsreducer`."""
    n, whole, whole_squares, not_finite = 0, 0, 0, 0.0
    least: Any = None
    most: Any = None
    # By denominator, as adding ints is many times as fast as adding fractions.
    numerators: dict[int, list[int]] = defaultdict(lambda: [0, 0])
    for value in values:
        least, most = (min(least, value), max(most, value)) if n else (value, value)
        n += 1
        if hasattr(value, "__index__"):
            whole += (number := operator.index(value))
            whole_squares += number * number
        elif math.isfinite(value):
            number, denominator = value.as_integer_ratio()
            sums = numerators[denominator]
            sums[0] += number
            sums[1] += number * number
        else:
            not_finite += float(value)
    total: float = whole
    squares: float = whole_squares
    if not_finite:
        total, squares = not_finite, abs(not_finite)
    elif numerators:
        total = _as_float(sum((Fraction(own[0], d) for d, own in numerators.items()), Fraction(whole)))
        squares = _as_float(
            sum((Fraction(own[1], d * d) for d, own in numerators.items()), Fraction(whole_squares))
        )
    yield key, (n, total, squares, least, most)


def statsreducer(key: Any, values: Iterable[Any]) -> Iterator[Pair]:
    """Gives (n, mean, sample deviation, min, max)."""
    parts = iter(values)
    n, total, squares, least, most = next(parts)
    total, squares = _exact(total), _exact(squares)
    for part in parts:
        n, total, squares = n + part[0], total + _exact(part[1]), squares + _exact(part[2])
        least, most = min(least, part[3]), max(most, part[4])
    mean, deviation = total / n, math.nan if n > 1 else 0
    if n > 1 and isinstance(spread := squares - total * mean, Fraction):
        # Another combiner's rounded sums can take a tiny variance below zero.
        deviation = float(_as_decimal(max(spread, Fraction()) / (n - 1)).sqrt())
    in_decimals = isinstance(least, Decimal) and isinstance(mean, Fraction)
    yield key, (n, _as_decimal(mean) if in_decimals else float(mean), deviation, least, most)
