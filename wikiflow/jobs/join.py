"""The rows of two inputs, matched on key columns.

Takes LEFT and RIGHT: tables, dumps, logs or earlier outputs. Values pass through as typed, an empty key
matches nothing, and a right column whose name clashes gets `_right`. The rows' order is not promised.

Example:
  wikiflow run join edits.tsv users.tsv --on user_id --how left -o joined.tsv
"""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from wikiflow.core.errors import UsageError
from wikiflow.core.join import join
from wikiflow.core.matching import How
from wikiflow.core.options import option
from wikiflow.core.source import Source
from wikiflow.core.step import Flow, Step
from wikiflow.formats.ids import Column, as_whole_numbers, columns_of, spelled_both_ways
from wikiflow.formats.inputs import Inputs
from wikiflow.formats.reader import Reader


@dataclass(frozen=True, kw_only=True)
class Options:
    on: tuple[str, ...] = option((), "A key column, or its two names.", metavar="COL|LEFT=RIGHT")
    how: How = option("inner", "Which rows to keep.")


def build(flow: Flow, inputs: Inputs, options: Options) -> Step:
    if len(inputs.arguments) != 2:
        raise UsageError(
            f"join takes two inputs, LEFT and RIGHT, but got {len(inputs.arguments)}. "
            "Put quotes round a glob."
        )
    left, right = inputs.argument(0), inputs.argument(1)
    left_file, right_file = left.readers[0], right.readers[0]
    if not options.on:
        shared = ", ".join(filter(right_file.find_column, left_file.schema)) or "none"
        raise UsageError(f"join needs --on COL. Columns that both inputs have: {shared}.")
    keys = [_key(key, left_file, right_file) for text in options.on for key in _listed(text, left_file)]
    # A time that one side has as text is compared as a time.
    timed = [(a, b) for a, b in keys if pl.Datetime in (left_file.schema[a], right_file.schema[b])]
    left_times, right_times = ({pair[side] for pair in timed} for side in (0, 1))
    left_keys, right_keys = zip(*keys, strict=True)
    mixed = [
        (a, b) for a, b in keys if _spelled_apart(columns_of(left.readers, a), columns_of(right.readers, b))
    ]
    sides = (
        as_whole_numbers(_side(left, left_keys, left_times), [a for a, _ in mixed]),
        as_whole_numbers(_side(right, right_keys, right_times), [b for _, b in mixed]),
    )
    return join(flow, *sides, keys, options.how)


def _side(inputs: Inputs, keys: Sequence[str], times: set[str]) -> Source:
    """An empty file has no header, so it has just the keys."""
    return inputs.source(*(() if inputs.readers[0].schema else keys), times=times, keys=keys)


def _spelled_apart(*sides: Sequence[Column]) -> bool:
    """Sides that each have one type of number meet by value."""
    types = [list({reader.schema[name] for reader, name in side}) for side in sides]
    by_value = all(len(own) == 1 and (own[0].is_integer() or own[0].is_float()) for own in types)
    return not by_value and spelled_both_ways([column for side in sides for column in side])


def _listed(text: str, left: Reader) -> list[str]:
    return [text] if left.find_column(text) else text.split(",")


def _key(text: str, left: Reader, right: Reader) -> tuple[str, str]:
    left_name, _, right_name = (text, "", "") if left.find_column(text) else text.partition("=")
    return left.column(left_name), right.column(right_name or left_name)
