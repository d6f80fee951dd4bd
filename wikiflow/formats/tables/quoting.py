"""Which quotes in delimited text enclose a field.

A field is quoted only if it is well formed: a quote, text whose quotes are doubled, and a quote that the
field ends with. Every other quote is a stray, and never hides a separator or a line feed.
"""

import functools
import re

import numpy as np

from wikiflow.core.slices import Bytes, Integers

QUOTE, LINE_FEED, RETURN = b'"\n\r'
_TAIL_BYTES = 1 << 14


@functools.cache
def quoted_field(separator: bytes, unfinished: bool = False) -> re.Pattern[bytes]:
    """With `unfinished`, also a field that is still open where the data ends."""
    ends = re.escape(separator) + rb"\n"
    closing = rb'"(?=[%s]|\r\n)' % ends + (rb'|(?P<open>"?\r?\Z)' if unfinished else b"")
    return re.compile(rb'"(?<![^%s]")[^"]*+(?:""[^"]*+)*+(?:%s)' % (ends, closing))


@functools.cache
def _sure_end(separator: bytes) -> re.Pattern[bytes]:
    """A quote after ordinary text and before a field's end: whatever came before, no field is open after it."""
    ends = re.escape(separator) + rb"\n"
    return re.compile(rb'"(?<=[^"%s]")(?=[%s]|\r\n)' % (ends, ends))


def whole_records(data: bytes | bytearray, separator: bytes) -> int:
    """The length of the records at the start of `data` that no later byte can change."""
    last_quote = data.rfind(b'"')
    if last_quote < 0:
        return data.rfind(b"\n") + 1
    sure = _sure_end(separator).search(data, max(last_quote - _TAIL_BYTES, 0))
    return (sure and _last_record_end(data, separator, sure.end())) or _last_record_end(data, separator, 0)


def _last_record_end(data: bytes | bytearray, separator: bytes, outside: int) -> int:
    end = 0
    for field in quoted_field(separator, unfinished=True).finditer(data, outside):
        end = data.rfind(b"\n", outside, field.start()) + 1 or end
        outside = field.end()
    return data.rfind(b"\n", outside) + 1 or end


def all_enclose(data: Bytes, quotes: Integers, separator: bytes) -> bool:
    """Whether there is no stray among these quotes, so that each one enters or leaves a quoted field."""
    if len(quotes) % 2:
        return False
    before = data.take(quotes[0::2] - 1)  # before the first byte, this wraps to the final line feed
    after = data.take(quotes[1::2] + 1)
    returns = after == RETURN
    if returns.any() and (data.take(quotes[1::2][returns] + 2) != LINE_FEED).any():
        return False
    opens, closes = (
        (near == separator[0]) | (near == LINE_FEED) | (near == QUOTE) for near in (before, after)
    )
    return bool(opens.all() and (closes | returns).all())


def enclosing(data: bytearray, separator: bytes) -> Integers:
    """The positions of each quoted field's first and last quote, found one field at a time."""
    fields = quoted_field(separator).finditer(data)
    return np.fromiter((edge for field in fields for edge in (field.start(), field.end() - 1)), np.int64)
