"""Typed bytes against the wire format, at its limits, and on damaged data."""

import collections
import datetime
import gc
import io
import pickle
import struct
import sys
import threading
import tracemalloc
from contextlib import suppress
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wikiflow import typedbytes as tb

Point = collections.namedtuple("Point", "x y")

atoms = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.binary()
atoms |= st.text(st.characters(codec=None)) | st.decimals(allow_nan=False) | st.dates()
values = st.recursive(
    atoms,
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(atoms, inner),
    max_leaves=12,
)


@pytest.mark.parametrize(
    ("value", "wire"),
    [
        (b"ab", "00 00000002 6162"),
        (True, "02 01"),
        (-(2**31), "03 80000000"),
        (2**31, "04 0000000080000000"),
        (-1.5, "06 bff8000000000000"),
        ("é", "07 00000002 c3a9"),
        ("\udcff", "07 00000001 ff"),
        ((1, ""), "08 00000002 0300000001 0700000000"),
        ([False], "09 0200 ff"),
        ({"a": []}, "0a 00000001 070000000161 09ff"),
        (None, "64 00000004 80024e2e"),
        (tb.Custom(50, b"x"), "32 00000001 78"),
    ],
)
def test_wire_format(value, wire):
    assert tb.dumps(value) == bytes.fromhex(wire)
    assert repr(tb.loads(bytes.fromhex(wire))) == repr(value)


@pytest.mark.parametrize(
    ("wire", "value"),
    [("01 ff", -1), ("05 3fc00000", 1.5), ("65 00000001 78", b"x"), ("64 00000002 4e2e", None)],
)
def test_codes_that_only_others_write(wire, value):
    assert tb.loads(bytes.fromhex(wire)) == value


@given(st.lists(st.tuples(values, values), max_size=5))
def test_pairs_come_back_with_their_types(pairs):
    file = io.BytesIO()
    tb.PairedOutput(file).writes(pairs)
    assert repr(list(tb.PairedInput(io.BytesIO(file.getvalue()), allow_pickle=True))) == repr(pairs)


def test_records_span_blocks_and_none_does_not_end_them():
    records = [None, "x" * 200_000, *range(30_000), None]
    file = io.BytesIO()
    tb.Output(file).writes(records)
    reader = tb.Input(io.BytesIO(file.getvalue()))
    assert [reader.read(), *reader.reads()] == records


@pytest.mark.parametrize("value", [{1}, Decimal("1.5"), 2**64, Point(1, 2), datetime.date(2014, 1, 1)])
def test_pickles_load_only_when_allowed(value):
    with pytest.raises(tb.TypedBytesError, match="--allow-pickle"):
        tb.loads(tb.dumps([value]))
    assert repr(tb.loads(tb.dumps([value]), allow_pickle=True)) == repr([value])


def test_a_date_that_python_2_pickled():
    data = b"\x80\x02cdatetime\ndate\nU\x04\x07\xde\n\x19\x85R."
    assert tb.loads(struct.pack("!Bi", 100, len(data)) + data, True) == datetime.date(2014, 10, 25)


def test_a_pickle_that_only_starts_like_none_is_refused():
    data = pickle.dumps(None, 2)[:-1] + b"0" + pickle.dumps({1}, 2)[2:]
    with pytest.raises(tb.TypedBytesError, match="pickled"):
        tb.loads(struct.pack("!Bi", 100, len(data)) + data)


def test_a_value_that_cannot_be_serialised_is_named():
    with pytest.raises(tb.TypedBytesError, match=r"type _thread\.lock"):
        tb.dumps((1, [threading.Lock()]))


def test_nesting_limit():
    deepest = b"\x09" * tb.MAX_NESTING + b"\xff" * tb.MAX_NESTING
    assert tb.dumps(tb.loads(deepest)) == deepest
    cycle = []
    cycle.append(cycle)
    for attempt in (
        lambda: tb.loads(b"\x09" * 10**6),
        lambda: tb.dumps([tb.loads(deepest)]),
        lambda: tb.dumps(cycle),
    ):
        with pytest.raises(tb.TypedBytesError, match="nested deeper"):
            attempt()


@pytest.mark.parametrize("code", [0, 7, 8, 10, 100])
@pytest.mark.parametrize("claim", [-1, 2**31 - 1, tb.MAX_VALUE_BYTES])
def test_a_false_length_costs_no_memory(code, claim):
    tracemalloc.start()
    with pytest.raises(tb.TypedBytesError, match="claims a length|ends within"):
        list(tb.Input(io.BytesIO(struct.pack("!Bi", code, claim) * 100)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20


@given(st.tuples(values, values), st.data())
def test_a_cut_pair_is_an_error(pair, data):
    wire = tb.dumps(pair[0]) + tb.dumps(pair[1])
    cut = wire[: data.draw(st.integers(1, len(wire) - 1))]
    with pytest.raises(tb.TypedBytesError, match="ends within"):
        list(tb.PairedInput(io.BytesIO(cut), allow_pickle=True))


def test_an_end_marker_in_place_of_a_key_is_an_error():
    with pytest.raises(tb.TypedBytesError, match="255 is not a type code") as caught:
        list(tb.PairedInput(io.BytesIO(b"\x02\x01\x02\x01\xff\x02\x01")))
    assert caught.value.offset == 4


def test_no_references_leak():
    value = ("é" * 9, [1.5, 2**40, {"k": (None, b"b")}], {1, 2}, "\udcff")
    wire = tb.dumps(value)
    damaged = [wire[:-3], wire, b"\x0a\0\0\0\x01\x09\xff\x02\x01", b"\x09\x07\0\0\0\x02ab\x2a"]

    def exercise(rounds):
        for _ in range(rounds):
            tb.loads(tb.dumps(value), allow_pickle=True)
            for data in damaged:
                with suppress(tb.TypedBytesError):
                    tb.loads(data)
            with suppress(tb.TypedBytesError):
                tb.PairedOutput(io.BytesIO()).writes([(value, value), value])
        gc.collect()
        return sys.getallocatedblocks(), sys.getrefcount(value), sys.getrefcount(value[1])

    before, after = exercise(100), exercise(2000)
    assert after[0] - before[0] < 200
    assert after[1:] == before[1:]
