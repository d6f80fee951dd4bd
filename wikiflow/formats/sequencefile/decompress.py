"""Undoing the compression of a SequenceFile's values and blocks."""

import bz2
import zlib
from collections.abc import Callable
from compression import zstd
from functools import partial
from typing import Any

from wikiflow.formats.sequencefile.writables import INT, Damaged

MAX_BLOCK_BYTES = 256 << 20  # a record, or one of a block's four buffers; as stored, and decompressed

TOO_LARGE = f"a record or block is larger than the limit of {MAX_BLOCK_BYTES >> 20} MB"


def _whole_stream(decompressor_for: Callable[[], Any], data: bytes) -> bytes:
    decompressor = decompressor_for()
    try:
        whole: bytes = decompressor.decompress(data, MAX_BLOCK_BYTES)
    except (zlib.error, zstd.ZstdError, OSError) as error:
        raise Damaged(f"compressed data is corrupt ({error})") from None
    if data and not decompressor.eof:
        raise Damaged(TOO_LARGE if len(whole) == MAX_BLOCK_BYTES else "compressed data is cut short")
    return whole


def _snappy(data: bytes) -> bytes:
    """Blocks of a length and then chunks, each with a length of its own."""
    import pyarrow

    whole, position, expected = bytearray(), 0, 0
    while position + INT.size <= len(data):
        length = int.from_bytes(data[position : (position := position + INT.size)])
        if len(whole) >= expected:
            if (expected := expected + length) > MAX_BLOCK_BYTES:
                raise Damaged(TOO_LARGE)
            continue
        chunk = data[position : (position := position + length)]
        digits = next((n for n, byte in enumerate(chunk[:5], 1) if byte < 0x80), 0)
        size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(chunk[:digits]))
        try:
            whole += pyarrow.decompress(chunk, min(size, expected - len(whole)), "snappy", asbytes=True)
        except (OSError, pyarrow.ArrowException) as error:
            raise Damaged(f"compressed data is corrupt ({error})") from None
    if position != len(data) or len(whole) != expected:
        raise Damaged("compressed data is cut short")
    return bytes(whole)


_zlib_or_gzip = partial(_whole_stream, partial(zlib.decompressobj, zlib.MAX_WBITS | 32))

_PACKAGE = "org.apache.hadoop.io.compress"
DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    f"{_PACKAGE}.DefaultCodec": _zlib_or_gzip,
    f"{_PACKAGE}.DeflateCodec": _zlib_or_gzip,
    f"{_PACKAGE}.GzipCodec": _zlib_or_gzip,
    f"{_PACKAGE}.BZip2Codec": partial(_whole_stream, bz2.BZ2Decompressor),
    f"{_PACKAGE}.ZStandardCodec": partial(_whole_stream, zstd.ZstdDecompressor),
    f"{_PACKAGE}.SnappyCodec": _snappy,
}
