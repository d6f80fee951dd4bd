import itertools
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_support import inputs_of, small_runner
from support import ROOT, counters, tsv_rows, wikiflow

from wikiflow import read, run_job
from wikiflow.analysis import group_sampling
from wikiflow.analysis.group_sampling import sample_per_group, sample_whole_groups
from wikiflow.analysis.sampling import uniform_sample
from wikiflow.core.counters import Tally
from wikiflow.core.errors import InputError
from wikiflow.core.source import Chunk, Source
from wikiflow.core.step import Step
from wikiflow.formats.tables.unparsed import unparsed_rows

EDITS = ROOT / "datasets/edits.tsv"


class Rows(Source):
    size = 0

    def __init__(self, keys, batch_rows):
        self.frame = pl.DataFrame({"key": pl.Series(keys, dtype=pl.String), "row": np.arange(len(keys))})
        self.batch_rows = batch_rows

    def splits(self, split_bytes):
        return [self]

    def chunks(self, chunk_bytes):
        for start in range(0, max(self.frame.height, 1), self.batch_rows):
            yield Chunk(lambda start=start: self.frame.slice(start, self.batch_rows))


def run(step, chunk_bytes=300):
    with Tally().active() as tally, small_runner(chunk_bytes) as runner:
        return runner.collect(step), tally.counters


KEYS = st.lists(
    st.sampled_from(["a", "a", "a", "b", "007", "7", "a name of some length", None]), max_size=120
)


@given(KEYS, st.integers(1, 8), st.integers(0, 3), st.integers(1, 50))
def test_the_lowest_lots_win_overall_and_in_each_stratum(keys, size, seed, batch_rows):
    by_lot = np.argsort(np.random.default_rng(seed).random(len(keys))).tolist()
    assert run(uniform_sample(Rows(keys, batch_rows), size, seed))[0]["row"].to_list() == sorted(
        by_lot[:size]
    )
    expected = sorted(row for key in set(keys) for row in [r for r in by_lot if keys[r] == key][:size])
    sample, counted = run(sample_per_group(Rows(keys, batch_rows), ["key"], size, seed))
    assert (sample["row"].to_list(), counted["rows not sampled"]) == (expected, len(keys) - len(expected))


@given(KEYS, st.integers(1, 6), st.integers(0, 3), st.integers(1, 50))
def test_whole_groups_are_whole_wherever_their_rows_stand(keys, size, seed, batch_rows):
    sample, counted = run(sample_whole_groups(Rows(keys, batch_rows), ["key"], size, seed))
    chosen = set(sample["key"])
    assert len(chosen) == min(size, len(set(keys) - {None})) and None not in chosen
    assert sample["row"].to_list() == [row for row, key in enumerate(keys) if key in chosen]
    assert sample.height + counted["rows not sampled"] + counted["dropped: no key"] == len(keys)
    assert set(run(sample_whole_groups(Rows(keys[::-1], 1000), ["key"], size, seed))[0]["key"]) == chosen


@pytest.mark.parametrize("sampler", [sample_per_group, sample_whole_groups])
def test_too_many_lots_to_hold_change_nothing(monkeypatch, sampler):
    rows = Rows([str(number % 40) for number in range(2000)], 100)
    usual = run(sampler(rows, ["key"], 5, 0), 4000)[0]
    monkeypatch.setattr(group_sampling, "MAX_HELD_LOTS", 3)
    for memory in (0, 200, 2000):
        monkeypatch.setattr(group_sampling, "MIN_CUTOFF_BYTES", memory)
        assert run(sampler(rows, ["key"], 5, 0), 4000)[0].equals(usual)


@pytest.mark.parametrize("size", [3, 20])
def test_large_strata_keep_their_lowest_lots(size):
    by_lot = np.argsort(np.random.default_rng(0).random(6000))
    expected = sorted(row for key in range(3) for row in by_lot[by_lot % 3 == key][:size])
    sample, _ = run(sample_per_group(Rows(list("abc") * 2000, 500), ["key"], size, 0), 1 << 16)
    assert sample["row"].to_list() == expected


def test_a_busy_user_is_no_likelier_than_another():
    rows = Rows(["busy"] * 500 + list("abc"), 1000)
    samples = (run(sample_whole_groups(rows, ["key"], 2, seed), 1 << 16)[0] for seed in range(240))
    pairs = Counter(frozenset(sample["key"]) for sample in samples)
    assert len(pairs) == 6 and all(22 <= number <= 60 for number in pairs.values())


def own_output(path, names):
    frame = pl.DataFrame({"name": names, "row": range(len(names))}, {"name": pl.String, "row": pl.Int64})
    frame.write_parquet(path.with_name("in.parquet"))
    run_job(lambda flow, inputs, _: inputs.source(), path.with_name("in.parquet"), path, allow_empty=True)
    return inputs_of(path)


@pytest.mark.parametrize("name", ["own.tsv", "own.csv", "own.tsv.gz"])
@pytest.mark.parametrize("size", [1, 30, 1000])
@pytest.mark.parametrize("rows", [0, 400])
def test_our_own_output_gives_the_same_sample_unparsed(tmp_path, name, size, rows):
    names = ["a", None, "é" * 70, "=1+1", "NA", "b"] * 20 + ['"Al"', "two\nlines", "a\tb,c", ""]
    inputs = own_output(tmp_path / name, list(itertools.islice(itertools.cycle(names), rows)))
    source, parse = unparsed_rows(inputs.readers)
    quick, counted = run(Step(uniform_sample(source, size, 1), mapper=parse))
    assert quick.equals(run(uniform_sample(inputs.source(), size, 1))[0])
    assert (quick.height, counted["records read"]) == (min(size, rows), rows)


@pytest.mark.parametrize("recorded_rows", [10, 3000, 3500])
def test_a_recorded_number_of_rows_does_not_change_the_sample(recorded_rows):
    rows = Rows(["a"] * 3000, 100)
    for seed in range(5):
        assert run(uniform_sample(rows, 40, seed, recorded_rows))[0].equals(
            run(uniform_sample(rows, 40, seed))[0]
        )


def test_far_fewer_rows_than_recorded_are_refused():
    with pytest.raises(InputError, match="only 3,000 rows, far fewer than its run record"):
        run(uniform_sample(Rows(["a"] * 3000, 100), 40, 0, 1_000_000))


@pytest.mark.parametrize("size", [1, 30, 1000])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_any_table_gives_the_same_sample_unparsed(tmp_path, size, end):
    odd = ["", ",", "name,row", '"a, b",7', "back\\slash,8", "c,9,,", ",10"]
    lines = [odd[n // 40 % 7] if n % 40 == 39 else f"a name of some length {n},{n}" for n in range(600)]
    (tmp_path / "t.csv").write_bytes(end.join(["name,row", *lines, ""]).encode())
    inputs = inputs_of(tmp_path / "t.csv")
    source, parse = unparsed_rows(inputs.readers)
    quick, counted = run(Step(uniform_sample(source, size, 1), mapper=parse))
    usual, usually_counted = run(uniform_sample(inputs.source(), size, 1))
    assert quick.equals(usual) and counted == usually_counted


def test_a_doubtful_cell_outside_the_sample_is_still_found(tmp_path):
    (tmp_path / "t.tsv").write_text("name\trow\n" + "a\t1\n" * 500 + "NULL\t2\n")
    with pytest.raises(InputError, match="line 502: NULL could be"):
        run(uniform_sample(unparsed_rows(inputs_of(tmp_path / "t.tsv").readers)[0], 1, 0))


def test_damage_outside_the_sample_is_still_found(tmp_path):
    path = tmp_path / "own.tsv"
    own_output(path, ["a"] * 500)
    path.write_bytes(path.read_bytes().replace(b"a\t300", b"a 300"))
    with pytest.raises(InputError, match="line 302: expected 2 fields"):
        run(uniform_sample(unparsed_rows(inputs_of(path).readers)[0], 1, 0))


def test_the_command_draws_what_a_run_would_and_keeps_the_types(tmp_path):
    gaps, sample = tmp_path / "gaps.tsv", tmp_path / "sample.parquet"
    run_job("intertime", EDITS, gaps, dim="user")
    done = wikiflow("sample", gaps, "-n", 50, "--seed", 3, "-o", sample)
    assert read(sample).equals(run_job("intertime", EDITS, dim="user", sample=50, seed=3).to_polars())
    assert read(sample).schema == read(gaps).schema
    assert counters(done)["rows not sampled"] == read(gaps).height - 50


def test_per_and_whole_from_a_pipe():
    table = b"User ID,type\n007,a\n7,a\n007,b\n7,a\n"
    assert sorted(
        row[1] for row in tsv_rows(wikiflow("sample", "-", "-n1", "--per=type", stdin=table).stdout)[1:]
    ) == ["a", "b"]
    users = [
        row[0] for row in tsv_rows(wikiflow("sample", "-", "-n1", "--whole=user_id", stdin=table).stdout)
    ]
    assert users in (["User ID", "007", "007"], ["User ID", "7", "7"])
    assert "not both" in wikiflow("sample", EDITS, "-n1", "--per=a", "--whole=b", status=2).stderr
