"""Launching Dumbo and Pydoop programs, in each of the ways there are."""

import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest
from support import ROOT, counters, wikiflow

from wikiflow import identitymapper, run_job, typedbytes
from wikiflow.formats.writers import compress

WORDCOUNT = ROOT / "examples" / "wordcount.py"

DUMBO = """
    import collections, sqlite3
    from wikiflow import *
    from wikiflow.lib import sumreducer
    import beside

    database = sqlite3.connect(":memory:")  # no pickle can hold this
    Hit = collections.namedtuple("Hit", "n")
    print("top level")

    class Mapper:
        def __init__(self):
            self.skip = open(self.params["skip"]).read().split()
            self.status = "ready"

        def __call__(self, key, line):
            print("chatter")
            for word in line.split():
                if word in self.skip:
                    self.counters["skipped"] += 1
                else:
                    yield beside.shout(word), Hit(database.execute("select 1").fetchone()[0])

    def reducer(word, hits):
        yield (word, len(word)), sum(hit.n for hit in hits)

    def starter(program):
        if not program.getopt("skip"):
            return "give -skip"
        program.addopt("file", program.delopt("skip"))
        program.addopt("param", "skip=stop words.txt")

    if __name__ == "__main__":
        main(lambda job: job.additer(Mapper, reducer), starter)
"""
SKIP = "lists/stop words.txt"


@pytest.fixture
def dumbo(write):
    write("code/beside.py", "def shout(word): return word.upper()")
    write("in.txt", "a bb a\nthe bb a\n")
    write(SKIP, "the\n")
    write("conf/job.yaml", f"input: ../in.txt\nopt:\n  skip: {SKIP}\n")
    return write("code/prog.py", DUMBO)


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "code/prog.py", "in.txt", "--skip", SKIP],
        ["run", "code/prog.py", "in.txt", "--skip", SKIP, "--workers", "0"],
        ["run", "code/prog.py", "-c", "conf/job.yaml"],
        ["start", "code/prog.py", "-input", "in.txt", "-skip", SKIP, "-memlimit", "256m"],
    ],
)
def test_launching(dumbo, arguments):
    done = wikiflow(*arguments)
    assert done.stdout == "A\t1\t3\nBB\t2\t2\n"
    assert "chatter" in done.stderr
    assert counters(done) == {"records read": 2, "skipped": 1, "rows written": 2}


def test_launching_with_python(dumbo):
    def launch(*more):
        command = [sys.executable, dumbo, "-input", "in.txt", "-output", "out", *more]
        return subprocess.run(command, capture_output=True, text=True)

    assert launch("-skip", SKIP).returncode == 0
    assert Path("out").read_text() == "A\t1\t3\nBB\t2\t2\n"
    assert launch("-skip", SKIP).returncode == 2
    assert launch("-skip", SKIP, "-overwrite", "yes", "-numreducetasks", "0").returncode == 0
    assert Path("out").read_text().splitlines()[:2] == ["A\t1", "BB\t1"]
    refused = launch()
    assert (refused.returncode, "give -skip" in refused.stderr) == (1, True)


def test_an_option_that_nobody_knows_is_refused(write):
    done = wikiflow("start", WORDCOUNT, "-input", write("in", "a"), "-ouptut", "x", status=2)
    assert "Did you mean 'output'" in done.stderr


def test_a_variator_starts_several_runs(write):
    program = """
        import wikiflow
        def variator(program):
            for name in "ab":
                twin = program.clone()
                twin.addparam("name", name)
                twin.addopt("output", name + ".out")
                yield twin
        def runner(job):
            job.additer(lambda key, line: [(job.getparam("name"), line)])
        wikiflow.main(runner, None, variator)
    """
    wikiflow("start", write("prog.py", program), "-input", write("in", "x\n"))
    assert [Path(name).read_text() for name in ("a.out", "b.out")] == ["a\tx\n", "b\tx\n"]


def test_a_graph_of_steps_with_hooks_and_a_command(write):
    program = """
        import wikiflow
        seen = []
        def lengths(key, line):
            seen.append(line)
            yield "length", len(line)
        def runner(job):
            one = job.additer(lengths, wikiflow.sumreducer, mapcleanup=lambda: [("lines", len(seen))])
            two = job.additer("tr a-z A-Z", "cut -f1 | paste -s", input=job.root)
            both = wikiflow.MultiMapper()
            both.add("pre1", wikiflow.identitymapper)
            both.add("pre2", lambda key, value: [("upper", (key, value))])
            job.additer(both, wikiflow.identityreducer, input=[one, two])
        wikiflow.main(runner)
    """
    done = wikiflow("run", write("prog.py", program), "-", stdin=b"bc\na\n")
    assert done.stdout == "length\t3\nlines\t2\nupper\tA\tBC\n"


def test_data_may_have_the_name_of_a_hook(write):
    program = """
        import wikiflow
        class Data:
            reduce = partition = {}
            def __init__(self):
                self.map = self.configure = self.cleanup = self.close = self.opts = {"a": "A"}
        class Mapper(Data):
            def __call__(self, offset, line):
                yield self.map.get(line, line), 1
        class Reducer(Data):
            def __call__(self, key, values):
                yield key, sum(values)
        class Partitioner(Data):
            def __call__(self, key, n):
                return 0
        wikiflow.run(Mapper, Reducer, Reducer(), partitioner=Partitioner, reducers=2)
    """
    assert wikiflow("run", write("prog.py", program), write("in", "a\nb\na")).stdout == "A\t2\nb\t1\n"


def test_outputs_and_cat(write):
    write("in", "b a b\n")
    for name in ("o.tb", "o.tsv.gz", "o.parquet", "o.csv"):
        wikiflow("run", WORDCOUNT, "in", "-o", name, "--workers", 0)
    assert list(typedbytes.PairedInput(io.BytesIO(Path("o.tb").read_bytes()))) == [("a", 1), ("b", 2)]
    assert pl.read_parquet("o.parquet").rows() == [("a", 1), ("b", 2)]
    pairs = "a\t1\nb\t2\n"
    assert (
        wikiflow("cat", "o.tb", "o.tsv.gz", "o.parquet", "o.csv").stdout
        == f"{pairs * 2}key\tvalue\n{pairs * 2}"
    )


def test_pickles_in_an_input_need_permission(write):
    write(
        "in.tb", typedbytes.dumps(None) + typedbytes.dumps(1) + typedbytes.dumps("k") + typedbytes.dumps({3})
    )
    write("prog.py", "import wikiflow\nwikiflow.run(wikiflow.identitymapper)")
    assert "in.tb, byte 14: a value is pickled" in wikiflow("run", "prog.py", "in.tb", status=1).stderr
    assert wikiflow("run", "prog.py", "in.tb", "--allow-pickle").stdout == "\t1\nk\t{3}\n"
    write("cut.tb", Path("in.tb").read_bytes()[:-1])
    assert "cut.tb, byte 14: the file ends within a pair" in wikiflow("cat", "cut.tb", status=1).stderr


def test_paths_from_data_stay_inside_the_output(write):
    write("in", "../up\n/root\n.hidden\n_x\n\na/b\na\na/part-00000\n%2E./up\n")
    write(
        "prog.py",
        "import wikiflow\nwikiflow.run(lambda k, line: [((line, k), line)], opts=[('getpath', 'yes')])",
    )
    wikiflow("run", "prog.py", "in", "-o", "out")
    assert len(list(Path("out").rglob("part-00000"))) == len(wikiflow("cat", "out").stdout.splitlines()) == 9
    assert {path.name for path in Path().iterdir()} == {"in", "prog.py", "out", "out.run.json"}


def test_pydoop_functions(write):
    program = """
        def mapper(_, text, writer, conf):
            for word in text.split():
                writer.emit(word, conf.get_int("weight"))
                writer.count("words", 1)
        def reducer(word, counts, writer):
            writer.emit(word, sum(counts))
    """
    done = wikiflow("run", write("prog.py", program), write("in", "b a b"), "--param", "weight=2")
    assert (done.stdout, counters(done)["words"]) == ("a\t2\nb\t4\n", 3)


def test_pydoop_classes(write):
    program = """
        import wikiflow.pydoop as api
        import wikiflow.pydoop as pipes

        class Reader(api.RecordReader):
            def next(self):
                if not (letter := self.context.file.read(1)):
                    raise StopIteration
                return self.context.input_split.filename, letter.decode()

        class Mapper(api.Mapper):
            def __init__(self, context):
                super().__init__(context)
                context.set_status("starting")
                self.letters = context.get_counter("TEXT", "LETTERS")
            def map(self, context):
                context.emit(context.value, 1)
                context.increment_counter(self.letters, 1)
                self.name = context.key
            def close(self):
                self.context.emit(self.name, 0)

        class Reducer(api.Reducer):
            def reduce(self, context):
                context.emit(context.key, sum(context.values))

        class Partitioner(api.Partitioner):
            def partition(self, key, n):
                return 0 if key == "b" else 1

        class Writer(api.RecordWriter):
            def emit(self, key, value):
                self.context.file.write(f"{key}{self.context.job_conf['sign']}{value};".encode())

        def __main__():
            pipes.run_task(pipes.Factory(
                Mapper, reducer_class=Reducer, combiner_class=Reducer, partitioner_class=Partitioner,
                record_reader_class=Reader, record_writer_class=Writer))
    """
    done = wikiflow(
        "run", write("prog.py", program), write("in", "bab"), "--reducers", 2, "--param", "sign=="
    )
    assert (done.stdout, counters(done)["TEXT: LETTERS"]) == ("b=2;a=1;in=0;", 3)


def test_functions_from_a_notebook(write):
    cell = """
        import collections, wikiflow
        Hit = collections.namedtuple("Hit", "n")
        weight = 3
        def mapper(key, line):
            for word in line.split():
                yield word, Hit(weight)
        def reducer(word, hits):
            yield word, sum(hit.n for hit in hits)
        print(wikiflow.run_job(mapper, "in", reducer=reducer).to_polars().to_dicts())
    """
    write("in", "b a b")
    done = subprocess.run(
        [sys.executable, "-"], input=Path(write("cell", cell)).read_bytes(), capture_output=True
    )
    assert done.stdout == b"[{'key': 'a', 'value': 3}, {'key': 'b', 'value': 6}]\n", done.stderr.decode()


def test_profile_names_the_users_functions(write):
    assert (
        "mapper (wordcount.py:" in wikiflow("run", WORDCOUNT, write("in", "a b\n" * 5000), "--profile").stderr
    )


def test_workers_load_no_heavy_library(write):
    program = """
        import sys
        from wikiflow import *
        def loaded(key, values):
            yield key, [name for name in ("polars", "numpy", "click") if name in sys.modules]
        run(loaded, lambda key, values: [*loaded(key, values), (key, next(values))])
    """
    assert wikiflow("run", write("prog.py", program), write("in", "a\n")).stdout == "0\t\n0\t\n"


def test_a_program_that_still_imports_dumbo_is_told_what_to_change(write):
    done = wikiflow("run", write("prog.py", "from dumbo.lib import sumreducer"), "-", status=1)
    assert "Import wikiflow in its place" in done.stderr


def test_workers_bound_the_threads_that_compress_pairs(write, monkeypatch):
    pools = []
    monkeypatch.setattr(
        compress, "ThreadPoolExecutor", lambda size: pools.append(size) or ThreadPoolExecutor(size)
    )
    monkeypatch.setattr(compress.os, "cpu_count", lambda: 8)
    run_job(identitymapper, write("in.txt", "a\n"), "out.tsv.gz", workers=0)
    assert pools == [1]


ANNOTATED = {
    "dumbo": """
        def mapper(_, line: Text):
            yield line, 1
        wikiflow.run(mapper, wikiflow.sumreducer)
    """,
    "pydoop": """
        def mapper(_, line: Text, writer):
            writer.emit(line, 1)
        def reducer(line: Text, ones, writer):
            writer.emit(line, sum(ones))
    """,
}


@pytest.mark.parametrize("style", ANNOTATED)
def test_annotations_may_name_what_only_a_type_checker_imports(write, style):
    imports = """
        import typing, wikiflow
        if typing.TYPE_CHECKING:
            from elsewhere import Text
    """
    done = wikiflow("run", write("prog.py", imports + ANNOTATED[style]), write("in", "a\nb\na\n"))
    assert done.stdout == "a\t2\nb\t1\n"


def test_run_job_evaluates_no_annotation(write):
    def mapper(_, line: Text):  # noqa: F821
        yield line, 1

    class Reducer:
        last: Text  # noqa: F821

        def __call__(self, line: Text, ones):  # noqa: F821
            yield line, sum(ones)

    result = run_job(mapper, write("in", "a\na\n"), reducer=Reducer, workers=0)
    assert result.to_polars().rows() == [("a", 2)]
