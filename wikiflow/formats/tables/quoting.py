"""Which quotes in delimited text enclose a field.

A field is quoted only if it is well formed: a quote, text whose quotes are doubled, and a quote that the
field ends with. Every other quote is a stray, and never hides a separator or a line feed.
"""

import functools
import re

import numpy as np

from wikiflow.core.slices import Integers
from wikiflow.formats.tables.bitmaps import Words, bitmaps, set_bits

QUOTE, LINE_FEED, RETURN = b'"\n\r'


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
    """The quoted fields of whole records."""

    def __init__(self, text: bytearray, separator: bytes) -> None:
        data = np.frombuffer(text, np.uint8)
        separators, line_feeds, quotes = bitmaps(data, separator + b'\n"')
        inside = _running_parity(quotes)
        self.openings: Integers | None = None  # of the quoted fields, if there are stray quotes too
        before = after = separators | line_feeds | quotes
        if b"\r" in text:
            after = after | bitmaps(data, b"\r")[0] & _next(line_feeds)
        misplaced = quotes & (inside & ~_previous(before) | ~(inside | _next(after)))
        if misplaced.any() or inside[-1] >> 63:
            fields = quoted_field(separator).finditer(text)
            edges = np.fromiter((edge for one in fields for edge in (one.start(), one.end() - 1)), np.int64)
            turns = np.zeros(len(data), np.uint8)
            turns[edges] = 1
            inside, self.openings = _running_parity(bitmaps(turns, b"\1")[0]), edges[0::2]
        self._hidden = separators & inside
        self.outside = [separators ^ self._hidden, line_feeds & ~inside]

    def hidden_separators(self) -> Integers:
        return set_bits(self._hidden)


def _running_parity(bits: Words) -> Words:
    """Set from each odd bit up to the even one after it."""
    parity = bits.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        parity ^= parity << shift
    parity[1:] ^= -np.bitwise_xor.accumulate(parity[:-1] >> 63)
    return parity


def _previous(bits: Words) -> Words:
    """Set where the position before is, and at the start."""
    shifted = bits << np.uint64(1)
    shifted[1:] |= bits[:-1] >> 63
    shifted[0] |= 1
    return shifted


def _next(bits: Words) -> Words:
    shifted = bits >> np.uint64(1)
    shifted[:-1] |= bits[1:] << 63
    return shifted
