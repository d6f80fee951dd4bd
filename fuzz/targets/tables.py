"""TSV, CSV, JSON lines and mediawiki_history in each dialect, and the times in them."""

from targets import DATASETS, Held, batches, reading, settings, touch
from wikiflow.formats.inputs import Inputs
from wikiflow.formats.reader import ReadOptions

DIALECTS = [None, None, None, None, "csv", "mysql", "plain", "quarry"]
ENCODINGS = [None, None, "cp1252", "utf-16"]
TIME_FORMATS = [None, None, None, "dmy", "mdy", "unix", "unix-ns", "excel", "%d %b %Y %H:%M"]
TIMES = [
    *("2020-01-02T03:04:05Z", "2020-10-25 02:30:00.123456789+05:30", "20200102030405", "1577934245.5"),
    *("1577934245000", "13/01/2020 3:04 PM", "43832.125", "2 Jan 2020 03:04", "2020-01-02"),
    "Thu, 02 Jan 2020 03:04:05 GMT",
]
WORDS = [
    *(b'"', b'""', b"\\", b"\\N", b"NULL", b"\r\n", b"\r", b"\t", b";", b"|", b"\xef\xbb\xbf", b"\xff\xfe"),
    *(
        b"sep=;\n",
        b"# ",
        b"\\ud800",
        b"null",
        b"1e999",
        b"[[",
        b'{"',
        b"9999-12-31",
        b"0000-00-00",
        b"24:00:00",
    ),
    *(time.encode() for time in TIMES),
]


def seeds():
    history = ["1"] * 70
    history[:4] = "enwiki", "revision", "create", "2020-01-02 03:04:05.0"
    tables = [
        "".join((DATASETS / "edits.tsv").read_text().splitlines(keepends=True)[:5]),
        '\ufeffuser,timestamp\r\n"a ""b""\r\nc",2020-01-02 03:04:05\r\nÉ,2020-01-02 03:04:06\r\n',
        "user\ttimestamp\na\\tb\\\n\t20200102030405\nNULL\t\\N\n",
        '{"user": "a\\u00e9", "n": [1, {"b": null}], "timestamp": 1577934245}\n{"user": 1.5}\n',
        ("\t".join(history) + "\n") * 2,
        *(f"user;timestamp\na;{time}\nb;{time}\n" for time in TIMES),
    ]
    wide = b"\0\0\xff" + tables[1].encode("utf-16-le")
    return [wide, *(b"\0\0\xff" + table.encode() for table in tables)]


def check(data):
    flags, time_format, size, table = settings(data, 3)
    options = ReadOptions(
        dialect=DIALECTS[flags & 7],
        encoding=ENCODINGS[flags >> 3 & 3],
        timezone="Europe/Berlin" if flags & 0x20 else None,
        columns="user,timestamp" if flags & 0x40 else None,
        time_format=TIME_FORMATS[time_format % len(TIME_FORMATS)],
    )
    with reading():
        inputs = Inputs([[Held(table)]], options)
        times = ["timestamp"] if inputs.readers[0].find_column("timestamp") else []
        for batch in batches(inputs.source(times=times), 100 if flags & 0x80 else None, 40 + size * 8):
            touch(batch)
