"""Which quotes in delimited text enclose a field.

A field is quoted only if it is well formed: a quote, text whose quotes are doubled, and a quote that the
field ends with. Every other quote is a stray, and never hides a separator or a line feed.
"""

import functools
import re

import numpy as np
from numpy.typing import NDArray

from wikiflow.core.slices import Bytes, Integers, Mask, places

QUOTE, LINE_FEED, RETURN = b'"\n\r'
SCAN_BYTES = 1 << 18  # so that masks stay in the processor's cache

Bits = NDArray[np.uint64]


@functools.cache
def quoted_field(separator: bytes, unfinished: bool = False) -> re.Pattern[bytes]:
    """With `unfinished`, also a field that is still open where the data ends."""
    ends = re.escape(separator) + rb"\n"
    closing = rb'"(?=[%s]|\r\n)' % ends + (rb'|(?P<open>"?\r?\Z)' if unfinished else b"")
    return re.compile(rb'"(?<![^%s]")[^"]*+(?:""[^"]*+)*+(?:%s)' % (ends, closing))


@functools.cache
def _sure_end(separator: bytes) -> re.Pattern[bytes]:
    """A quote between ordinary text and a field's end: whatever came before, no field is open after it."""
    ends = re.escape(separator) + rb"\n"
    return re.compile(rb'"(?<=[^"%s]")(?=[%s]|\r\n)' % (ends, ends))


def whole_records(data: bytes | bytearray, separator: bytes) -> int:
    """The length of the records at the start of `data` that no later byte can change."""
    last_quote = data.rfind(b'"')
    if last_quote < 0:
        return data.rfind(b"\n") + 1
    for tail in (1 << 10, 1 << 16):  # reading on from a sure place near the end saves reading it all
        sure = _sure_end(separator).search(data, max(last_quote - tail, 0))
        if sure and (end := _last_record_end(data, separator, sure.end())):
            return end
    return _last_record_end(data, separator, 0)


def _last_record_end(data: bytes | bytearray, separator: bytes, outside: int) -> int:
    end = 0
    for field in quoted_field(separator, unfinished=True).finditer(data, outside):
        end = data.rfind(b"\n", outside, field.start()) + 1 or end
        outside = field.end()
    return data.rfind(b"\n", outside) + 1 or end


class Quoted:
    """The quoted fields of whole records. Sets of positions are bits, so that 64 bytes cost one operation."""

    def __init__(self, text: bytearray, separator: bytes) -> None:
        data = np.frombuffer(text, np.uint8)
        self._separators, self._line_feeds, quotes = (
            bits_of(data, byte) for byte in (separator[0], LINE_FEED, QUOTE)
        )
        self._inside = _running_parity(quotes)
        self.openings: Integers | None = None  # of the quoted fields, if there are stray quotes too
        before = after = self._separators | self._line_feeds | quotes
        if b"\r" in text:
            after = after | bits_of(data, RETURN) & _next(self._line_feeds)
        misplaced = quotes & (self._inside & ~_previous(before) | ~self._inside & ~_next(after))
        if misplaced.any() or self._inside[-1] >> 63:
            fields = quoted_field(separator).finditer(text)
            edges = np.fromiter((edge for one in fields for edge in (one.start(), one.end() - 1)), np.int64)
            turns = np.zeros(len(data), np.uint8)
            turns[edges] = 1
            self._inside, self.openings = _running_parity(bits_of(turns, 1)), edges[0::2]

    def marks(self) -> Integers:
        """The separators and line feeds outside quotes."""
        return _positions((self._separators | self._line_feeds) & ~self._inside)

    def hidden_separators(self) -> Integers:
        hidden = self._separators & self._inside
        return _positions(hidden if hidden.any() else hidden[:0])


def bits_of(data: Bytes, byte: int) -> Bits:
    packed = np.zeros(len(data) // 64 * 8 + 8, np.uint8)
    for start in range(0, len(data), SCAN_BYTES):
        part = np.packbits(data[start : start + SCAN_BYTES] == byte, bitorder="little")
        packed[start // 8 : start // 8 + len(part)] = part
    return packed.view(np.uint64)


def _positions(bits: Bits) -> Integers:
    def unpacked(part: slice) -> Mask:
        packed = bits.view(np.uint8)[part.start // 8 : part.stop // 8]
        return np.unpackbits(packed, bitorder="little").view(np.bool_)

    return places(64 * len(bits), unpacked)


def _running_parity(bits: Bits) -> Bits:
    """Set from each odd bit up to the even one after it."""
    parity = bits.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        parity ^= parity << shift
    parity[1:] ^= -np.bitwise_xor.accumulate(parity[:-1] >> 63)
    return parity


def _previous(bits: Bits) -> Bits:
    """Set where the position before is, and at the start."""
    shifted = bits << np.uint64(1)
    shifted[1:] |= bits[:-1] >> 63
    shifted[0] |= 1
    return shifted


def _next(bits: Bits) -> Bits:
    shifted = bits >> np.uint64(1)
    shifted[:-1] |= bits[1:] << 63
    return shifted
