"""The shuffle against Python's `sorted`."""

import math
import random
import re
from datetime import UTC, datetime
from decimal import Decimal
from functools import cmp_to_key

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import budgets, run_steps

from wikiflow import Key, Step, WikiflowError, count, total, whole_groups
from wikiflow.core.budget import Budget
from wikiflow.core.source import InMemory

ROOMY = Budget.of(512 << 20, 2)

TEXT = st.one_of(
    st.text("\0\1\2ab\x7fé😀", max_size=20),
    st.text("01-9:/", max_size=15),
    st.integers().map(str),
    st.integers(0, 10**13).map(str),
    st.text("ab", max_size=3).map(lambda end: "a long shared beginning " * 6 + end),
)
VALUES = {
    pl.Int64(): st.integers(-(2**63), 2**63 - 1) | st.integers(-2, 2),
    pl.UInt64(): st.integers(0, 2**64 - 1),
    pl.Int8(): st.integers(-128, 127),
    pl.Float64(): st.floats(),
    pl.Float32(): st.floats(width=32),
    pl.Boolean(): st.booleans(),
    pl.Date(): st.dates(),
    pl.Datetime("us", "UTC"): st.datetimes(timezones=st.just(UTC)),
    pl.Datetime("ms"): st.datetimes(min_value=datetime(1900, 1, 1)).map(lambda at: at.replace(microsecond=0)),
    pl.String(): TEXT,
    pl.Binary(): st.binary(max_size=20),
    pl.Enum(["a", "b"]): st.sampled_from(["a", "b"]),
}


def rank(value, natural):
    if value is None:
        return (0,)
    if isinstance(value, float) and math.isnan(value):
        return (3,)
    if natural and isinstance(value, str) and re.fullmatch("0|-?[1-9][0-9]*", value):
        return (1, int(value))
    return (2, value)


def in_order(rows, keys):
    def compare(one, other):
        for key in keys:
            left, right = rank(one[key.column], key.natural), rank(other[key.column], key.natural)
            if left != right:
                return (-1 if left < right else 1) * (-1 if key.descending else 1)
        return 0

    return sorted(rows, key=cmp_to_key(compare))


def in_pieces(frame, size):
    return InMemory(list(frame.iter_slices(size)) or [frame])


@st.composite
def tables(draw):
    dtypes = draw(st.lists(st.sampled_from([*VALUES, pl.String(), pl.String()]), min_size=1, max_size=4))
    height = draw(st.integers(0, 150))
    shuffler = draw(st.randoms(use_true_random=True))
    columns = []
    for number, dtype in enumerate(dtypes):
        pool = draw(st.lists(st.none() | VALUES[dtype] | VALUES[dtype], min_size=1, max_size=25))
        columns.append(pl.Series(f"c{number}", shuffler.choices(pool, k=height), dtype))
    named = draw(st.permutations([column.name for column in columns]))[: draw(st.integers(1, len(columns)))]
    return pl.DataFrame(columns).with_row_index(), [
        Key(n, draw(st.booleans()), draw(st.booleans())) for n in named
    ]


@settings(max_examples=250)
@given(tables(), budgets(), st.integers(1, 200), st.integers(0, 4), st.booleans())
def test_rows_come_back_as_sorted_gives_them(table, budget, piece, grouped, with_reducer):
    frame, keys = table
    step = Step(
        in_pieces(frame, piece),
        group_by=keys[:grouped],
        sort_by=keys[grouped:],
        reducer=(lambda batches: batches) if with_reducer else None,
    )
    result, _ = run_steps(lambda _: step, budget)
    expected = [row["index"] for row in in_order(frame.to_dicts(), keys)]
    assert result.schema == frame.schema
    assert result.equals(frame[expected] if expected else frame)


@pytest.mark.parametrize("natural", [False, True])
def test_many_rows_with_skewed_keys(natural):
    draw = random.Random(7)
    ranks = [int(math.exp(draw.uniform(0, 12))) for _ in range(60_000)]
    frame = pl.DataFrame(
        {
            "name": [str(n) if n % 3 else f"Редактор with a long name {n}" for n in ranks],
            "at": [draw.randrange(-(2**40), 2**40) >> draw.randrange(40) for _ in ranks],
        }
    ).with_row_index()
    step = Step(in_pieces(frame, 7000), group_by=[Key("name", natural=natural)], sort_by=["at"])
    result, _ = run_steps(lambda _: step, Budget(2, 0, 1 << 16, 1 << 20, 1 << 15, 0))
    assert result.rows() == sorted(frame.rows(), key=lambda row: (rank(row[1], natural), row[2]))


def test_lists_structs_and_decimals_travel_unchanged():
    frame = pl.DataFrame(
        {
            "n": [3, 2, 1],
            "tags": [["a", None, '"'], [], None],
            "place": [
                {"x": 0.1, "at": datetime(2020, 1, 2, 3, 4, 5, 6, UTC)},
                None,
                {"x": math.inf, "at": None},
            ],
            "scores": [[math.nan, 1e-310], [2.0], [-math.inf]],
            "raw": [[b"\xff"], [], [b""]],
            "price": [Decimal("12345678901234567890.10"), None, Decimal("-0.01")],
        }
    )
    result, _ = run_steps(lambda _: Step(in_pieces(frame, 2), sort_by=["n"]), ROOMY)
    assert result.schema == frame.schema and result.equals(frame.reverse())


@given(st.lists(st.integers(0, 6), max_size=300), budgets())
def test_a_group_goes_to_one_reducer_call(keys, budget):
    def sizes(batches):
        yield pl.concat(batches).group_by("key", maintain_order=True).agg(pl.sum("n"))

    step = Step(
        in_pieces(pl.DataFrame({"key": keys}, {"key": pl.Int64}), 9),
        mapper=lambda batch: batch.with_columns(n=1),
        combiner=lambda batch: batch.group_by("key").agg(pl.sum("n")),
        group_by=["key"],
        reducer=sizes,
    )
    result, _ = run_steps(lambda _: step, budget)
    assert result.rows() == [(key, keys.count(key)) for key in sorted(set(keys))]


@given(budgets())
def test_a_step_that_two_steps_read_runs_once(budget):
    def counted(batch):
        count("mapped", batch.height)
        return batch

    def shares(batches):
        for batch in whole_groups(batches, "n"):
            yield batch.group_by("n", maintain_order=True).agg(share=pl.len() / total("mapped"))

    shared = Step(in_pieces(pl.DataFrame({"n": range(10)}), 3), mapper=counted)
    evens = Step(shared, mapper=lambda batch: batch.filter(pl.col("n") % 2 == 0))
    result, counters = run_steps(lambda _: Step([shared, evens], group_by=["n"], reducer=shares), budget)
    assert counters["mapped"] == 10
    assert result.rows() == [(n, pytest.approx(0.1 if n % 2 else 0.2)) for n in range(10)]


@given(budgets())
def test_a_reducer_with_no_keys_sees_input_order_and_may_stop_early(budget):
    source = in_pieces(pl.DataFrame({"n": range(500, 0, -1)}), 10)
    first = Step(source, reducer=lambda batches: [next(batches), next(batches)])
    result, _ = run_steps(lambda _: Step(first, sort_by=["n"]), budget)
    assert result["n"].to_list() == list(range(481, 501))


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (
            {"mapper": lambda batch: 1 / 0},
            r"(?s)mapper of step 'mine' failed.*test_shuffle.py.*ZeroDivisionError",
        ),
        ({"reducer": lambda batches: [1 / 0]}, r"(?s)reducer of step 'mine' failed.*ZeroDivisionError"),
        ({"mapper": lambda batch: None}, "must give Polars data frames, not NoneType"),
        ({"sort_by": ["m"]}, "no column 'm'"),
        ({"sort_by": ["items"], "mapper": lambda batch: batch.with_columns(items=[1])}, "can't be a key"),
        (
            {"sort_by": ["n"], "mapper": lambda b: b.cast(pl.String) if b["n"][0] else b},
            "same columns and types",
        ),
    ],
)
def test_a_faulty_step_is_named(parts, message):
    step = Step(in_pieces(pl.DataFrame({"n": range(50)}), 5), name="mine", **parts)
    with pytest.raises(WikiflowError, match=message):
        run_steps(lambda _: step, ROOMY)
