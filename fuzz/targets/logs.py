"""The log scanner, with formats that are recognised, that a user wrote, and that are arbitrary fields."""

from contextlib import suppress

from targets import DATASETS, Held, batches, one_in, reading, settings, touch
from wikiflow.core.arrow import to_frame
from wikiflow.formats.compression import Content
from wikiflow.formats.logs import _scan
from wikiflow.formats.logs.known import best_fit
from wikiflow.formats.logs.layout import TEXT_COLUMNS, Role, Shape
from wikiflow.formats.logs.networks import Network, packed_ranges
from wikiflow.formats.logs.reader import LogReader
from wikiflow.formats.reader import ReadOptions, Select

COLUMNS = ("timestamp", "zoned", "ip", "ipv4", "not_ipv4", *TEXT_COLUMNS)
PROXIES = (Network.parse("10.0.0.0/8"), Network.parse("2001:db8::/32"))
TRUSTED = packed_ranges(PROXIES)
LITERALS = [b"", b" ", b'"', b'" "', b" [", b"] ", b":", b"\t", b", ", b"ts", b"request.uri"]

STAMP, ISO = "[10/Oct/2025:13:55:36 +0330]", "2025-10-10T13:55:36.25"
REST = f'- Al B {STAMP} "GET /\\"é HTTP/1.1" 200 5 "-" "curl"'
SAMPLES = [  # a format, and lines in it
    ("nginx", f'10.0.0.1 {REST} "6.6.6.6, [2001:db8::1]:80, 10.0.0.2"'),
    ("", f"\ufeffsite.example:443 ::ffff:1.2.3.4 {REST}\r\nsite:80 host.example {REST}"),
    ("", f"Oct 10 13:55:36 host nginx: 6.6.6.6, fe80::1%eth0 {REST}"),
    ("", f'h2 {ISO}Z app/lb 1.2.3.4:2817 10.0.0.1:80 0.0 0.1 0.0 200 200 34 366 "GET / HTTP/1.1" "curl"'),
    ("", '1.2.3.4:3 [10/Oct/2025:13:55:36.000] web~ a/s 1/0/3/6/9 200 27 - - ---- 1/1 0/0 {a} "GET /"'),
    ("", "#Date: 2025-10-10 00:00:01\n#Fields: time c-ip cs-uri-stem\n13:55:36 1.2.3.4 /"),
    ("", "#Fields: date time c-ip x-forwarded-for\n2025-10-10\t13:55:36\t10.0.0.1\t::1"),
    (
        "",
        '{"ts":1760104536.5,"logger":"http.log.access","request":{"remote_ip":"10.0.0.1",'
        '"uri":"/\\u00e9\\ud83d\\ude00\\n","headers":{"X-Forwarded-For":["1.2.3.4"]}},"status":200}',
    ),
    ("", f'{{"ClientAddr":"1.2.3.4:5","StartUTC":"{ISO}Z","RequestPath":"/"}}'),
    ('{"who":"$remote_addr","when":"$time_iso8601"}', f'{{"who":"1.2.3.4","when":"{ISO}+00:00"}}'),
    ('LogFormat "%{%F %T}t.%{msec_frac}t \\"%{User-Agent}i\\" %h" x', '2025-10-10 13:55:36.000 "a" ::1'),
    ("log_format x '$msec|$host$request_uri|' '$remote_addr:$remote_port';", "1760104536.000|a/b|1.2.3.4:80"),
]
WORDS = [
    *(b"%h", b"%t", b"%r", b"%{sec}t", b"%{X-Forwarded-For}i", b"$remote_addr", b"$time_local", b"${status}"),
    *(
        b"::",
        b"::ffff:",
        b"255.255.255.255",
        b"\\u",
        b"\\x",
        b"#Fields: ",
        b"#Date: ",
        b"31/Dec/9999",
        b"0000",
    ),
    *LITERALS[1:],
]


def seeds():
    real = "".join((DATASETS / "access.log").read_text().splitlines(keepends=True)[:4])
    return [f"\1\x20{format}\1{lines}\n".encode() for format, lines in [("", real), *SAMPLES]]


def check(data):
    flags, size, rest = settings(data, 2)
    format, _, lines = rest.rpartition(b"\1")
    assert _scan.count_newlines(lines) == lines.count(b"\n")
    if flags & 0x80:
        fields = tuple(
            (role % len(Role), shape % len(Shape), LITERALS[text % len(LITERALS)])
            for role, shape, text in zip(format[0::3], format[1::3], format[2::3], strict=False)
        )
        scanned = ()
        with suppress(ValueError):
            scanned = _scan.scan(lines, fields, bool(flags & 2), TRUSTED * (flags & 1), 0, COLUMNS)
        for capsules in scanned[:2]:
            touch(to_frame(capsules))
        return
    options = ReadOptions(
        format=format.decode(errors="replace") or None,
        trusted_proxy=PROXIES * (flags & 1),
        timezone="Europe/Berlin" if flags & 4 else None,
    )
    with reading():
        if fit := best_fit(lines, options):
            requests, rejects, totals = fit.layout.scan(lines, COLUMNS, TRUSTED * (flags & 1))
            if one_in(4, data):
                for capsules, rows in [(requests, totals.requests), (rejects, totals.rejected)]:
                    touch(frame := to_frame(capsules))
                    assert frame.height == rows
        if one_in(32, data):
            reader = LogReader.of(Content(Held(lines)), options)
            source = reader.source([reader], {name: Select(name) for name in reader.schema})
            for batch in batches(source, 300 if flags & 8 else None, 64 + size * 8):
                touch(batch)
