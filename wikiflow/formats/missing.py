"""The words that programs write for a missing value. Each is also a name, so it is missing only among ids."""

import re
from collections.abc import Iterable

import polars as pl

from wikiflow.formats.reader import plain_name

MISSING_WORDS = ("NA", "NULL", "\\N", "null", "None", "NaN", "nan", "N/A", "#N/A", "<NA>")

_ID_NAME = re.compile(r".*id|(rev|rc|log)(user|actor|page)")
_ID = re.compile(r"-?(0|[1-9]\d*)(\.0)?")


def missing_words(ids: pl.Series) -> pl.Series | None:
    """Which of these texts are such words; None if that is plain at a glance."""
    unlike_numbers = (ids > ":") | (ids < "-")
    return ids.is_in(MISSING_WORDS).fill_null(False) if unlike_numbers.any() else None


def holds_numeric_ids(name: str, first_values: Iterable[str]) -> bool:
    """Whether it is named as an id, and has nothing but whole numbers and one word for missing ones."""
    if not _ID_NAME.fullmatch(plain_name(name)):
        return False
    words = {value for value in map(str.strip, first_values) if value and not _ID.fullmatch(value)}
    return len(words) <= 1 and words.issubset(MISSING_WORDS)
