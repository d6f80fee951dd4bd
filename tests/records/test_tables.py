"""Pairs as a table: no value changes, and nothing depends on where batches end."""

import csv
import io
import json
import math
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import wikiflow

from wikiflow import RecordStep, Step, WikiflowError
from wikiflow.core.budget import Budget
from wikiflow.core.records.frames import to_typed_pairs
from wikiflow.core.source import InMemory
from wikiflow.formats.records.writing import open_pair_writer
from wikiflow.runners.local import LocalRunner


def written(name, values, size=1, kind=None):
    step, stream = RecordStep((), columns=kind and {"key": int, "value": kind}), io.BytesIO()
    pairs = list(enumerate(values))
    with open_pair_writer(stream, name, step, workers=0) as sink:
        for at in range(0, len(pairs), size):
            sink.write(sink.encode(step.batch_of(to_typed_pairs(pairs[at : at + size]).data)))
    return stream.getvalue()


def parquet_values(data):
    return pl.read_parquet(data)["value"].to_list()


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def nested(leaves):
    return st.recursive(
        st.none() | leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("xyz"), inner),
        max_leaves=5,
    )


finite = st.floats(allow_nan=False, allow_infinity=False)
decimals = st.builds(lambda n, scale: Decimal(n).scaleb(-scale), st.integers(-9999, 9999), st.integers(0, 4))
json_scalars = st.booleans() | st.integers() | finite | st.text(max_size=4)
any_scalars = json_scalars | st.floats() | decimals | st.dates() | st.datetimes() | st.timedeltas()
like_scalars = [
    st.integers(-99, 99) | finite,
    st.integers(-99, 99) | decimals,
    st.integers(0, 2**64 - 1),
    *(st.text(max_size=3), st.binary(max_size=3), st.booleans(), st.dates(), st.datetimes(), st.times()),
]
# Each gives values that one column can hold.
shapes = st.recursive(
    st.sampled_from(like_scalars),
    lambda inner: (
        inner.map(lambda own: st.lists(st.none() | own, max_size=3))
        | st.builds(lambda x, y: st.fixed_dictionaries({"x": x}, optional={"y": st.none() | y}), inner, inner)
    ),
    max_leaves=3,
)


@given(st.lists(nested(json_scalars), min_size=1, max_size=6))
def test_text_keeps_each_value_as_it_is(values):
    lines = written("o.jsonl", values, 4).split(b"\n")[:-1]
    assert repr([json.loads(line)["value"] for line in lines]) == repr(values)
    rows = csv.DictReader(io.StringIO(written("o.csv", values, 4).decode(), newline=""))
    for row, value in zip(rows, values, strict=True):
        assert isinstance(value, str | None) or repr(json.loads(row["value"])) == repr(value)


@given(shapes.flatmap(lambda own: st.lists(st.none() | own, min_size=1, max_size=6)), st.integers(1, 6))
def test_parquet_keeps_values_of_one_shape(values, size):
    assert without_nulls(parquet_values(written("o.parquet", values, size))) == without_nulls(values)


@pytest.mark.parametrize("name", ["o.csv", "o.jsonl", "o.parquet"])
@given(values=st.lists(nested(any_scalars), min_size=1, max_size=4))
def test_batches_make_no_difference(name, values):
    def outcome(size):
        try:
            return written(name, values, size)
        except WikiflowError:
            return None

    assert outcome(1) == outcome(2) == outcome(9)


@pytest.mark.parametrize("size", [1, 9])
@pytest.mark.parametrize(
    ("name", "kind", "values", "named"),
    [
        ("o.parquet", None, [[True], [5]], r"\[5\]: it mixes Boolean and Int64"),
        ("o.parquet", None, [2**53 + 1, 0.5], "9007199254740993"),
        ("o.parquet", None, [-1, 2**63], "-1"),
        ("o.parquet", None, [date(2020, 1, 1), datetime(2020, 1, 1, 5)], "2020, 1, 1, 5"),
        ("o.parquet", None, [Decimal("NaN")], "NaN"),
        ("o.parquet", None, [[{}]], "an empty dict"),
        ("o.parquet", None, [time(1, tzinfo=UTC)], "tzinfo"),
        ("o.jsonl", None, [1.5, math.inf], "inf"),
        ("o.jsonl", None, [{1: "a", "1": "b"}], "keys must be text"),
        ("o.csv", None, [timedelta.max], "999999999"),
        ("o.csv", None, [[{1}]], "can't hold a set"),
        ("o.csv", pl.Decimal(38, 1), [Decimal("1.55")], "1.55"),
        ("o.csv", list[int], [[1], [2.75]], "2.75"),
        ("o.csv", pl.Struct({"x": pl.Int64}), [{"x": 1, "error": "boom"}], "boom"),
    ],
)
def test_what_cannot_be_kept_is_named(name, kind, values, named, size):
    with pytest.raises(WikiflowError, match=f"'value' can't be made.*{named}"):
        written(name, values, size, kind)


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        (Decimal, [Decimal(10), Decimal("19.99")]),
        (list, [[3], [2.75]]),
        (float, [1, 0.5]),
        (str, [None, "a"]),
    ],
)
def test_a_declared_type_is_completed_by_all_the_values(kind, values):
    assert parquet_values(written("o.parquet", values, 1, kind)) == values


@pytest.mark.parametrize("sort_by", [[], ["key"]])
def test_a_batch_step_gets_one_type(sort_by):
    values = [None, [3, 2], [2.75, 0.5]]
    pairs = RecordStep(InMemory([to_typed_pairs([pair]) for pair in enumerate(values)]))
    with closing(LocalRunner(Budget.of(1 << 28, 0))) as runner:
        step = Step(pairs, mapper=lambda batch: batch.explode("value"), sort_by=sort_by)
        assert runner.collect(step)["value"].to_list() == [None, 3, 2, 2.75, 0.5]
        assert runner.collect(runner.store(pairs))["value"].to_list() == values


def test_late_keys_and_digits_are_kept(write):
    program = """
        import wikiflow
        from decimal import Decimal
        def mapper(offset, line):
            yield from [("a", ({"x": 1}, Decimal("10"), [3, 2]))] * 30_000
            yield "b", ({"x": 1, "error": "boom"}, Decimal("19.99"), [2.75, 0.5])
        wikiflow.run(mapper)
    """
    for name in ("o.csv", "o.jsonl", "o.parquet"):
        wikiflow("run", write("prog.py", program), write("in", "x"), "-o", name, "--workers", 0)
    assert Path("o.csv").read_text().splitlines()[-2:] == [
        'a,"{""x"":1}",10,"[3,2]"',
        'b,"{""x"":1,""error"":""boom""}",19.99,"[2.75,0.5]"',
    ]
    assert Path("o.jsonl").read_text().splitlines()[-1] == (
        '{"key":"b","value_1":{"x":1,"error":"boom"},"value_2":"19.99","value_3":[2.75,0.5]}'
    )
    assert pl.read_parquet("o.parquet").rows()[-2:] == [
        ("a", {"x": 1, "error": None}, 10, [3, 2]),
        ("b", {"x": 1, "error": "boom"}, Decimal("19.99"), [2.75, 0.5]),
    ]
