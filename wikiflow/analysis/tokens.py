"""Cutting texts into lower-cased tokens, a whole batch at a time.

A token is a run of letters and digits, with their combining marks. Scripts that are written without spaces
give each pair of neighbouring characters instead.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wikiflow.core.slices import Bytes, Integers, Mask, Slices

_SEPARATOR, _WORD, _UNSPACED, _MARK, _CAPITAL, _UNSEEN = range(6)
_UNSPACED_SCRIPTS = ("Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar")
_UNSPACED_LETTER = r"[\p{L}&&[ーｰ〆ﾞﾟ" + "".join(rf"\p{{{script}}}" for script in _UNSPACED_SCRIPTS) + "]]"
_TESTS = {
    _MARK: r"\p{M}",
    _UNSPACED: _UNSPACED_LETTER,
    _CAPITAL: r"[\p{Lu}\p{Lt}]",
    _WORD: r"[\p{L}\p{Nd}]",
}

# The kind of each code point, filled in as texts bring them: to classify all takes longer than a small run.
_KINDS = np.full(0x110000, _UNSEEN, np.uint8)


class Tokens(NamedTuple):
    terms: pl.Series
    rows: NDArray[np.int32]  # the text that each comes from


def tokens(texts: pl.Series, pattern: str | None = None) -> Tokens:
    """The tokens of the texts, or the matches of `pattern` in them, in no promised order."""
    texts = texts.fill_null("")
    rows = np.arange(len(texts), dtype=np.int32)
    if pattern:
        matches = pl.DataFrame({"term": texts.str.to_lowercase().str.extract_all(pattern), "row": rows})
        matches = matches.explode("term").filter(pl.col("term") != "")
        return Tokens(matches["term"], matches["row"].to_numpy())
    # Spaces before, between and after the texts keep every look at a neighbouring byte in bounds.
    joined = pl.concat([pl.Series([""]), texts, pl.Series(["   "])]).str.join(" ")
    data = np.frombuffer(joined.cast(pl.Binary).item(), np.uint8)
    data = data | (data - ord("A") < 26).view(np.uint8) * np.uint8(ord("a") - ord("A"))
    kinds, capitals, unspaced = _kinds_of_bytes(data)
    words = Slices(data, *_runs(kinds == _WORD))
    parts = [(words, _lower_cased(words, capitals))]
    if unspaced.size:
        pairs = Slices(data, *_pairs(unspaced, _runs(kinds == _UNSPACED)[1]))
        parts.append((pairs, pairs.to_series()))
    text_ends = np.cumsum(texts.str.len_bytes().to_numpy().astype(np.int64) + 1)
    return Tokens(
        pl.concat([terms for _, terms in parts]),
        np.concatenate(
            [rows.repeat(np.diff(part.starts.searchsorted(text_ends), prepend=0)) for part, _ in parts]
        ),
    )


def _lower_cased(words: Slices, capitals: Integers) -> pl.Series:
    """Only the words that have capitals beyond ASCII take the slow way."""
    terms = words.to_series()
    if not capitals.size:
        return terms
    rows = words.ends.searchsorted(capitals)
    rows = rows[np.diff(rows, prepend=-1) > 0]
    return terms.scatter(rows, terms[rows].str.to_lowercase())


def _kinds_of_bytes(data: Bytes) -> tuple[Bytes, Integers, Integers]:
    """The kind of character that each byte is part of, and where capitals and unspaced letters start.

    A mark is of the kind of the character that it follows.
    """
    kinds = ((data - ord("a") < 26) | (data - ord("0") < 10) | (data >= 0x80)).view(np.uint8)
    starts = np.flatnonzero(data >= 0xC0)
    found = _kinds_of(_code_points(data, starts))
    capitals, others = starts[found == _CAPITAL], (found != _WORD) & (found != _CAPITAL)
    starts, found = starts[others], found[others]
    ends = starts + 2 + (data[starts] >= 0xE0) + (data[starts] >= 0xF0)
    is_mark = found == _MARK
    _fill(kinds, starts[~is_mark], ends[~is_mark], found[~is_mark])
    marks, mark_ends = starts[is_mark], ends[is_mark]
    first_marks = np.maximum.accumulate(np.where(marks != np.roll(mark_ends, 1), marks, 0))
    _fill(kinds, marks, mark_ends, kinds[first_marks - 1])
    return kinds, capitals, starts[found == _UNSPACED]


def _code_points(data: Bytes, starts: Integers) -> NDArray[np.uint32]:
    """Of the characters of two to four bytes that start here."""
    word = np.ndarray((data.size - 3,), np.uint32, data, strides=(1,))[starts].byteswap()
    bits = (word >> 6 & 0x7C0000) | (word >> 4 & 0x3F000) | (word >> 2 & 0xFC0) | (word & 0x3F)
    size = 2 + (word >= 0xE0 << 24).astype(np.uint32) + (word >= 0xF0 << 24)
    points: NDArray[np.uint32] = bits >> 6 * (4 - size) & (np.uint32(2) << 5 * size) - 1
    return points


def _kinds_of(points: NDArray[np.uint32]) -> Bytes:
    kinds = _KINDS.take(points)
    unseen = np.unique(points[kinds == _UNSEEN])
    if not unseen.size:
        return kinds
    characters = pl.Series([chr(point) for point in unseen.tolist()])
    tests = [characters.str.contains(test).to_numpy() for test in _TESTS.values()]
    _KINDS[unseen] = np.select(tests, list(_TESTS), _SEPARATOR)
    return _KINDS.take(points)


def _fill(kinds: Bytes, starts: Integers, ends: Integers, values: Bytes) -> None:
    for offset in range(4):
        kinds[np.minimum(starts + offset, ends - 1)] = values


def _runs(inside: Mask) -> tuple[Integers, Integers]:
    edges = np.flatnonzero(inside[1:] != inside[:-1])
    return edges[::2] + 1, edges[1::2] + 1


def _pairs(starts: Integers, run_ends: Integers) -> tuple[Integers, Integers]:
    """Each letter that starts here with the next, or alone where it has no neighbour."""
    following = np.append(starts[1:], run_ends[-1] + 1)
    ends = np.minimum(following, run_ends[run_ends.searchsorted(starts, side="right")])
    paired = ends == following
    kept = paired | ~np.roll(paired, 1)
    return starts[kept], np.where(paired, np.roll(ends, -1), ends)[kept]
