"""Lines as the shuffle's rows (rows.h), under their key fields, a block at a time.

It needs only NumPy: Polars would double a worker's memory.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wikiflow.core.records.keyfields import FieldSpec, KeyFields
from wikiflow.core.shuffle import Rows

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]

TAB, LINE_FEED = b"\t\n"
MAX_GATHERED_BYTES = 2 << 20  # gathering takes 16 bytes for each

# A key cell is a tag, some text and a 0. A number's tag is above ZERO by its whole digits, or as far below.
MISSING, TEXT, ZERO, MANY_DIGITS = 0, 1, 0x80, 0x7E
_COUNT_BYTES = 4  # after the tag of a number with MANY_DIGITS or more
# A line has no line feed within it, so the bytes below that can move up and leave 0 free.
_ABOVE_ZERO = bytes([*range(1, LINE_FEED + 1), *range(LINE_FEED, 256)])
_PADDING = np.zeros(16, np.uint8)  # as much as a row's header and a cell's lead can take


class _Span(NamedTuple):
    starts: Integers
    sizes: Integers


class _Cell(NamedTuple):
    tags: Integers
    text: _Span
    inverted: Any  # whether its text sorts downwards: for each line, or for all
    whole_digits: Integers | None = None


def rows_of(lines: bytes, keys: KeyFields, partitions: int) -> Iterator[tuple[int, Rows]]:
    """Each partition's share of these lines, which all end with a line feed. A row's value is its line."""
    fields = _Fields(lines, keys.count)
    cells = [_cell(fields, spec) for spec in keys.sort_by or [FieldSpec()]]
    if partitions == 1:
        yield 0, Rows(_encoded(fields, cells, slice(None))[0].tobytes(), len(fields.starts))
        return
    chosen = _hashes(fields, keys.partition_by) % partitions
    order = np.argsort(chosen, kind="stable")
    rows, bounds = _encoded(fields, cells, order)
    for partition, (first, last) in enumerate(pairwise(chosen[order].searchsorted(range(partitions + 1)))):
        if first < last:
            yield partition, Rows(rows[bounds[first] : bounds[last]].tobytes(), int(last - first))


class _Fields:
    """Where each line's key fields lie."""

    def __init__(self, lines: bytes, count: int) -> None:
        self.lines, self.data = lines, np.frombuffer(lines, np.uint8)
        self._marks = np.flatnonzero((self.data == TAB) | (self.data == LINE_FEED))
        lasts = np.flatnonzero(self.data.take(self._marks) == LINE_FEED)
        self._firsts = np.append(0, lasts[:-1] + 1)
        self._key_lasts = np.minimum(self._firsts + min(count - 1, len(lines)), lasts)
        self.ends = self._marks.take(lasts) + 1
        self.starts = np.append(0, self.ends[:-1])
        self._key_ends = self._marks.take(self._key_lasts)

    def _end(self, field: int) -> Integers:
        """The key's end, for a field that it lacks."""
        marks = np.minimum(self._firsts + min(field - 1, len(self.data)), self._key_lasts)
        ends: Integers = self._marks.take(marks)
        return ends

    def _after(self, field: int, characters: int) -> Integers:
        starts = self._end(field - 1) + 1 if field > 1 else self.starts
        places: Integers = np.minimum(starts + min(characters, len(self.data)), self._key_ends)
        return places

    def cut(self, spec: FieldSpec) -> tuple[_Span, NDArray[np.bool_]]:
        """The spec's bytes of each key, and which keys are too short to have any."""
        starts, ends = self._after(spec.field, spec.character - 1), self._key_ends
        if spec.end_field:
            to_character = spec.end_character
            ends = self._after(spec.end_field, to_character) if to_character else self._end(spec.end_field)
        return _Span(starts, np.maximum(ends - starts, 0)), starts == self._key_ends


def _cell(fields: _Fields, spec: FieldSpec) -> _Cell:
    text, missing = fields.cut(spec)
    cell = (
        _number(fields.data, text) if "n" in spec.flags else _Cell(np.full(missing.size, TEXT), text, False)
    )
    cell.tags[missing] = MISSING
    return cell._replace(tags=255 - cell.tags, inverted=cell.inverted ^ True) if "r" in spec.flags else cell


def _number(data: Bytes, text: _Span) -> _Cell:
    """What the text starts with: a minus, digits and a fraction, each optional. So a name is 0."""
    limits = text.starts + text.sizes
    minus = (data.take(text.starts) == ord("-")) & (text.sizes > 0)
    digits, zeros = _Runs(data - ord("0") < 10), _Runs(data == ord("0"))
    starts = np.minimum(zeros.end_from(text.starts + minus), limits)
    ends = np.minimum(digits.end_from(starts), limits)
    whole_digits = ends - starts
    if (pointed := np.flatnonzero((data.take(ends) == ord(".")) & (ends < limits))).size:
        fractions = ends[pointed] + 1
        last = zeros.start_before(np.minimum(digits.end_from(fractions), limits[pointed]))
        ends[pointed] = np.where(last > fractions, last, fractions - 1)
    negative = minus & (ends > starts)
    height = np.minimum(whole_digits, MANY_DIGITS)
    tags = np.where(negative, ZERO - 1 - height, ZERO + height)
    return _Cell(tags, _Span(starts, ends - starts), negative, whole_digits)


class _Runs:
    """The stretches of some kind of byte. The last byte is not of it."""

    def __init__(self, inside: NDArray[np.bool_]) -> None:
        self._inside = inside

    def end_from(self, places: Integers) -> Integers:
        within = self._inside.take(places)
        if not within.any():
            return places
        ends = np.flatnonzero(self._inside[:-1] > self._inside[1:]) + 1
        return np.where(within, ends.take(ends.searchsorted(places), mode="clip"), places)

    def start_before(self, places: Integers) -> Integers:
        starts = np.append(0, np.flatnonzero(self._inside[:-1] < self._inside[1:]) + 1)
        return np.where(self._inside.take(places - 1), starts.take(starts.searchsorted(places) - 1), places)


def _encoded(fields: _Fields, cells: Sequence[_Cell], order: Any) -> tuple[Bytes, Integers]:
    """The rows in this order, and where each starts and the last ends.

    Each part is copied with room around it, and then the room is filled in.
    """
    upward = np.frombuffer(fields.lines.translate(_ABOVE_ZERO), np.uint8)
    pool = np.concatenate([fields.data, _PADDING, upward, _PADDING, ~upward])
    line_sizes, size = fields.ends - fields.starts, len(fields.data) + len(_PADDING)
    leads = [_lead(cell) for cell in cells]
    parts = [
        _Span(cell.text.starts + size + size * cell.inverted - lead, lead + cell.text.sizes + 1)
        for cell, lead in zip(cells, leads, strict=True)
    ]
    key_sizes = sum(part.sizes for part in parts)
    key_widths, line_widths = _varint_widths(key_sizes), _varint_widths(line_sizes)
    header = key_widths + 1 + line_widths
    parts[0] = _Span(parts[0].starts - header, parts[0].sizes + header)
    rows, ends = _interleaved(pool, [*parts, _Span(fields.starts, line_sizes)], order)
    bounds = np.append(0, ends[:, -1])
    at = np.empty_like(line_sizes)
    at[order] = bounds[:-1]
    _put_varints(rows, at, key_sizes)
    rows[at + key_widths] = 0
    _put_varints(rows, at + key_widths + 1, line_sizes)
    at += header
    for cell, lead in zip(cells, leads, strict=True):
        _put_lead(rows, at, cell)
        at += lead + cell.text.sizes + 1
        rows[at - 1] = 255 * cell.inverted
    return rows, bounds


def _lead(cell: _Cell) -> Any:
    """How many bytes come before its text."""
    return 1 if cell.whole_digits is None else 1 + _COUNT_BYTES * (cell.whole_digits >= MANY_DIGITS)


def _put_lead(rows: Bytes, at: Integers, cell: _Cell) -> None:
    rows[at] = cell.tags
    if cell.whole_digits is not None and (long := np.flatnonzero(cell.whole_digits >= MANY_DIGITS)).size:
        counts = np.where(cell.inverted, ~cell.whole_digits, cell.whole_digits)[long]
        for place in range(_COUNT_BYTES):
            rows[at[long] + _COUNT_BYTES - place] = counts >> 8 * place & 0xFF


def _varint_widths(numbers: Any) -> Any:
    return 1 + sum(numbers >> shift > 0 for shift in range(7, int(numbers.max()).bit_length(), 7))


def _put_varints(rows: Bytes, at: Integers, numbers: Any) -> None:
    while numbers.size:
        more = numbers >= 0x80
        rows[at] = numbers & 0x7F | more.view(np.uint8) << 7
        at, numbers = at[more] + 1, numbers[more] >> 7


def _interleaved(pool: Bytes, parts: Sequence[_Span], order: Any = slice(None)) -> tuple[Bytes, Integers]:
    """Each line's parts, one after another, and where each of them ends."""
    starts, sizes = (np.stack(column, axis=1)[order].ravel() for column in zip(*parts, strict=True))
    ends = np.cumsum(sizes)
    if ends[-1] <= MAX_GATHERED_BYTES:
        places = (starts - ends + sizes).repeat(sizes)
        places += np.arange(ends[-1])
        joined = pool.take(places, mode="clip")
    else:
        pieces = zip(starts.tolist(), sizes.tolist(), strict=True)
        joined = np.concatenate([pool[start : start + size] for start, size in pieces])
    return joined, ends.reshape(-1, len(parts))


def _hashes(fields: _Fields, specs: Sequence[FieldSpec]) -> Integers:
    """Java's, h = 31 * h + byte: from 0 over the specs' bytes, or else from 1 over the whole key."""
    text, ends = _interleaved(fields.data, [fields.cut(spec)[0] for spec in specs or [FieldSpec()]])
    ends = ends[:, -1]
    sizes = np.diff(ends, prepend=0)
    # Each byte is divided by a power of 31, modulo 2**32, so that one running sum serves all the keys.
    sums = np.zeros(text.size + 1, np.uint32)
    np.cumsum(
        text.view(np.int8).astype(np.uint32) * _powers(pow(31, -1, 1 << 32), text.size)[1:], out=sums[1:]
    )
    powers = _powers(31, text.size)
    hashes = (sums[ends] - sums[ends - sizes]) * powers[ends] + powers[sizes] * (not specs)
    return (hashes & 0x7FFFFFFF).astype(np.int64)


def _powers(base: int, highest: int) -> NDArray[np.uint32]:
    factors = np.full(highest + 1, base, np.uint32)
    factors[0] = 1
    return np.cumprod(factors, out=factors)
