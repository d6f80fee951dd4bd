"""No C module keeps a reference or memory, whether its call succeeds or fails."""

import ctypes
import gc
import sys
import tempfile

import numpy as np
import polars as pl
import pytest
from support import ROOT

from wikiflow.core import _fastgroup, _keyindex, _rowcodec, _slices
from wikiflow.core.arrow import to_frame
from wikiflow.core.records import _groups, _pairtable, _typedbytes
from wikiflow.formats.dump import _landmarks
from wikiflow.formats.dump import _scan as dump_scan
from wikiflow.formats.logs import _scan as log_scan
from wikiflow.formats.logs.known import best_fit
from wikiflow.formats.reader import ReadOptions

ROUNDS = 1000
FRAME = pl.DataFrame({"name": ["a name too long to be inline", None, "7"], "number": [1, None, 3]})
NAMES, LAYOUT = FRAME.columns, (b"ni", b"\0", 1)
ROWS = _rowcodec.encode_rows(FRAME.__arrow_c_stream__(), LAYOUT)
SORTED, CUT = _fastgroup.sort_rows(ROWS, 3), ROWS[:-1]
BOUNDS = np.array([0, 20]), np.array([20, 30]), np.array([20, 999])
KEY, VALUE = ("é" * 9, 2**70, [1.5], frozenset({b"b"})), ["value", {1: None}]
PAIRS = [(KEY, VALUE), (KEY, 2**40), (("word", 1), 2**62), (("word", 1), 2**62)]
WIRE = _typedbytes.dump_block(iter(PAIRS), True, 1 << 20)
DUMP = (
    b"<mediawiki><siteinfo/><page><title>A long title &amp; more</title><id>1</id><revision><id>2</id>"
    b"<timestamp>2001-02-03T04:05:06Z</timestamp></revision><revision><id>x</id></revision></page></mediawiki>"
)
DUMP_COLUMNS, BROKEN_DUMP = ("title", "rev_id", "timestamp"), DUMP[:-20]
LOG = b'2001:db8::1 - - [10/Oct/2025:13:55:36 +0000] "GET /a/long/enough/path HTTP/1.1" 200 5\nno request\n'
FIELDS, LOG_COLUMNS = best_fit(LOG, ReadOptions()).layout.fields, ("ip", "timestamp", "url")
ENDLESS = []
ENDLESS.append(ENDLESS)


def filled(pairs, group_by=0, summing=False):
    table = _pairtable.PairTable(1 << 20, group_by, summing)
    table.fill(iter(pairs), 0)
    return table


PAIR_ROWS = _fastgroup.sort_rows(*filled(PAIRS).drain())
SHARED = [value for name, value in globals().items() if name.isupper() and name != "ROUNDS"]
SHARED += [*BOUNDS, *KEY, *PAIRS, *NAMES, *FIELDS]


def merged(rows, size):
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(rows)
        merger = _fastgroup.Merger(file.fileno(), [(0, 0, size)] * 2, ROWS[3:5], b"\xff" * 9, 16)
        while merger.read(50):
            pass


def indexed():
    index = _keyindex.KeyIndex(0)
    return index.add(ROWS), index.find(CUT)


def grouped(*blocks):
    return [(key, list(values)) for key, values in _groups.Groups(blocks, True)]


def scanned_log(fields=FIELDS, columns=LOG_COLUMNS, data=LOG):
    return log_scan.scan(data, fields, False, b"", 0, columns)


GOOD = {
    "_fastgroup sort": lambda: _fastgroup.sort_rows(ROWS, 3),
    "_fastgroup index": lambda: _fastgroup.index_rows(SORTED, 8, 0),
    "_fastgroup split": lambda: _fastgroup.split_rows(ROWS),
    "_fastgroup partition": lambda: _fastgroup.partition_rows(ROWS, 3),
    "_fastgroup merge": lambda: merged(SORTED, len(SORTED)),
    "_keyindex": indexed,
    "_groups values": lambda: _groups.joined_values(ROWS),
    "_rowcodec encode": lambda: _rowcodec.encode_rows(FRAME.__arrow_c_stream__(), LAYOUT),
    "_rowcodec decode": lambda: to_frame(_rowcodec.decode_rows(ROWS, LAYOUT, NAMES)),
    "_rowcodec decode, never used": lambda: _rowcodec.decode_rows(ROWS, LAYOUT, NAMES),
    "_slices": lambda: to_frame(_slices.slices(DUMP, *BOUNDS[:2], True)),
    "_typedbytes measure": lambda: (_typedbytes.value_ends(WIRE), _typedbytes.count_pairs(WIRE)),
    "_pairtable key": lambda: _pairtable.key_bytes(KEY),
    "_pairtable drain": lambda: filled(PAIRS, 1).drain(),
    "_pairtable sum": lambda: filled(PAIRS, summing=True).all_summed(),
    "_pairtable, never drained": lambda: filled(PAIRS),
    "_groups": lambda: grouped(PAIR_ROWS),
    "_groups, left half way": lambda: next(_groups.Groups([PAIR_ROWS], False)),
    "_groups key": lambda: _groups.key_at(PAIR_ROWS, 0),
    "_landmarks": lambda: _landmarks.landmarks(DUMP),
    "dump _scan": lambda: to_frame(dump_scan.scan(b"", DUMP, b"", DUMP_COLUMNS)[0]),
    "logs _scan": lambda: to_frame(scanned_log()[0]),
    "logs _scan newlines": lambda: log_scan.count_newlines(LOG),
}
FAILING = {
    "_fastgroup sort": lambda: _fastgroup.sort_rows(CUT, 3),
    "_fastgroup index": lambda: _fastgroup.index_rows(CUT, 8, 0),
    "_fastgroup split": lambda: _fastgroup.split_rows(CUT),
    "_fastgroup partition": lambda: _fastgroup.partition_rows(CUT, 3),
    "_fastgroup merge": lambda: merged(SORTED[:-9], len(SORTED)),
    "_keyindex": lambda: _keyindex.KeyIndex(9).add(NAMES),
    "_groups values": lambda: _groups.joined_values(ROWS[:-1]),
    "_rowcodec encode": lambda: _rowcodec.encode_rows(FRAME.__arrow_c_stream__(), (b"in", b"\0", 1)),
    "_rowcodec decode": lambda: _rowcodec.decode_rows(ROWS, LAYOUT, [NAMES[0], KEY]),
    "_slices": lambda: _slices.slices(DUMP, *BOUNDS[::2], True),
    "_typedbytes measure": lambda: _typedbytes.value_ends(WIRE + b"\x2a"),
    "_pairtable key": lambda: _pairtable.key_bytes((KEY, ENDLESS)),
    "_pairtable no pair": lambda: filled([*PAIRS, KEY]),
    "_pairtable bad value": lambda: filled([*PAIRS, (KEY, ENDLESS)]),
    "_pairtable bad limit": lambda: _pairtable.PairTable(-1, 0, False),
    "_groups cut": lambda: grouped(PAIR_ROWS[:-1]),
    "_groups no bytes": lambda: grouped(PAIR_ROWS, KEY),
    "_groups key": lambda: _groups.key_at(PAIR_ROWS, 9999),
    "_landmarks": lambda: _landmarks.landmarks(NAMES),
    "dump _scan damage": lambda: dump_scan.scan(b"", BROKEN_DUMP, b"", DUMP_COLUMNS),
    "dump _scan column": lambda: dump_scan.scan(b"", DUMP, b"", (*DUMP_COLUMNS, "none")),
    "logs _scan field": lambda: scanned_log(fields=(*FIELDS, (99, 0, LOG))),
    "logs _scan column": lambda: scanned_log(columns=(*LOG_COLUMNS, "none")),
    "logs _scan data": lambda: scanned_log(data=BOUNDS[0]),
}


class MallocInfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in "a b c d mapped e f used g h".split()]  # noqa: SIM905


def malloc_bytes():
    measure = getattr(ctypes.CDLL(None), "mallinfo2", None) or pytest.skip("needs glibc 2.33")
    measure.restype = MallocInfo
    return measure().used + measure().mapped


def leaks(call):
    """What grows with the number of calls. The least of a few tries, since other threads allocate too."""

    def held_after(rounds):
        for _ in range(rounds):
            call()
        gc.collect(1)
        return np.array([malloc_bytes(), sys.getallocatedblocks(), *map(sys.getrefcount, SHARED)])

    held_after(20)
    growth = np.abs(np.diff([held_after(ROUNDS // 3) for _ in range(4)], axis=0)).min(axis=0) / (ROUNDS // 3)
    found = {"memory": growth[0] > 16, "objects": growth[1] > 0.5, "references": growth[2:].max() > 0.5}
    return [kind for kind, grew in found.items() if grew]


@pytest.mark.parametrize("name", GOOD)
def test_a_good_call_leaks_nothing(name):
    assert leaks(GOOD[name]) == []


@pytest.mark.parametrize("name", FAILING)
def test_a_failing_call_leaks_nothing(name):
    def call():
        try:
            FAILING[name]()
        except ValueError, TypeError, OSError:
            return
        pytest.fail("it did not fail")

    assert leaks(call) == []


def test_each_kind_of_leak_is_seen():
    kept, malloc = [], ctypes.CDLL(None).malloc
    assert "memory" in leaks(lambda: malloc(8))
    assert "objects" in leaks(lambda: kept.append(object()))
    assert "references" in leaks(lambda: kept.append(KEY))


def test_every_module_is_covered():
    for calls in (GOOD, FAILING):
        words = {word for name in calls for word in name.split()}
        assert {source.stem for source in (ROOT / "wikiflow").rglob("_*.c")} <= words
