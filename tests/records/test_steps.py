"""Record steps through the local runner, against itermapred and plain loops."""

import gzip
import statistics
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from decimal import Decimal
from functools import partial

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, budgets

import wikiflow
from wikiflow import JoinReducer, MultiMapper, RecordStep, Step, lib, primary, secondary
from wikiflow.core.budget import Budget
from wikiflow.core.counters import Tally
from wikiflow.core.records.frames import to_typed_pairs
from wikiflow.core.records.tasks import map_task
from wikiflow.core.sink import SinkOf
from wikiflow.core.source import InMemory
from wikiflow.formats.inputs import Inputs
from wikiflow.formats.reader import ReadOptions
from wikiflow.mapredtest import MapDriver, MapReduceDriver, ReduceDriver
from wikiflow.runners.local import LocalRunner
from wikiflow.runners.records import sharing
from wikiflow.storage.files import find_files

HERE = Budget.of(1 << 28, 0)


def source(pairs, size=3):
    return InMemory([to_typed_pairs(pairs[at : at + size]) for at in range(0, len(pairs) or 1, size)])


def file_source(path, format="auto", **options):
    return Inputs([find_files(str(path))], ReadOptions(**options)).pairs(format)


def run(step, budget=HERE):
    pairs = []
    with closing(LocalRunner(budget)) as runner, Tally().active() as tally:
        runner.run(step, SinkOf(list, pairs.extend))
    return pairs, tally.counters


def test_classes_and_instances_with_their_hooks():
    class WithMethods:
        def configure(self):
            self.seen = 0

        def map(self, key, value):
            self.seen += 1
            yield value, key

        def cleanup(self):
            yield "seen", self.seen

    class Stream:
        def __init__(self):
            self.counters["made"] += 1
            self.factor = self.params.get_int("factor")

        def __call__(self, groups):
            yield "all", [(key, self.factor * sum(values)) for key, values in groups]

        def close(self):
            self.counters["closed"] += 1

    for mapper in (WithMethods, WithMethods()):
        step = RecordStep(
            source([(1, "b"), (2, "a"), (3, "b")]), mapper=mapper, reducer=Stream, params={"factor": "2"}
        )
        pairs, counted = run(step)
        assert pairs == [("all", [("a", 4), ("b", 8), ("seen", 6)])]
        assert (counted["made"], counted["closed"]) == (1, 1)


pairs_of_numbers = st.lists(st.tuples(st.integers(0, 4), st.integers(-50, 50)), max_size=40)


def by_key(pairs):
    values = defaultdict(list)
    for key, value in pairs:
        values[key].append(value)
    return sorted(values.items())


@settings(max_examples=30)
@given(pairs_of_numbers, st.sampled_from([1, 2, 7, None]), budgets())
def test_helpers_with_any_buffer(pairs, buffersize, budget):
    def result(combiner, reducer, mapper=None):
        step = RecordStep(
            source(pairs), mapper=mapper, combiner=combiner, reducer=reducer, buffersize=buffersize
        )
        return run(step, replace(budget, workers=0))[0]

    groups = by_key(pairs)
    assert result(lib.sumreducer, lib.sumreducer) == [(k, sum(v)) for k, v in groups]
    assert result(lib.identityreducer, lib.identityreducer) == sorted(pairs, key=lambda pair: pair[0])
    assert result(lib.nlargestcombiner(2), lib.nlargestreducer(2)) == [
        (k, sorted(v)[::-1][:2]) for k, v in groups
    ]
    assert result(lib.nsmallestcombiner(2), lib.nsmallestreducer(2)) == [
        (k, sorted(v)[:2]) for k, v in groups
    ]
    sums = result(lib.sumsreducer, lib.sumsreducer, lambda key, value: [(key, (1, value))])
    assert sums == [(k, (len(v), sum(v))) for k, v in groups]
    assert result(lib.statscombiner, lib.statsreducer) == [
        (k, pytest.approx((len(v), statistics.mean(v), statistics.stdev(v) if v[1:] else 0, min(v), max(v))))
        for k, v in groups
    ]


@given(pairs_of_numbers, st.sampled_from([1, 3, None]), st.integers(1, 3))
def test_a_join_reducer_as_combiner_loses_no_secondary(pairs, buffersize, reducers):
    mapper = MultiMapper()
    mapper.add("", secondary(lambda key, value: [(key, value)] if value < 30 else []))
    mapper.add("", primary(lambda key, value: [(key, value)] if value >= 30 else []))
    step = RecordStep(
        source(pairs),
        mapper=mapper,
        combiner=JoinReducer,
        reducer=JoinReducer,
        buffersize=buffersize,
        reducers=reducers,
    )
    found, counted = run(step)
    expected = [(k, sorted(v, key=lambda value: value < 30)) for k, v in by_key(pairs) if max(v) >= 30]
    assert by_key(found) == expected
    assert counted["secondaries with no primary"] == len(pairs) - len(found)


@given(
    st.lists(st.tuples(st.sampled_from(["a", "ab", 1, 1.0]), st.integers(-5, 20), st.booleans())),
    st.integers(1, 3),
)
def test_secondary_sort(keys, reducers):
    pairs = [(key, place) for place, key in enumerate(keys)]
    step = RecordStep(
        source(pairs), reducer=lambda key, values: [(key, list(values))], group_by=1, reducers=reducers
    )
    found = run(step)[0]
    assert len(found) == len({key[0] for key in keys})
    for (group,), values in found:
        assert values == [place for _, place in sorted(pair for pair in pairs if pair[0][0] == group)]


def test_a_partitioner_picks_the_reducer():
    def reducer(groups):
        yield wikiflow.MapRedBase.params["mapreduce_task_partition"], [key for key, _ in groups]

    step = RecordStep(
        source([(n, n) for n in range(7)]), reducer=reducer, reducers=3, partitioner=lambda k, n: k % n
    )
    assert run(step)[0] == [("0", [0, 3, 6]), ("1", [1, 4]), ("2", [2, 5])]
    with pytest.raises(wikiflow.WikiflowError, match="gave 3 for the key 3"):
        run(replace(step, partitioner=lambda key, n: key))


@pytest.mark.parametrize("name", ["plain.txt", "dealt.gz"])
def test_order_holds_across_workers(name, tmp_path, monkeypatch):
    monkeypatch.setattr(sharing, "MIN_TASK_BYTES", 100)
    text = "".join(f"{number}\n" for number in range(3000)).encode()
    (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    budget = replace(Budget.of(1 << 29, 3), chunk_bytes=200)

    class Mapper:
        def __call__(self, offset, line):
            yield int(line) % 2, [int(line)]

        def close(self):
            self.counters["tasks"] += 1

    def concatenate(key, lists):
        yield key, sum(lists, [])

    mapped = RecordStep(file_source(tmp_path / name), mapper=Mapper)
    pairs, counted = run(mapped, budget)
    assert pairs == [(number % 2, [number]) for number in range(3000)]
    assert (counted["tasks"], counted["records read"]) == (3, 3000)
    combined = run(replace(mapped, combiner=concatenate, reducer=concatenate), budget)[0]
    assert combined == [(0, list(range(0, 3000, 2))), (1, list(range(1, 3000, 2)))]


def test_pages_of_one_dump_go_to_several_workers(monkeypatch):
    monkeypatch.setattr(sharing, "MIN_TASK_BYTES", 100)

    class Mapper:
        def __call__(self, page_id, page):
            yield page_id, sum(1 for _ in page)

        def close(self):
            self.counters["tasks"] += 1

    dump = ROOT / "datasets" / "history.xml.bz2"
    budget = replace(Budget.of(1 << 29, 2), chunk_bytes=20_000)
    pages, counted = run(RecordStep(file_source(dump, "pages"), mapper=Mapper), budget)
    revisions = run(
        RecordStep(
            file_source(dump, "revisions"),
            mapper=lambda _, row: [(row["page_id"], 1)],
            reducer=lib.sumreducer,
        )
    )
    assert sorted(pages) == revisions[0]
    assert counted["tasks"] == 2


def test_buffers_are_flushed_at_their_size():
    sizes = []
    pairs = source([(number % 50, "x" * 100) for number in range(20_000)], 1000).batches
    step = RecordStep((), combiner=lib.identityreducer, reducer=lib.identityreducer)
    map_task(step, pairs, lambda partition, rows: sizes.append(len(rows)), memory=400_000)
    assert sum(sizes) > 2_000_000
    assert max(sizes) < 110_000


@pytest.mark.parametrize(
    ("content", "options", "pairs"),
    [
        (b"a\n\n\xc3\xa9 \nlast", {}, [(0, "a"), (2, ""), (3, "é "), (7, "last")]),
        (b"\xef\xbb\xbfa\r\nb\r\n", {}, [(3, "a"), (6, "b")]),
        (b"a\xff\n", {}, [(0, "a\udcff")]),
        ("é\nb".encode("utf-16"), {"encoding": "utf-16"}, [(0, "é"), (3, "b")]),
        (b"", {}, []),
        (b"\tindented\n", {}, [(0, "\tindented")]),
    ],
)
def test_lines(content, options, pairs, tmp_path):
    (tmp_path / "in").write_bytes(content)
    assert run(RecordStep(file_source(tmp_path / "in", **options)))[0] == pairs


def test_code_input_is_never_evaluated(tmp_path):
    (tmp_path / "in").write_text(f"('a', 1)\t[2.5]\n1\topen({str(tmp_path / 'made')!r}, 'w')\n")
    with pytest.raises(wikiflow.WikiflowError, match="in, line 2: expected two Python literals"):
        run(RecordStep(file_source(tmp_path / "in", "code")))
    assert not (tmp_path / "made").exists()


def test_a_reader_sees_one_file_across_chunks(tmp_path):
    for name in "ab":
        (tmp_path / name).write_bytes(name.encode() * 1000)
    budget = replace(HERE, chunk_bytes=64)
    step = RecordStep(file_source(tmp_path, "files"), reader=lambda file: [(file.name[-1], len(file.read()))])
    assert run(step, budget)[0] == [("a", 1000), ("b", 1000)]
    assert run(replace(step, reader=lambda file: [(0, file.read(2))]), budget)[0] == [(0, b"aa"), (0, b"bb")]


def test_batch_and_record_steps_follow_one_another():
    frames = Step(InMemory([pl.DataFrame({"n": [3, 1, 2]})]), sort_by=["n"])
    squares = RecordStep(frames, mapper=lambda _, row: [((row["n"], "x"), row["n"] ** 2)])
    with closing(LocalRunner(HERE)) as runner:
        result = runner.collect(Step(squares, mapper=partial(pl.DataFrame.drop, strict=False)))
    assert result.to_dict(as_series=False) == {"key_1": [1, 2, 3], "key_2": ["x"] * 3, "value": [1, 4, 9]}


def test_a_column_never_loses_a_fraction():
    with pytest.raises(wikiflow.WikiflowError, match="'n' can't be made"):
        run(RecordStep(source([("a", 1), ("b", 1.5)]), columns={"k": str, "n": int}))


@pytest.mark.parametrize("buffersize", [1, 2, None])
@pytest.mark.parametrize(
    "values",
    [
        [1.7e9 + i + 0.5 for i in range(3)],
        [10**18, 10**18 + 1, 1e18],
        [1e200, 3e200, 4e200],
        [0.1, 0.1, 0.1],
        [Decimal("1e15") + Decimal(i) / 100 for i in range(3)],
    ],
)
def test_stats_of_large_close_numbers(values, buffersize):
    code = {"reducer": lib.statsreducer, "combiner": lib.statscombiner, "buffersize": buffersize}
    ((_, stats),) = run(RecordStep(source([("t", value) for value in values]), **code))[0]
    deviation = pytest.approx(float(statistics.stdev(values)), rel=1e-15, abs=0)
    assert stats == (3, statistics.mean(values), deviation, min(values), max(values))


def test_stats_keep_dumbos_form():
    assert repr(list(lib.statscombiner("k", [1, 2]))) == "[('k', (2, 3, 5, 1, 2))]"
    assert repr(list(lib.statscombiner("k", [0.1, 1]))) == "[('k', (2, 1.1, 1.01, 0.1, 1))]"
    assert list(lib.statsreducer("k", [(2, 4.0, 10.0, 1, 3), (1, 2, 4, 2, 2)])) == [("k", (3, 2, 1, 1, 3))]
    pairs = lib.statscombiner("k", [1.0, float("inf")])
    assert repr(list(lib.statsreducer("k", [next(pairs)[1]]))) == "[('k', (2, inf, nan, 1.0, inf))]"


def test_a_stray_stop_iteration_does_not_end_the_input():
    def reducer(key, values):
        return [(key, next(values) + next(values))]

    with pytest.raises(wikiflow.WikiflowError, match="(?s)on the key 'a'.*StopIteration"):
        run(RecordStep(source([("a", 1), ("b", 1), ("b", 2)]), reducer=reducer))


def test_a_mapper_cannot_swallow_a_damaged_input(tmp_path):
    def careless(pairs):
        try:
            yield from pairs
        except Exception:
            return

    (tmp_path / "in.gz").write_bytes(gzip.compress(b"line\n" * 200_000)[:-20])
    (tmp_path / "in.tb").write_bytes(to_typed_pairs([(1, 1), (2, {2})]).data)
    for name, message in (("in.gz", "in.gz"), ("in.tb", "byte 10: .*--allow-pickle")):
        with pytest.raises(wikiflow.WikiflowError, match=message):
            run(RecordStep(file_source(tmp_path / name), mapper=careless), replace(HERE, chunk_bytes=1 << 14))


def test_the_test_drivers():
    class Mapper:
        def __call__(self, key, line):
            yield from ((word, 1) for word in line.split(self.params["separator"]))

    MapDriver(Mapper).with_params([("separator", ",")]).with_input([(0, "b,a")]).with_output(
        [("b", 1), ("a", 1)]
    ).run()
    ReduceDriver(lib.sumreducer).with_input([("a", 1), ("a", 2)]).with_output([("a", 3)]).run()
    driver = MapReduceDriver(Mapper, lib.sumreducer).with_input([(0, "b a b")])
    driver.with_output([("a", 1), ("b", 2)]).run()
    for wrong in ([("a", 1)], [("a", 1), ("b", 2), ("c", 1)], [("b", 2), ("a", 1)]):
        with pytest.raises(AssertionError):
            driver.with_output(wrong).run()
