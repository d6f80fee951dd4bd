"""The key codec and the pair table, against Python's own comparisons."""

import datetime as dt
import gc
import sys
from collections import namedtuple
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wikiflow.core._fastgroup import sort_rows
from wikiflow.core.records._groups import Groups
from wikiflow.core.records._pairtable import PairTable, key_bytes
from wikiflow.typedbytes import TypedBytesError

near_limits = st.builds(
    lambda p, d, s: s * (2**p + d),
    st.sampled_from([53, 63, 64, 1024]),
    st.integers(-3, 3),
    st.sampled_from([1, -1]),
)
numbers = (
    st.integers(-3, 3)
    | st.integers()
    | near_limits
    | st.booleans()
    | st.floats(allow_nan=False)
    | st.integers(-(2**70), 2**70).map(float)
    | st.fractions()
    | st.builds(lambda n, e: Fraction(1, 10) + Fraction(n, 10**e), st.integers(-9, 9), st.integers(18, 25))
)
texts = (
    st.text(st.characters(codec=None))
    | st.text("\0\1a\x7f\x80é\xff", max_size=3)
    | st.text("ab", min_size=30)
)
blobs = st.binary(max_size=3) | st.lists(st.sampled_from([0, 1, 2, 255]), max_size=3).map(bytes)
keys = st.recursive(
    st.none() | numbers | texts | blobs,
    lambda inner: st.lists(inner, max_size=3).map(tuple) | st.lists(inner, max_size=3),
    max_leaves=5,
)


def natural(key):
    rank = [type(None), int | float | Fraction, str, bytes, tuple, list]
    place = next(place for place, kind in enumerate(rank) if isinstance(key, kind))
    return place, [natural(item) for item in key] if place > 3 else 0 if key is None else key


def assert_same_order(items, oracle):
    for left in items:
        for right in items:
            assert (key_bytes(left) < key_bytes(right)) == (oracle(left) < oracle(right))
            assert key_bytes(left).startswith(key_bytes(right)) == (left == right)


@settings(max_examples=150)
@given(st.lists(keys, max_size=6) | st.lists(numbers, max_size=8) | st.lists(texts, max_size=6))
def test_natural_order_and_equality(items):
    assert_same_order(items, natural)


zones = st.integers(-12, 12).map(lambda hours: dt.timezone(dt.timedelta(hours=hours)))


@pytest.mark.parametrize(
    "kind",
    [
        st.dates(),
        st.datetimes(),
        st.datetimes(timezones=zones),
        st.timedeltas(),
        st.times(),
        st.decimals(allow_nan=False),
        st.ip_addresses(v=4),
        st.uuids(),
    ],
)
@settings(max_examples=15)
@given(data=st.data())
def test_other_ordered_types(kind, data):
    assert_same_order(data.draw(st.lists(kind, max_size=5)), lambda key: key)


@pytest.mark.parametrize(
    "equals",
    [
        [1, 1.0, True, Decimal("1.00"), Fraction(1), np.int8(1), np.float32(1), np.True_],
        [0.0, -0.0, False],
        [2**80, 2.0**80],
        [Decimal("0.1"), Fraction(1, 10)],
        [(1, "a"), namedtuple("Pair", "n s")(1.0, np.str_("a"))],
        [{1, "a"}, frozenset(["a", True])],
        [{"a": 1, "b": 2}, {"b": 2.0, "a": 1}],
        [float("nan"), -float("nan"), Decimal("NaN")],
    ],
)
def test_equal_keys_are_one(equals):
    assert len(set(map(key_bytes, equals))) == 1


def test_a_key_with_no_order_is_named():
    with pytest.raises(TypedBytesError, match="type complex"):
        key_bytes((1, 2j))


def grouped(pairs, group_by=0, summing=False):
    table = PairTable(1 << 30, group_by, summing)
    assert table.fill(iter(pairs), 0) is False
    return [(key, list(values)) for key, values in Groups([sort_rows(*table.drain())], False)]


@given(st.lists(keys, min_size=1, max_size=5), st.data())
def test_groups_have_their_first_key_and_their_values_in_order(some, data):
    values = st.integers() | st.text(max_size=3) | st.sampled_from(["x" * 200, "y" * 20_000])
    pairs = data.draw(st.lists(st.tuples(st.sampled_from(some), values), max_size=80))
    firsts = [key for place, (key, _) in enumerate(pairs) if all(key != other for other, _ in pairs[:place])]
    expected = [(key, [v for k, v in pairs if k == key]) for key in sorted(firsts, key=natural)]
    assert repr(grouped(pairs)) == repr(expected)


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from([1, -5, True, 2**62, -(2**63), 2**70]))))
def test_sums_are_exact(pairs):
    expected = {key: sum(v for k, v in pairs if k == key) for key, _ in pairs}
    assert {key: sum(values) for key, values in grouped(pairs, summing=True)} == expected


def test_keys_and_values_are_taken_as_they_were_when_yielded():
    def pairs():
        shared = []
        for number in range(3):
            shared.append(number)
            yield (shared,), shared

    assert grouped(pairs()) == [(([0],), [[0]]), (([0, 1],), [[0, 1]]), (([0, 1, 2],), [[0, 1, 2]])]


def test_values_that_have_gone_by_are_an_error_and_not_empty():
    table = PairTable(1 << 20, 0, False)
    table.fill(iter([("a", 1), ("b", 2)]), 0)
    (_, stale), _ = Groups([sort_rows(*table.drain())], False)
    with pytest.raises(RuntimeError, match="gone by"):
        next(stale)


def test_no_references_leak():
    key, value = ("é" * 20, 2**70, dt.date.min, [b"x"]), [1.5, {2}]

    def exercise(rounds):
        for _ in range(rounds):
            grouped([(key, value), (("k", 1), 5)] * 3, group_by=1, summing=True)
            for bad in [(key, value, 3), ((key, 2j), value), (key, (x for x in "a")), (None, value)]:
                with suppress(TypedBytesError):
                    grouped([(("k", key[0]), value), bad], group_by=1)
        gc.collect()
        return sys.getallocatedblocks(), *map(sys.getrefcount, (key, key[0], value))

    before, after = exercise(50), exercise(500)
    assert after[0] - before[0] < 200
    assert after[1:] == before[1:]
