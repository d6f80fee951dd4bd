"""How Hadoop serialises numbers, text and the Writables that a SequenceFile's keys and values are."""

import struct
from collections.abc import Callable

MAGIC = b"SEQ\x06"
SYNC_ESCAPE = b"\xff\xff\xff\xff"  # in the place of a record's length
SYNC_BYTES = 16
TYPED_BYTES = "org.apache.hadoop.typedbytes.TypedBytesWritable"
ZLIB_CODEC = "org.apache.hadoop.io.compress.DefaultCodec"

INT = struct.Struct(">i")
_NONE = b"\x64\0\0\0\x02N."  # pickled, as Dumbo writes it


class Damaged(ValueError):
    """Some bytes are not what the format has there."""


def vint(number: int) -> bytes:
    """Hadoop's variable-length form of a number that is not negative."""
    if number <= 127:
        return bytes([number])
    size = (number.bit_length() + 7) // 8
    return bytes([0x90 - size]) + number.to_bytes(size)


def vint_size(first: int) -> int:
    return 1 if not 0x80 <= first < 0x90 else 1 + 8 - first % 8


def read_vint(data: bytes, start: int = 0) -> tuple[int, int]:
    """The number at `start`, and the position after it."""
    first = data[start] if start < len(data) else 0
    end = start + vint_size(first)
    if end > len(data):
        raise Damaged("a number is cut short")
    if end == start + 1:
        return first - 256 * (first > 127), end
    number = int.from_bytes(data[start + 1 : end])
    return ~number if first < 0x88 else number, end


def text(name: str) -> bytes:
    return vint(len(name.encode())) + name.encode()


def _after_length(data: bytes) -> bytes:
    if int.from_bytes(data[:4]) != len(data) - 4:
        raise Damaged("a value has the wrong length")
    return data[4:]


def _text(data: bytes) -> bytes:
    size, start = read_vint(data)
    if size != len(data) - start:
        raise Damaged("a text has the wrong length")
    return b"\7" + INT.pack(size) + data[start:]


def _variable(data: bytes) -> bytes:
    return b"\4" + (read_vint(data)[0] % (1 << 64)).to_bytes(8)


# Each turns a serialised Writable into typed bytes, whose numbers and bytes have the same layout.
TO_TYPED_BYTES: dict[str, Callable[[bytes], bytes]] = {
    TYPED_BYTES: _after_length,
    "org.apache.hadoop.io.Text": _text,
    "org.apache.hadoop.io.BytesWritable": b"\0".__add__,
    "org.apache.hadoop.io.ByteWritable": b"\1".__add__,
    "org.apache.hadoop.io.BooleanWritable": b"\2".__add__,
    "org.apache.hadoop.io.IntWritable": b"\3".__add__,
    "org.apache.hadoop.io.LongWritable": b"\4".__add__,
    "org.apache.hadoop.io.FloatWritable": b"\5".__add__,
    "org.apache.hadoop.io.DoubleWritable": b"\6".__add__,
    "org.apache.hadoop.io.VIntWritable": _variable,
    "org.apache.hadoop.io.VLongWritable": _variable,
    "org.apache.hadoop.io.NullWritable": _NONE.__add__,
}
