"""Where bytes are in a text. As bits of a bitmap, 64 places cost one operation."""

import functools

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wikiflow.core.slices import Bytes, Integers

Words = NDArray[np.uint64]

SCAN_BYTES = 1 << 20  # at a time, so that they and their masks stay in the processor's cache

_EACH_BYTE = 0x0101010101010101
_TOP_BITS = 0x80 * _EACH_BYTE
# For each byte, the places of its set bits and then of the others.
_SET_BITS = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.uint8)


def bitmaps(data: Bytes, wanted: bytes) -> list[Words]:
    """Where each of the wanted bytes is. A word of zeros follows, so that a word can be read at any place."""
    packed = [np.zeros(len(data) // 64 * 8 + 16, np.uint8) for _ in wanted]
    for start in range(0, len(data), SCAN_BYTES):
        for byte, bitmap in zip(wanted, packed, strict=True):
            bits = np.packbits(data[start : start + SCAN_BYTES] == byte, bitorder="little")
            bitmap[start // 8 : start // 8 + len(bits)] = bits
    return [bitmap.view(np.uint64) for bitmap in packed]


@functools.cache
def _ramp(size: int) -> pl.Series:
    return pl.Series(np.arange(size, dtype=np.uint32))


def places(mask: pl.Series) -> Integers:
    """Where a mask is set. Polars' filter steps from bit to bit, in a third of `flatnonzero`'s time."""
    if len(mask) < SCAN_BYTES:
        return np.flatnonzero(mask.to_numpy())
    starts = range(0, len(mask), SCAN_BYTES)
    masks = (mask.slice(start, SCAN_BYTES) for start in starts)
    parts = [_ramp(SCAN_BYTES).slice(0, len(part)).filter(part).to_numpy() for part in masks]
    found, done = np.empty(sum(map(len, parts)), np.int64), 0
    for start, part in zip(starts, parts, strict=True):
        np.add(part, np.int64(start), out=found[done : (done := done + len(part))])
    return found


def set_bits(words: Words) -> Integers:
    """Where all the set bits are."""
    if (words & (words - 1)).any():
        return places(pl.Series(np.unpackbits(words.view(np.uint8), bitorder="little")) != 0)
    at = np.flatnonzero(words != 0)
    return at * 64 + _lowest_bit(words.take(at))


class SetBits:
    """The set bits of a bitmap, numbered from 0. They are counted, and located only when asked for."""

    def __init__(self, words: Words) -> None:
        self._words = words
        self._before: Integers = np.zeros(len(words) + 1, np.int64)  # the set bits before each word
        np.cumsum(np.bitwise_count(words), dtype=np.int64, out=self._before[1:])

    def __len__(self) -> int:
        return int(self._before[-1])

    def before(self, places: Integers) -> Integers:
        """How many bits are set before each place."""
        at = places >> 6
        below = self._words.take(at) & ((1 << (places & 63).view(np.uint64)) - 1)
        counts: Integers = self._before.take(at) + np.bitwise_count(below)
        return counts

    def take(self, numbers: Integers) -> Integers:
        """Where these set bits are."""
        at = np.searchsorted(self._before, numbers, side="right") - 1
        within = (numbers - self._before.take(at)).view(np.uint64)
        return at * 64 + _place_in_word(self._words.take(at), within)

    def following(self, starts: Integers, numbers: Integers) -> Integers:
        """`take`, for bits that are known to be the first from `starts` on. Most are near."""
        windows = np.ndarray((self._words.nbytes - 7,), np.uint64, self._words, strides=(1,))
        ahead = windows[starts >> 3] >> (starts & 7).view(np.uint64)
        found = starts + _lowest_bit(ahead)
        if not ahead.all():
            far = np.flatnonzero(ahead == 0)
            found[far] = self.take(numbers[far])
        return found


def _lowest_bit(words: Words) -> Bytes:
    below: Bytes = np.bitwise_count((words - 1) & ~words)
    return below


def _place_in_word(words: Words, numbers: Words) -> Bytes:
    """Where each word's set bit of that number is. Running totals, a byte each, tell which byte has it."""
    totals = np.bitwise_count(words.view(np.uint8)).view(np.uint64) * _EACH_BYTE
    shifts = np.bitwise_count(((numbers * _EACH_BYTE | _TOP_BITS) - totals) & _TOP_BITS) * 8
    in_byte = numbers - (totals << 8 >> shifts & 255)
    found: Bytes = shifts + _SET_BITS.take(((words >> shifts & 255) * 8 + in_byte).view(np.int64))
    return found
