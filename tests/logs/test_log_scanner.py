"""The C scanner against Python's own ipaddress and datetime, and on damaged lines."""

import ipaddress
import sys
from datetime import UTC, datetime, timedelta, timezone

from hypothesis import given, settings
from hypothesis import strategies as st
from log_support import line

from wikiflow.core.arrow import to_frame
from wikiflow.formats.logs import _scan
from wikiflow.formats.logs.known import best_fit
from wikiflow.formats.logs.layout import TEXT_COLUMNS, Role, Shape
from wikiflow.formats.logs.networks import Network, packed_ranges
from wikiflow.formats.reader import ReadOptions

COMBINED = best_fit(line("1.2.3.4").encode(), ReadOptions()).layout
ALL_COLUMNS = ("timestamp", "zoned", "ip", "ipv4", "not_ipv4", *TEXT_COLUMNS)


def scanned(text, column):
    return to_frame(COMBINED.scan(text.encode(), [column])[0])[column].to_list()


def canonical(text):
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return []
    return [str(getattr(address, "ipv4_mapped", None) or address)]


@settings(max_examples=500)
@given(
    st.lists(
        st.sampled_from(["0", "00", "999", "519", "7", "07", "10", "99", "100", "255", "256", "1000", ""]),
        min_size=3,
        max_size=5,
    )
)
def test_ipv4_is_what_python_takes_for_it(octets):
    assert scanned(line(".".join(octets)), "ip") == canonical(".".join(octets))


@settings(max_examples=500)
@given(st.lists(st.sampled_from([0, 0, 0, 1, 0xAB, 0x100, 0xFFFF]), min_size=8, max_size=8))
def test_ipv6_is_canonical(groups):
    text = ":".join(f"{group:04X}" for group in groups)
    assert scanned(line(text), "ip") == canonical(text)


@settings(max_examples=300)
@given(st.datetimes(datetime(1000, 1, 2), datetime(9999, 12, 30)), st.integers(-14 * 60, 14 * 60))
def test_times(moment, minutes):
    moment = moment.replace(tzinfo=timezone(timedelta(minutes=minutes)))
    text = line("::1", moment.isoformat()) + line("::1", moment.strftime("%d/%b/%Y:%H:%M:%S %z")) * 2
    assert scanned(text, "timestamp") == [moment.astimezone(UTC), *[moment.replace(microsecond=0)] * 2]


def test_impossible_times_are_rejected():
    days = ["29/Feb/2100:00:00:00", "31/Apr/2025:00:00:00", "00/Jan/2025:00:00:00", "01/Okt/2025:00:00:00"]
    stamps = [f"{day} +0000" for day in [*days, "01/Jan/2025:24:00:00"]] + ["01/Jan/2025:00:00:00 +0099"]
    assert scanned("".join(line("::1", stamp) for stamp in stamps), "ip") == []


PIECES = [
    *(
        b"1.2.3.4",
        b"::1",
        b"host",
        b"-",
        b" ",
        b" - - [",
        b"10/Oct/2025:13:55:36 +0000",
        b"2025-10-10",
        b"13:55:36",
    ),
    *(
        b"]",
        b'"',
        b"\\",
        b",",
        b":80",
        b"\n",
        b"\r",
        b"\0",
        bytes(16),
        b"\xff",
        b"\xc3\xa9",
        b"{",
        b"}",
        b"[",
        b"#",
    ),
    *(b'{"a":', b'"b":', b'"1.2.3.4"', b"1760104536", b"GET / HTTP/1.1"),
]
FIELDS = st.tuples(
    st.sampled_from([role for role in Role if role != Role.MOMENT]),
    st.sampled_from([shape for shape in Shape if shape != Shape.STAMP]),
    st.sampled_from([b"", b" ", b'"', b" [", b",", b"a", b"a.b", b"b"]),
) | st.tuples(st.just(Role.MOMENT), st.just(Shape.STAMP), st.sampled_from([b"]", b"", b"b"]))


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(PIECES), max_size=40).map(b"".join),
    st.lists(FIELDS, max_size=5).map(tuple) | st.just(COMBINED.fields),
    st.booleans(),
)
def test_any_bytes_under_any_layout_give_valid_columns(data, fields, is_json):
    trusted = packed_ranges([Network.parse("1.0.0.0/8")])
    requests, rejects, totals = _scan.scan(data, fields, is_json, trusted, 1, ALL_COLUMNS)
    assert (len(to_frame(requests).rows()), len(to_frame(rejects).rows())) == (totals[0], totals[5])
    assert _scan.count_newlines(data * 9) == 9 * data.count(b"\n")
    if bytes(16) not in data:
        assert sum(totals[:6]) == data.count(b"\n") + bool(data.rpartition(b"\n")[2].strip(b"\0"))


def test_deep_json_needs_no_stack():
    data = b'{"x":' + b"[" * 10**6 + b"]" * 10**6 + b',"remote_addr":"::1","msec":1760104536}\n'
    assert best_fit(data, ReadOptions()).read == 1


def test_scanning_leaks_no_references():
    data = bytearray(line("1.2.3.4").encode() + b"bad\n")
    before = sys.getrefcount(data), sys.getallocatedblocks()
    for _ in range(2000):
        COMBINED.scan(data, ALL_COLUMNS)
    assert sys.getrefcount(data) == before[0]
    assert sys.getallocatedblocks() < before[1] + 500
