"""Past each limit of docs/limits.md, the real command refuses clearly, under a cap on memory and CPU time."""

import lzma
import os
import re
import resource
import struct
import zlib
from compression import zstd

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import PATIENCE, ROOT, wikiflow

from wikiflow.formats.sequencefile.writables import MAGIC, SYNC_ESCAPE, text, vint

MB = 1 << 20
CAPS = {resource.RLIMIT_DATA: 1024 * MB, resource.RLIMIT_CPU: 15}
FEW_THREADS = {"POLARS_MAX_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}  # each one's stack counts as memory

INTERTIME, IPCOUNT, REVISIONS = ("run", "intertime"), ("run", "ipcount"), ("run", "revisions")
TFIDF, WORDCOUNT = ("run", "tfidf"), ("run", ROOT / "examples" / "wordcount.py")
ROWS = b"user,timestamp\n" + b"a,20200102030405\n" * 5000
OBJECTS = b'{"user": "a", "timestamp": "20200102030405"}\n' * 2000
REQUEST = b'1.2.3.4 - - [10/Oct/2025:13:55:36 +0000] "GET / HTTP/1.1" 200 5\n'
REVISION = b"<mediawiki><page><title>A</title><id>1</id><revision><id>1</id>"
ZSTD_CODEC = text("org.apache.hadoop.io.compress.ZStandardCodec")
SYNC = b"s" * 16


def capped(folder, *arguments, status=1):
    def cap():
        for kind, most in CAPS.items():
            resource.setrlimit(kind, (most, most))

    done = wikiflow(
        *arguments, status=status, cwd=folder, preexec_fn=cap, env=os.environ | FEW_THREADS, timeout=PATIENCE
    )
    assert "Traceback" not in done.stderr and len(done.stderr) < 2000
    return done.stderr


def endless(start, unit):
    """A small zstd file that holds `start`, and then 4 GB of `unit`."""
    return zstd.compress(start) + zstd.compress(unit * (4 * MB // len(unit))) * 1024


def inflating(size):
    """One zstd frame of so many zeros."""
    compressor = zstd.ZstdCompressor()
    return b"".join(compressor.compress(bytes(MB)) for _ in range(size // MB)) + compressor.flush()


def sequence_file(flags=b"\0\0", entries=0):
    return MAGIC + 2 * text("org.apache.hadoop.io.Text") + flags + struct.pack(">i", entries) + SYNC


def sequence_records(*values):
    records = (struct.pack(">ii", len(value) + 1, 1) + b"\0" + value for value in values)
    return sequence_file(b"\1\0" + ZSTD_CODEC) + b"".join(records)


def sequence_block(records, buffer):
    block = SYNC_ESCAPE + SYNC + vint(records) + (vint(len(buffer)) + buffer) * 4
    return sequence_file(b"\1\1" + ZSTD_CODEC) + block


def number_7z(number):
    return b"\xff" + struct.pack("<Q", number)


def seven_zip(header, packed=b""):
    start = struct.pack("<QQI", len(packed), len(header), zlib.crc32(header))
    return b"7z\xbc\xaf\x27\x1c\0\4" + struct.pack("<I", zlib.crc32(start)) + start + packed + header


def packed_header(header, size=None):
    packed = zlib.compress(header, 1, wbits=-15)
    sizes = number_7z(len(packed)), number_7z(size or len(header))
    return seven_zip(b"\x17\6\0\1\x09%s\0\7\x0b\1\0\1\3\4\1\x08\x0c%s\0\0" % sizes, packed)


def xz_with_widest_window():
    stored = bytearray(lzma.compress(ROWS, preset=0))
    stored[16] = 40  # 4 GB
    stored[20:24] = struct.pack("<I", zlib.crc32(stored[12:20]))
    return stored


def parquet(footer):
    return b"PAR1\x15\0\x15\0" + footer + struct.pack("<I", len(footer)) + b"PAR1"


def nested_parquet(depth):
    """Thrift by hand: each group of the schema holds the next."""
    elements = bytes([(depth + 1) & 127 | 128, (depth + 1) >> 7 & 127 | 128, (depth + 1) >> 14])
    schema = b"\x19\xfc" + elements + b"\x35\0\x18\1g\x15\2\0" * depth + b"\x15\2\x25\0\x18\1x\0"
    return parquet(b"\x15\2" + schema + b"\x16\0\x19\x0c\0")


def parquet_with_false_page_size():
    table = pa.table({"user": [os.urandom(1 << 21).hex()], "timestamp": ["20200102030405"]})
    pq.write_table(table, sink := pa.BufferOutputStream(), use_dictionary=False, compression="zstd")
    stored = sink.getvalue().to_pybytes()
    assert stored[4:7:2] == b"\x15\x15"  # the page's kind, and then its size in four bytes
    return stored[:7] + b"\xfe\xff\xff\x7f" + stored[11:]


INPUTS = {
    "first line": (INTERTIME, lambda: endless(b"user", b"x"), "limit of 64 MB"),
    "row": (INTERTIME, lambda: endless(ROWS, b"x"), "limit of 64 MB"),
    "quoted field": (INTERTIME, lambda: endless(ROWS + b'"', b"x\n"), "limit of 64 MB"),
    "columns": (INTERTIME, lambda: b"user,timestamp" + b",x" * 10 * MB + b"\n", "limit of 100,000"),
    "JSON line": (INTERTIME, lambda: endless(OBJECTS + b'{"user": "', b"x"), "limit of 64 MB"),
    "JSON nesting": (
        INTERTIME,
        lambda: OBJECTS + b'{"user": ' + b"[" * MB + b"]" * MB + b"}\n",
        "line 2001: .*limit of 500 levels",
    ),
    "log line": (IPCOUNT, lambda: endless(REQUEST * 2000, b"x"), "limit of 64 MB"),
    "line for a mapper": (WORDCOUNT, lambda: endless(b"a b\n", b"x"), "limit of 64 MB"),
    "document": (TFIDF, lambda: endless(b"Some text.\n", b"More text.\n"), "limit of 64 MB"),
    "revision": (REVISIONS, lambda: endless(REVISION + b"<text>", b"x"), "limit of 64 MB"),
    "siteinfo": (REVISIONS, lambda: endless(b"<mediawiki><siteinfo>", b"<a/>"), "limit of 64 MB"),
    "XML nesting": (REVISIONS, lambda: REVISION + b"<a>" * MB, "more than 100 deep"),
    "XML entities": (
        REVISIONS,
        lambda: b'<!DOCTYPE mediawiki [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]>' + REVISION + b"<text>&b;",
        "DOCTYPE",
    ),
    "typed nesting.tb": (WORDCOUNT, lambda: b"\x09" * MB, "limit of 200 levels"),
    "typed length.tb": (WORDCOUNT, lambda: endless(b"\7\x7f\xff\xff\xff", b"x"), "limit of 0 to 256 MB"),
    "typed count.tb": (WORDCOUNT, lambda: b"\x08\x0f\xff\xff\xff\2\1", "ends within a pair"),
    "sequence record": (WORDCOUNT, lambda: sequence_file() + b"\x7f\xff\xff\xf0", "limit of 256 MB"),
    "sequence metadata": (WORDCOUNT, lambda: sequence_file(entries=2**31 - 1), "header makes no sense"),
    "sequence value": (WORDCOUNT, lambda: sequence_records(inflating(1100 * MB)), "limit of 256 MB"),
    "sequence values": (WORDCOUNT, lambda: sequence_records(*[inflating(64 * MB)] * 20), "limit of 256 MB"),
    "sequence block": (WORDCOUNT, lambda: sequence_block(64 * MB, inflating(64 * MB)), "limit of 10,000,000"),
    "sequence lengths": (WORDCOUNT, lambda: sequence_block(1, inflating(64 * MB)), "lengths don't fit"),
    "7z header": (INTERTIME, lambda: packed_header(b"\1\0", 1 << 40), "limit of 64 MB"),
    "7z streams": (
        INTERTIME,
        lambda: packed_header(b"\1\4\6\0" + number_7z(60 * MB) + b"\x09" + bytes(60 * MB)),
        "limit of 1,000,000",
    ),
    "7z files": (
        INTERTIME,
        lambda: packed_header(b"\1\5" + number_7z(400 * MB) + bytes(60 * MB)),
        "limit of 1,000,000",
    ),
    "bzip2 block": (INTERTIME, lambda: b"BZh91AY&SY" + bytes(8 * MB), "a block has no end"),
    "xz window": (INTERTIME, xz_with_widest_window, "limit of 2 GB"),
    "zstd window": (INTERTIME, lambda: b"\x28\xb5\x2f\xfd\0\xb0\1\0\0", "limit of 2 GB"),
    "Parquet footer": (INTERTIME, lambda: b"PAR1" + bytes(99) + b"\xff\xff\xff\x7fPAR1", "Parquet file is"),
    "Parquet list": (INTERTIME, lambda: parquet(b"\x15\2\x19\xfc\xff\xff\xff\xff\7"), "Parquet file is"),
    "Parquet nesting": (INTERTIME, lambda: nested_parquet(100_000), "Parquet file is"),
    "Parquet page": (INTERTIME, parquet_with_false_page_size, "Parquet file is"),
}


@pytest.mark.parametrize("name", INPUTS)
def test_an_input_past_a_limit(tmp_path, name):
    command, content, message = INPUTS[name]
    (tmp_path / name).write_bytes(content())
    said = capped(tmp_path, *command, name, "-o", "out.tsv", "--workers", 1, "--memory", "256M")
    assert name in said and re.search(message, said), said
    assert not (tmp_path / "out.tsv").exists()


def aliases(value, levels):
    lines = (f"a{level + 1}: &a{level + 1} [{', '.join([f'*a{level}'] * 10)}]" for level in range(levels))
    return "\n".join([f"a0: &a0 {value}", *lines])


CONFIGS = {
    "size": (lambda: "#" * 5 * MB, "limit of 4 MB"),
    "nesting": (lambda: "a: " + "[" * MB, "limit of 32 levels"),
    "aliases": (lambda: aliases("x", 12), "limit of 500,000 values"),
    "aliases of long text": (lambda: aliases("x" * MB, 4), "64 MB"),
    "alias of itself": (lambda: "a: &a {<<: *a}", "32 levels"),
}


@pytest.mark.parametrize("name", CONFIGS)
def test_a_config_past_a_limit(tmp_path, name):
    content, message = CONFIGS[name]
    (tmp_path / "batch.yaml").write_text(content())
    assert message in capped(tmp_path, "batch", "batch.yaml", status=2)


def test_empty_columns_up_to_the_limit_are_no_burden(tmp_path):
    """Excel writes them all once a cell in its last column has been touched."""
    rows = [b"user,timestamp", b"a,20200102030405", b"a,20200102030406"]
    (tmp_path / "in").write_bytes(b"".join(row + b"," * 99_990 + b"\n" for row in rows))
    capped(tmp_path, *INTERTIME, "in", "-o", "out.tsv", status=0)
    assert len((tmp_path / "out.tsv").read_text().splitlines()) == 2


def test_json_nested_up_to_the_limit_is_read(tmp_path):
    deep = b'{"user": "a", "timestamp": "20200102030406", "more": %s}\n' % (b"[" * 499 + b"]" * 499)
    (tmp_path / "in").write_bytes(deep + deep.replace(b"06", b"07"))
    capped(tmp_path, *INTERTIME, "in", "-o", "out.tsv", status=0)
    assert len((tmp_path / "out.tsv").read_text().splitlines()) == 2


def test_a_command_that_prints_an_endless_line(tmp_path):
    (tmp_path / "in").write_text("a\n")
    arguments = "stream", "in", "-o", "out.tsv", "--mapper", "cat /dev/zero"
    assert "limit of 64 MB" in capped(tmp_path, *arguments)
