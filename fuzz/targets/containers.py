"""The 7z table of contents, the block finders for bzip2, xz and LZMA2, and SequenceFiles."""

import bz2
import io
import lzma
import struct
import zlib

import wikiflow.formats.compression.bzip2
import wikiflow.formats.compression.sevenzip  # noqa: F401
from targets import Held, batches, reading, settings
from wikiflow.core.errors import InputError
from wikiflow.core.records.batches import TypedPairs
from wikiflow.core.records.typedbytes import dumps
from wikiflow.formats.compression import Content, contents, xz
from wikiflow.formats.compression.lzma2 import independent_blocks
from wikiflow.formats.compression.threads import decompressing_with
from wikiflow.formats.sequencefile.decompress import DECOMPRESSORS
from wikiflow.formats.sequencefile.reader import SequenceFile
from wikiflow.formats.sequencefile.writables import MAGIC, TO_TYPED_BYTES, text
from wikiflow.formats.sequencefile.writer import sequence_writer

SEVEN_ZIP, BZIP2, SEQUENCE_FILE, XZ, LZMA2 = range(5)
MOST_BYTES_READ = 1 << 20
WORDS = [b"BZh9", b"1AY&SY", b"\x17rE8P\x90", b"\xff" * 4, b"\xff" * 9, b"\x88" + b"\x7f" * 8, b"\3\1\1"]
WORDS += [text(name) for name in (*TO_TYPED_BYTES, *DECOMPRESSORS)]


def seeds():
    yield from (bytes([SEVEN_ZIP, len(packed)]) + packed + header for packed, header in archives())
    yield bytes([BZIP2, 30]) + bz2.compress(b"one\n") + bz2.compress(b"") + bz2.compress(b"two\n" * 9)
    yield from (bytes([SEQUENCE_FILE, 0]) + file for file in sequence_files())
    yield bytes([XZ, 0]) + xz_of_two_blocks()
    yield bytes([LZMA2, 255]) + b"\1\0\3one\n\2\0\0a\1\0\3two\n\0"


def xz_of_two_blocks():
    stream = lzma.compress(b"one\n" * 9, preset=0)
    (block,) = xz._listed_blocks(io.BytesIO(stream), len(stream))
    return stream[:12] + stream[12 : 12 + block.stored_size] * 2 + xz._ending(stream[:12], [block] * 2)


def archives():
    def streams(packed, coder, size):
        return b"\6\0\1\x09%c\0\7\x0b\1\0\1%s\x0c%c\0" % (len(packed), coder, size)

    def squeezed(data, method):
        return lzma.compress(data, lzma.FORMAT_RAW, filters=[{"id": method, "dict_size": 4096}])

    data, names = b"one\ntwo\n", b"\0" + "a\0b\0c\0".encode("utf-16-le")
    crcs = struct.pack("<II", zlib.crc32(data[:4]), zlib.crc32(data[4:]))
    rest = b"\x08\x0d\2\x09\4\x0a\1%s\0\0\5\3\x0e\1\x20\x0f\1\x80\x11%c%s\0\0" % (crcs, len(names), names)
    for packed, coder in [
        (squeezed(data, lzma.FILTER_LZMA2), b"\x21\x21\1\0"),
        (squeezed(data, lzma.FILTER_LZMA1), b"\x23\3\1\1\5\x5d\0\x10\0\0"),
        (bz2.compress(data), b"\3\4\2\2"),
        (zlib.compress(data, wbits=-15), b"\3\4\1\x08"),
        (data, b"\1\0"),
    ]:
        header = b"\1\4" + streams(packed, coder, len(data)) + rest
        yield packed, header
    yield header, b"\x17" + streams(header, b"\1\0", len(header)) + b"\0"


def sequence_files():
    for compression in ("none", "record", "block"):
        with sequence_writer(stream := io.BytesIO(), compression) as writer:
            writer.write(writer.encode(TypedPairs(b"".join(map(dumps, ["a", 1, ("b", 2.5), [None]])))))
        yield stream.getvalue()
    classes = text("org.apache.hadoop.io.Text") + text("org.apache.hadoop.io.VLongWritable")
    snappy = b"\1\0" + text("org.apache.hadoop.io.compress.SnappyCodec")
    for codec, value in [(b"\0\0", b"\x8e\1\0"), (snappy, b"\0\0\0\1\0\0\0\3\1\0\7")]:
        record = struct.pack(">II", 2 + len(value), 2) + b"\1k" + value
        yield (
            MAGIC
            + classes
            + codec
            + b"\0\0\0\1\1a\1b"
            + b"s" * 16
            + record
            + b"\xff" * 4
            + b"s" * 16
            + record
        )


def check(data):
    kind, place, rest = settings(data, 2)
    with reading():
        [check_7z, check_bzip2, check_sequence_file, check_xz, check_lzma2][kind % 5](rest, place)


def check_7z(data, packed_size):
    """The checksums are made to fit, or no change would get past them."""
    packed, header = data[:packed_size], data[packed_size:]
    start = struct.pack("<QQI", len(packed), len(header), zlib.crc32(header))
    archive = b"7z\xbc\xaf\x27\x1c\0\4" + struct.pack("<I", zlib.crc32(start)) + start + data
    for content in contents(Held(archive))[:8]:
        assert content.size >= 0
        content.head(MOST_BYTES_READ)


def check_bzip2(data, start):
    content = Content(Held(data), "bzip2")
    with reading():
        next(content.pieces_from(start, len(data)), None)
    if data.startswith(b"BZh9") and len(found := content.head(MOST_BYTES_READ)) < MOST_BYTES_READ:
        assert found == bz2.decompress(data)


def check_xz(data, _):
    """Block by block, it gives what it gives as one stream."""
    content = Content(Held(data), "xz")
    with decompressing_with(2, MOST_BYTES_READ), content.open() as stream:
        found = stream.read(MOST_BYTES_READ)
    try:
        assert found == content.head(MOST_BYTES_READ)
    except InputError as error:
        raise AssertionError("only the stream was refused") from error


def check_lzma2(data, most_bytes):
    blocks = [block for block, _ in independent_blocks(io.BytesIO(data), most_bytes << 8)]
    assert data.startswith(b"".join(blocks))


def check_sequence_file(data, split_bytes):
    file = SequenceFile(Content(Held(data)), allow_pickle=False)
    for pairs in batches(file, split_bytes and split_bytes + 60, 64):
        assert sum(map(len, pairs.slices())) == len(pairs)
