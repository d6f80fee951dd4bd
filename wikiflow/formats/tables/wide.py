"""Finding a few fields in long rows of tab-separated text that has no quoting.

Listing every tab, as fields.py does, would take most of the time. Here the tabs are bits of a bitmap:
counting bits checks each row's width, and only the tabs around the wanted fields are located.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from wikiflow.core.counters import RECORDS_READ, count, report_bad
from wikiflow.core.slices import Bytes, Integers, Mask, Slices
from wikiflow.formats.tables.fields import EMPTY_ROWS
from wikiflow.formats.tables.lines import Text

Words = NDArray[np.uint64]

_SCAN_BYTES = 1 << 20  # which stay in the cache for both comparisons
_EACH_BYTE = 0x0101010101010101
_TOP_BITS = 0x80 * _EACH_BYTE
# For each byte, the places of its set bits and then of the others.
_SET_BITS = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.uint8)


class WideRecords:
    """The records of a Text that have `width` fields. The others are counted as empty or bad."""

    def __init__(self, text: Text, width: int) -> None:
        self.width, self._text = width, text
        self._data = np.frombuffer(text.data, np.uint8)
        tabs, line_feeds = _bitmaps(self._data, b"\t\n")
        self._tabs, ends = _Bits(tabs), _places(line_feeds)
        starts, tabs_up_to = np.append(0, ends + 1)[:-1], np.append(0, self._tabs.before(ends))
        self._first_tabs = tabs_up_to[:-1]
        self._ends = {-1: starts - 1}  # of the fields that have been located
        count(RECORDS_READ, len(ends))
        widths = np.diff(tabs_up_to) + 1
        if (widths != width).any():
            empty = ends - starts == (self._data[starts] == ord("\r"))
            count(EMPTY_ROWS, int(empty.sum()))
            bad = np.flatnonzero((widths != width) & ~empty)
            self._report(bad, lambda row: f"expected {width} fields but found {widths[row]}")
            self.keep(widths == width)

    def raw(self, field: int) -> Slices:
        """Any field but the last."""
        return Slices(self._data, self._end(field - 1) + 1, self._end(field))

    def _end(self, field: int) -> Integers:
        if field not in self._ends:
            if field - 1 in self._ends or field - 2 in self._ends:
                self._ends[field] = self._tabs.following(self._end(field - 1) + 1, self._first_tabs + field)
            else:
                self._ends[field] = self._tabs.numbered(self._first_tabs + field)
        return self._ends[field]

    def where(self, row: int) -> str:
        return self._text.where(int(self._ends[-1][row]) + 1)

    def keep(self, rows: Mask) -> None:
        kept = np.flatnonzero(rows)
        self._first_tabs = self._first_tabs.take(kept)
        self._ends = {field: ends.take(kept) for field, ends in self._ends.items()}

    def reject(self, rows: Integers, why: Callable[[int], str]) -> None:
        """Drop bad records."""
        self._report(rows, why)
        self.keep(~np.isin(np.arange(len(self._first_tabs)), rows))

    def _report(self, rows: Integers, why: Callable[[int], str]) -> None:
        report_bad(len(rows), (f"{self.where(row)}: {why(row)}" for row in rows))


class _Bits:
    """A bitmap whose set bits are numbered from 0."""

    def __init__(self, words: Words) -> None:
        self._words = words
        self._before = np.zeros(len(words) + 1, np.int64)  # the set bits before each word
        np.cumsum(np.bitwise_count(words), dtype=np.int64, out=self._before[1:])

    def before(self, places: Integers) -> Integers:
        """How many bits are set before each place."""
        at = places >> 6
        below = self._words.take(at) & ((1 << (places & 63).view(np.uint64)) - 1)
        return self._before.take(at) + np.bitwise_count(below)

    def numbered(self, numbers: Integers) -> Integers:
        """Where these set bits are."""
        at = np.searchsorted(self._before, numbers, side="right") - 1
        within = (numbers - self._before.take(at)).view(np.uint64)
        return at * 64 + _place_in_word(self._words.take(at), within)

    def following(self, starts: Integers, numbers: Integers) -> Integers:
        """`numbered`, for bits that are known to be the first from `starts` on. Most are near."""
        windows = np.ndarray((self._words.nbytes - 7,), np.uint64, self._words, strides=(1,))
        ahead = windows[starts >> 3] >> (starts & 7).view(np.uint64)
        places = starts + _lowest_bit(ahead)
        if not ahead.all():
            far = np.flatnonzero(ahead == 0)
            places[far] = self.numbered(numbers[far])
        return places


def _bitmaps(data: Bytes, wanted: bytes) -> list[Words]:
    """Where each of the wanted bytes is. A word of zeros follows, so that a word can be read at any place."""
    bitmaps = [np.zeros(len(data) // 64 * 8 + 16, np.uint8) for _ in wanted]
    for start in range(0, len(data), _SCAN_BYTES):
        for byte, bitmap in zip(wanted, bitmaps, strict=True):
            bits = np.packbits(data[start : start + _SCAN_BYTES] == byte, bitorder="little")
            bitmap[start // 8 : start // 8 + len(bits)] = bits
    return [bitmap.view(np.uint64) for bitmap in bitmaps]


def _places(words: Words) -> Integers:
    """Where all the set bits are. Only rows that are too short put two line feeds in a word."""
    at = np.flatnonzero(words != 0)
    some = words.take(at)
    if (some & (some - 1)).any():
        return np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))
    return at * 64 + _lowest_bit(some)


def _lowest_bit(words: Words) -> Bytes:
    return np.bitwise_count((words - 1) & ~words)


def _place_in_word(words: Words, numbers: Words) -> Integers:
    """Where each word's set bit of that number is. Running totals, a byte each, tell which byte has it."""
    totals = np.bitwise_count(words.view(np.uint8)).view(np.uint64) * _EACH_BYTE
    shifts = np.bitwise_count(((numbers * _EACH_BYTE | _TOP_BITS) - totals) & _TOP_BITS) * 8
    in_byte = numbers - (totals << 8 >> shifts & 255)
    return shifts + _SET_BITS.take(((words >> shifts & 255) * 8 + in_byte).view(np.int64))
