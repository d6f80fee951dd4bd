"""What reaches the nodes, and what Streaming would lose on the way there and back."""

import json
import os
import subprocess
import sys

from on_cluster import ONE_ATTEMPT, assert_ran_on_yarn, on_hadoop, program, same_as_local
from s3_server import s3_server
from storage_contract import read, write
from support import ROOT, counters, wikiflow

from wikiflow.runners.hadoop import shipping
from wikiflow.runners.hadoop.packages import Needs

BARE_PYTHON = os.path.realpath(sys.executable)
WORDCOUNT = ROOT / "examples" / "wordcount.py"


def test_dumbos_flags_on_an_interpreter_that_lacks_wikiflow(tmp_path):
    (tmp_path / "helper.py").write_text("def cores():\n    import psutil\n    return psutil.__file__\n")
    (tmp_path / "stop words, v2.txt").write_text("the")
    (tmp_path / "in").write_text("one line\n")
    job = program(
        tmp_path,
        """
        import os, wikiflow

        class Mapper:
            def __call__(self, key, line):
                import helper
                yield "param", self.params["odd"]
                yield "file", open("stop words, v2.txt").read()
                yield "places", (wikiflow.__file__, helper.__file__, helper.cores())

        wikiflow.run(Mapper)
        """,
    )
    odd = """a b, "c" 'd' $(touch hit) ${user.name} \\é"""
    flags = ["-param", f"odd={odd}", "-file", "stop words, v2.txt", "-hadoop", os.environ["HADOOP_HOME"]]
    done = wikiflow("start", job, "-input", "in", *flags, "-python", BARE_PYTHON, *ONE_ATTEMPT, cwd=tmp_path)
    assert_ran_on_yarn(done.stderr)
    found = dict(line.split("\t", 1) for line in done.stdout.splitlines())
    assert (found["param"], found["file"]) == (odd, "the")
    ours, helper, package = found["places"].split("\t")
    assert (
        "/wikiflow-package/" in ours and "/wikiflow-code/" in helper and "/wikiflow-environment/" in package
    )


def test_the_users_own_environment_in_an_archive(tmp_path):
    subprocess.run([BARE_PYTHON, "-m", "venv", "--without-pip", "--copies", tmp_path / "env"], check=True)
    members = {str(f.relative_to(tmp_path / "env")): f for f in (tmp_path / "env").rglob("*") if f.is_file()}
    site = f"lib/python{shipping.PYTHON_VERSION}/site-packages"
    members |= {
        f"{site}/{name}": path for name, path in shipping.environment_members(Needs.of([], [])).items()
    }
    with open(tmp_path / "my env.tar", "wb") as archive:
        shipping.write_tar(members | {f"{site}/only_there.py": b"WORD = 'shipped'"}, archive)
    source = """
        import wikiflow

        def mapper(key, line):
            import only_there
            yield line, only_there.WORD

        wikiflow.run(mapper)
    """
    own = ["--archive", f"{tmp_path}/my env.tar#env", "--python", "env/bin/python"]
    done = on_hadoop("run", program(tmp_path, source), "-", *own, stdin=b"it was\n")
    assert done.stdout == "it was\tshipped\n"


def test_what_streaming_would_lose(tmp_path, place):
    for name in ("_hidden", "a,b[1].txt"):  # -input passes over the first, and cuts the second in two
        write(f"{place}/{name}", "".join(f"{name} {number}\r{number}\n" for number in range(70)).encode())
    job = program(
        tmp_path,
        r"""
        import os, sys, wikiflow

        KEYS = [2, 10, -1, 2.0, 2**70, -0.5, "b", "aa", None, b"\xff", (1, "x")]

        class Mapper:
            def __call__(self, offset, line):
                print("a stray line")
                os.write(1, "éé".encode())  # to Streaming a negative length, which ends the output
                assert sys.stdin.read() == ""
                self.counters[f"{line.split()[0]}, with commas, {'long' * 20} {offset}"] += 1
                yield KEYS[offset % len(KEYS)], line
                yield "large", "x" * 40_000

        class Reducer:
            def __call__(self, key, values):
                yield repr(key), repr([value[-20:] for value in values])

            def cleanup(self):  # Streaming drops this where a reducer has no input
                self.counters["reducers"] += 1
                yield "end", None

        wikiflow.run(Mapper, Reducer, partitioner=lambda key, n: 0)
        """,
    )
    arguments = ("run", job, f"{place}/_hidden", f"{place}/a,b[1].txt", "--reducers", 2)
    wikiflow(*arguments, "-o", tmp_path / "local")
    on_hadoop(*arguments, "-o", tmp_path / "cluster")
    assert (tmp_path / "cluster").read_text().count("end\t") == 2
    assert (tmp_path / "cluster").read_bytes() == (tmp_path / "local").read_bytes()
    local, cluster = (
        json.loads((tmp_path / f"{run}.run.json").read_text())["counters"] for run in ("local", "cluster")
    )
    assert len(cluster) > 120 and cluster == local


def test_s3_in_and_out():
    with s3_server() as bucket:
        write(f"{bucket}/books/one.txt", b"to be or not to be\n")
        done = on_hadoop("run", WORDCOUNT, f"{bucket}/books", "-o", f"{bucket}/counts.tsv")
        assert read(f"{bucket}/counts.tsv") == b"be\t2\nnot\t1\nor\t1\nto\t2\n"
        assert counters(done)["rows written"] == 4


def test_a_share_of_bad_records_holds_over_the_whole_input(tmp_path):
    """The first mapper sees nothing but bad rows."""
    bad, good = "1\t" + "never" * 10 + "\n", "1\t20260101000000\n"
    (tmp_path / "in.tsv").write_text("user_id\ttimestamp\n" + good + bad * 100 + good * 300)
    run, split = ("run", "intertime", tmp_path / "in.tsv", "--max-bad"), ("--split-size", "4K")
    assert counters(same_as_local(*run, "30%", cluster=split))["bad records"] == 100
    refused = on_hadoop(*run, "99", *split, status=1).stderr
    assert "Uploading Python's packages" not in refused  # the run before left them
    assert "in.tsv, line 3" in refused and "100 bad records are more than --max-bad 99" in refused
