"""The writers, and reading what they wrote."""

import bz2
import gzip
import io
import json
from compression import zstd
from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import counters, tsv_rows, wikiflow
from table_support import AWKWARD_NAMES, written

import wikiflow as package
from wikiflow.core.arrow import TIME
from wikiflow.core.errors import UsageError
from wikiflow.core.slices import Slices

FORMATS = ["tsv", "csv", "jsonl", "parquet", "tsv.gz", "csv.bz2", "jsonl.zst"]


def iso(moment):
    precision = (
        "microseconds" if moment.microsecond % 1000 else "milliseconds" if moment.microsecond else "seconds"
    )
    return moment.isoformat(timespec=precision) + "Z"


moments = st.tuples(st.datetimes(), st.sampled_from([1, 1000, 10**6])).map(
    lambda pair: pair[0].replace(microsecond=pair[0].microsecond // pair[1] * pair[1])
)
numbers = st.integers(0, 10**11) | st.integers(-(2**63), 2**63 - 1)


@given(
    st.lists(
        st.tuples(st.none() | st.text('a "\t\n\r,'), st.none() | moments, st.none() | numbers), max_size=4
    )
)
def test_each_row_prints_the_same_whatever_is_in_its_batch(rows):
    frame = pl.DataFrame(rows, {"a": pl.String, "t": TIME, "n": pl.Int64}, orient="row")
    text = written("x.tsv", frame)
    assert text == written("x.tsv", frame.clear(), *frame.iter_slices(1))
    assert tsv_rows(text.decode())[1:] == [
        [a or "", iso(t) if t else "", "" if n is None else str(n)] for a, t, n in rows
    ]


@pytest.mark.parametrize("name", ["a", "a\1", 'a"', "a\tb", "a\n", "a\r", "a,", "", None])
@pytest.mark.parametrize("years", [(1950, 2030), (1, 9999)])
@pytest.mark.parametrize(("output", "separator"), [("x.tsv", "\t"), ("x.csv", ",")])
def test_large_batches_print_as_polars_does(name, years, output, separator):
    rng = np.random.default_rng(1)
    times = pl.Series(rng.integers(*((year - 1970) * 31_556_952 for year in years), 9000) * 10**6).cast(TIME)
    gaps = [0, *(10**digits - less for digits in range(11) for less in (0, 1))]
    frame = pl.DataFrame({"a": ["x"] * 8999 + [name], "t": times, "n": np.resize(gaps, 9000)})
    assert written(output, frame).decode() == frame.write_csv(
        separator=separator, datetime_format="%Y-%m-%dT%H:%M:%SZ"
    )


@pytest.fixture(scope="module")
def large():
    rng = np.random.default_rng(2)
    names = (
        pl.Series(rng.integers(0, 9999, 60_000)).cast(pl.String).str.pad_start(30).scatter([5, 59_999], None)
    )
    return pl.DataFrame({"name": names, "n": rng.integers(0, 99, len(names))})


@pytest.mark.parametrize(
    ("extension", "unpack"), [("gz", gzip.decompress), ("bz2", bz2.decompress), ("zst", zstd.decompress)]
)
def test_compressed_bytes_depend_on_neither_batches_nor_workers(large, extension, unpack):
    packed = written(f"x.tsv.{extension}", large, workers=1)
    assert packed == written(f"x.tsv.{extension}", *large.iter_slices(7001), workers=3)
    assert unpack(packed) == written("x.tsv", large)


def test_parquet_is_written_in_row_groups_that_ignore_batches(large):
    frame = pl.concat([large] * 5)
    packed = written("x.parquet", frame)
    assert packed == written("x.parquet", frame.clear(), *frame.iter_slices(7001))
    assert pq.ParquetFile(io.BytesIO(packed)).num_row_groups == 3
    assert pl.read_parquet(packed).equals(frame)


def test_csv_guards_formulas_but_not_numbers(tmp_path):
    names = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "-5", "+1.5e3", "a=b", "'quoted'"]
    pl.DataFrame({"user": names * 2, "timestamp": ["2014-01-01"] * 18}).write_parquet(tmp_path / "in")
    done = wikiflow("run", "intertime", tmp_path / "in", "-o", tmp_path / "out.csv")
    assert set(pl.read_csv(tmp_path / "out.csv")["user"]) == {*("'" + name for name in names[:5]), *names[5:]}
    assert counters(done)["cells guarded against running as formulas"] == 5
    assert written("x.csv", pl.DataFrame({"=x": [-1]})) == b"'=x\n-1\n"


def test_json_lines_are_typed():
    frame = pl.DataFrame(
        {"a": ["007", None], "t": [datetime(2014, 1, 2), None], "n": [1.5, None], "l": [[1], None]}
    )
    assert list(map(json.loads, written("x.jsonl", frame).splitlines())) == [
        {"a": "007", "t": "2014-01-02T00:00:00Z", "n": 1.5, "l": [1]},
        dict.fromkeys("atnl"),
    ]
    assert tsv_rows(written("x.tsv", frame).decode())[1][3] == "[1]"


@pytest.mark.parametrize("name", ["x.xlsx", "x.tsv.xz", "x.parquet.gz", "x.json"])
def test_a_name_that_would_mislead_is_refused(name):
    with pytest.raises(UsageError, match="can't write"):
        written(name)


def copy(flow, inputs, options):
    return package.Step(inputs.source())


@pytest.mark.parametrize("extension", FORMATS)
@pytest.mark.parametrize("rows", [slice(0), slice(None)], ids=["empty", "full"])
def test_outputs_read_back_exactly(tmp_path, extension, rows):
    frame = pl.DataFrame({"name": [*AWKWARD_NAMES, "'=x", "", None]}).with_columns(
        n=pl.int_range(pl.len()) + 2**60,
        x=pl.int_range(pl.len()) / 7e9,
        t=datetime(2014, 1, 2, 3, 4, 5, 6, UTC),
        day=date(2014, 1, 2),
        flag=pl.col("name") == "NA",
        count=pl.lit("007"),
    )[rows]
    frame.write_parquet(tmp_path / "in")
    package.run_job(copy, tmp_path / "in", path := tmp_path / f"out.{extension}", allow_empty=True)
    found = package.read(path)
    assert (found.schema, found.rows()) == (frame.schema, frame.rows())


def test_an_output_with_no_header_reads_back(tmp_path):
    (tmp_path / "in").write_text("a\tb\nAnn\tx\nBob\ty\n")
    package.run_job(copy, tmp_path / "in", tmp_path / "out.tsv", no_header=True)
    assert package.read(tmp_path / "out.tsv").to_dict(as_series=False) == {
        "a": ["Ann", "Bob"],
        "b": ["x", "y"],
    }


def test_without_a_run_record_known_columns_get_their_types(tmp_path):
    (path := tmp_path / "t.tsv").write_text(
        "user_id\tuser_text\trev_id\ttimestamp\tintertime\tother\n007\t15\t5\t2014-01-02T03:04:05Z\t1.5\t1\n"
    )
    assert package.read(path).dtypes == [pl.String, pl.String, pl.Int64, TIME, pl.Float64, pl.String]


@given(st.binary(max_size=80), st.lists(st.tuples(st.integers(-1, 81), st.integers(-1, 81))))
def test_slices_equal_python_s_and_never_leave_their_buffer(data, bounds):
    starts, ends = np.array(bounds, np.int64).reshape(-1, 2).T
    slices = Slices(np.frombuffer(data, np.uint8), starts, ends)
    if any(start < 0 or end > len(data) for start, end in bounds):
        with pytest.raises(ValueError, match="within the data"):
            slices.to_series(checked=False)
    else:
        expected = [data[start:end] if start < end else None for start, end in bounds]
        assert slices.to_series(checked=False).to_list() == expected
