"""The tokeniser against a character-by-character reading of its rules."""

import unicodedata
from collections import Counter

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wikiflow.analysis.tokens import tokens

UNSPACED = ("CJK UNIFIED", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "IDEOGRAPHIC ITERATION")


def one_by_one(text):
    runs = [(None, [])]
    for character in text:
        category = unicodedata.category(character)
        if category[0] == "M":
            runs[-1][1][-1:] = ["".join(runs[-1][1][-1:]) + character]
            continue
        kind = "word" if category[0] == "L" or category == "Nd" else None
        if category[0] == "L" and unicodedata.name(character).startswith(UNSPACED):
            kind = "unspaced"
        if kind != runs[-1][0]:
            runs.append((kind, []))
        runs[-1][1].append(character)
    for kind, letters in runs:
        if kind == "word":
            yield "".join(letters).lower()
        elif kind:
            yield from [a + b for a, b in zip(letters, letters[1:], strict=False)] or letters


def found(texts, pattern=None):
    terms, rows = tokens(pl.Series(texts, dtype=pl.String), pattern)
    return Counter(zip(rows.tolist(), terms, strict=True))


@settings(max_examples=400)
@given(
    st.lists(
        st.text("aZ09 _-\n\0@[`{éÉİΣσß’—²😀\u0301\ufe0fहिन्दी中文𠀀かカー々。กินน้ำ๑한𐐀", max_size=14),
        max_size=5,
    )
)
def test_tokens_follow_the_rules(texts):
    assert found(texts) == Counter((row, term) for row, text in enumerate(texts) for term in one_by_one(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("HTML5, Don't stop_me", "html5 don t stop me"),
        ("हिन्दी भाषा।", "हिन्दी भाषा"),
        ("ΟΔΟΣ Привет", "οδος привет"),
        ("维基百科2024年", "维基 基百 百科 2024 年"),
        ("กินข้าว", "กิน นข้ ข้า าว"),
        ("love ❤️", "love"),
        (None, ""),
    ],
)
def test_examples(text, expected):
    assert found([text]) == Counter((0, term) for term in expected.split())


def test_a_pattern_sees_lower_cased_text_and_gives_no_empty_tokens():
    assert found(["It's A-1", "", "!"], r"[a-z']*") == Counter([(0, "it's"), (0, "a")])
