"""Both ways of joining against DuckDB."""

from collections import Counter
from dataclasses import replace

import duckdb
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import budgets, run_steps

from wikiflow import Step, join
from wikiflow.core import matching
from wikiflow.core.budget import Budget
from wikiflow.core.source import InMemory

KEYS = st.sampled_from([None, "", "7", "007", "a", "a key too long for one slot", "1", "2", "3"])
ROWS = st.lists(st.tuples(KEYS, st.sampled_from([None, 1, 1, 1, 2])), max_size=40)
VALUES = ["{}{}", "{}{}", "", "{} is too long for a cell: é{}", "{}{}"]


def table(rows, key, tag):
    valued = [(*row, VALUES[number % 5].format(tag, number)) for number, row in enumerate(rows)]
    return pl.DataFrame(valued, {key: pl.String, "n": pl.Int64, "value": pl.String}, orient="row")


def source(frame):
    return InMemory(list(frame.iter_slices(7)) or [frame])


def duck(left, right, how):
    on = "l.key = r.other AND l.key <> '' AND l.n = r.n"
    columns = (
        "l.*" if how in ("semi", "anti") else "coalesce(l.key, r.other), coalesce(l.n, r.n), l.value, r.value"
    )
    database = duckdb.connect()
    database.register("l", left), database.register("r", right)
    rows = database.sql(f"SELECT {columns} FROM l {how} JOIN r ON {on}").fetchall()
    unmatched = [len(database.sql(f"FROM {a} ANTI JOIN {b} ON {on}").fetchall()) for a, b in ("lr", "rl")]
    return rows, unmatched


@settings(max_examples=100)
@given(
    ROWS, ROWS, st.sampled_from(["inner", "left", "right", "full", "semi", "anti"]), budgets(), st.booleans()
)
def test_both_ways_give_duckdbs_rows(left_rows, right_rows, how, budget, unique):
    left, right = (
        table(left_rows, "key", "l"),
        table(dict.fromkeys(right_rows) if unique else right_rows, "other", "r"),
    )
    rows, unmatched = duck(left, right, how)
    for spare in (0, 1 << 26):
        result, counters = run_steps(
            lambda flow: join(flow, source(left), source(right), [("key", "other"), "n"], how),
            replace(budget, spare_bytes=spare),
        )
        assert result.columns == ["key", "n", "value", "value_right"][: 3 if how in ("semi", "anti") else 4]
        assert Counter(result.rows()) == Counter(rows)
        assert [counters["left rows unmatched"], counters["right rows unmatched"]] == unmatched


@pytest.mark.parametrize("spare", [0, 1 << 26])
def test_columns_of_many_types_keep_their_values(spare):
    texts = ["short"] * 8 + [None, "", "longer than twelve bytes", None]
    left = pl.DataFrame({"a": range(14), "key": range(14), "b": "left", "c": 0.5})
    right = pl.DataFrame(
        {"d": texts, "e": [[n] for n in range(12)], "key": range(12), "f": 7, "g": texts[::-1]}
    )
    result, _ = run_steps(
        lambda flow: join(flow, source(left), source(right), ["key"], "left", may_hold=["right"]),
        Budget(2, 0, 1000, 5000, 2000, spare),
    )
    assert result.sort("key").equals(left.join(right, on="key", how="left").sort("key"))


@pytest.mark.parametrize("spare", [0, 1 << 26])
def test_a_key_that_is_large_on_both_sides_comes_in_small_batches(spare, monkeypatch):
    monkeypatch.setattr(matching, "PICKED_BYTES", 50_000)
    left, right = (pl.DataFrame({"key": 1, name: range(700)}) for name in "ab")
    heights = []

    def build(flow):
        stored = flow.store(join(flow, InMemory([left]), InMemory([right]), ["key"]))
        heights.extend(map(len, flow.batches(stored)))
        return stored

    result, _ = run_steps(build, Budget(2, 0, 1000, 5000, 2000, spare))
    assert result.height == result.n_unique(["a", "b"]) == 700 * 700
    assert max(heights) < 1000


def test_a_long_held_value_that_many_rows_match_comes_in_small_batches():
    left, right = pl.DataFrame({"key": [1] * 400}), pl.DataFrame({"key": [1], "text": "x" * 100_000})

    def build(flow):
        joined = join(flow, InMemory([left]), InMemory([right]), ["key"], may_hold=["right"])
        return Step(joined, mapper=lambda batch: batch.select(size=pl.col("text").str.len_bytes().sum()))

    sizes, _ = run_steps(build, Budget.of(512 << 20, 2))
    assert sizes["size"].sum() == 400 * 100_000 and sizes["size"].max() < 10 << 20
