"""Typed bytes, and the values that they give through the key codec, the pair table and the groups."""

import struct
from collections import defaultdict
from contextlib import suppress

from targets import exact, settings
from wikiflow.core._fastgroup import sort_rows
from wikiflow.core.records import _typedbytes as typed
from wikiflow.core.records._groups import Groups, key_at
from wikiflow.core.records._pairtable import PairTable, key_bytes
from wikiflow.core.records.custom import Custom, TypedBytesError

WORDS = [typed.dumps(value) for value in (None, 2**53 + 1, 2**63 - 1, -(2**63), float("nan"), -0.0, "", ())]
WORDS += [b"\x09", b"\xff", b"\x08\0\0\0\1", b"\x0a\0\0\0\1", b"\x7f\xff\xff\xff", b"\x65\0\0\0\0"]


def seeds():
    samples = [
        ["a", 1, "b", 2**62, "a", 3, "b", 2**62, "b", 0.5],
        [("é", 1), [1.5, None], ("é", 2.0), {"k": (True, b"\0\1")}, ("李😀", 2**60), "\udcff"],
        [[1, [2]], Custom(50, b"x"), {1: 2}, "long text " * 5, Custom(60, b""), -1, b"\0", False],
    ]
    wires = [b"".join(map(typed.dumps, sample)) for sample in samples]
    wires.append(b"\1\x80\5" + struct.pack("!f", 1.5))
    return [bytes([flags, 1]) + wire for wire in wires for flags in (0, 1, 2)]


def check(data):
    flags, copies, wire = settings(data, 2)
    for measure in (typed.count_pairs, typed.value_ends):
        with suppress(TypedBytesError):
            measure(wire)
    try:
        whole = wire[: typed.whole_length(exact(wire), True)]
        pairs, end = typed.load_block(exact(whole), 0, len(whole), True, False)
    except TypedBytesError:
        return
    assert end == len(whole) and len(pairs) == typed.count_pairs(whole)
    with suppress(TypedBytesError):
        typed.load_block(exact(wire), len(whole), len(wire), False, False)
    again = typed.dump_block(iter(pairs), True, 1 << 30)
    assert repr(typed.load_block(again, 0, len(again), True, True)[0]) == repr(pairs)
    with suppress(TypedBytesError):  # a key can be nested too deeply to sort
        check_order([key for key, _ in pairs])
        check_groups(pairs * (copies if copies > 250 else 1), flags >> 1 & 3, bool(flags & 1))


def check_order(keys):
    for left, right in zip(keys, keys[1:], strict=False):
        ours = key_bytes(left), key_bytes(right)
        assert ours[0] == ours[1] or not ours[0].startswith(ours[1])
        kinds = {type(left), type(right)}
        if (kinds <= {int, float} or kinds in ({str}, {bytes})) and left == left and right == right:
            assert (left < right, left == right) == (ours[0] < ours[1], ours[0] == ours[1])


def check_groups(pairs, group_by, summing):
    if group_by:
        pairs = [((key, *pairs[0], key), value) for key, value in pairs[:40]]
    expected = defaultdict(list)
    for key, value in pairs:
        expected[key_bytes(key)].append(value)
    table = PairTable(1 << 30, group_by, summing)
    table.fill(iter(pairs), 0)
    rows = sort_rows(*table.drain())
    found = [(key_bytes(key), list(values)) for key, values in Groups([rows], True)]
    assert [key for key, _ in found] == sorted(expected)
    for key, values in found:
        if not summing:
            assert repr(values) == repr(expected[key])
        elif all(type(value) is int for value in expected[key]):
            assert sum(values) == sum(expected[key])
    offset = 0
    while offset < len(rows):
        key, offset = key_at(rows, offset)
        assert key_bytes(key) in expected
