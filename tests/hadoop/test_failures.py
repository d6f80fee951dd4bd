import re
import signal
import subprocess

from on_cluster import HADOOP, applications, assert_ran_on_yarn, final_states, leftovers, on_hadoop, program
from storage_contract import names, read, write
from support import PATIENCE, ROOT, WIKIFLOW, counters, wait_until, wikiflow

from wikiflow import hdfs

WORDCOUNT = ROOT / "examples" / "wordcount.py"


def test_the_traceback_is_shown_and_the_old_output_is_kept(tmp_path, place):
    write(f"{place}/out", b"last night's")
    (tmp_path / "in").write_text("1\n0\n")
    source = "import wikiflow\ndef mapper(key, line):\n    yield line, 1 / int(line)\nwikiflow.run(mapper)"
    done = on_hadoop(
        "run", program(tmp_path, source), tmp_path / "in", "-o", f"{place}/out", "--overwrite", status=1
    )
    for part in ("in, line 2", 'job.py", line 3', "yield line, 1 / int(line)", "ZeroDivisionError"):
        assert part in done.stderr
    assert (names(place), read(f"{place}/out")) == (["out"], b"last night's")


def test_a_node_with_no_python_is_named_as_the_cause():
    """Hadoop tells the client how each attempt ended, but for the last."""
    twice = ["--runner", "hadoop", "-D", "mapreduce.map.maxattempts=2"]
    done = wikiflow("run", WORDCOUNT, WORDCOUNT, "--python", "/no/such/python", *twice, status=1)
    assert "A node has no such Python" in done.stderr


def test_retries_duplicate_nothing_and_heartbeats_keep_a_silent_task_alive(tmp_path, place):
    job = program(
        tmp_path,
        """
        import os, signal, time, wikiflow

        def first_attempt():
            return os.environ["mapreduce_task_attempt_id"].endswith("_0")

        class Mapper:
            def __call__(self, offset, line):
                self.counters["mapped"] += 1
                yield int(line) % 50_000, 1

            def close(self):
                if first_attempt():
                    os.kill(os.getpid(), signal.SIGKILL)

        class Reducer:
            def __call__(self, key, values):
                self.counters["reduced"] += 1
                yield key, sum(values)

            def close(self):
                assert not first_attempt()
                time.sleep(55)

        wikiflow.run(Mapper, Reducer)
        """,
    )
    (tmp_path / "in").write_text("".join(f"{number}\n" for number in range(100_000)))
    impatient = ["-D", "mapreduce.task.timeout=45000", "-D", "mapreduce.task.timeout.check-interval-ms=500"]
    done = wikiflow("run", job, tmp_path / "in", "-o", f"{place}/out", "--runner", "hadoop", *impatient)
    assert_ran_on_yarn(done.stderr)
    assert re.findall(r"attempt_\w+_([mr]_\d+_\d+) failed", done.stderr) == ["m_000000_0", "r_000000_0"]
    assert (counters(done)["mapped"], counters(done)["reduced"]) == (100_000, 50_000)
    assert names(f"{place}/out") == ["_SUCCESS", "part-00000"]
    assert read(f"{place}/out/part-00000").decode() == "".join(f"{key}\t2\n" for key in range(50_000))


def test_a_speculative_attempt_duplicates_nothing(tmp_path):
    """The second mapper's first attempt stalls, until Hadoop starts a twin that wins."""
    job = program(
        tmp_path,
        """
        import os, time, wikiflow

        class Mapper:
            def __call__(self, offset, line):
                yield line, 1

            def close(self):
                attempt = os.environ["mapreduce_task_attempt_id"].partition("_m_")[2]
                self.counters[attempt] += 1
                if attempt == "000001_0":
                    time.sleep(900)

        wikiflow.run(Mapper, wikiflow.sumreducer)
        """,
    )
    (tmp_path / "in").write_text("".join(f"{number:04}\n" for number in range(2000)))
    done = on_hadoop("run", job, tmp_path / "in", "--split-size", "5000")
    assert counters(done) == {"records read": 2000, "rows written": 2000, "000000_0": 1, "000001_1": 1}
    assert done.stdout == "".join(f"{number:04}\t1\n" for number in range(2000))


def test_ctrl_c_kills_the_yarn_job(tmp_path, place):
    source = (
        "import time, wikiflow\ndef mapper(key, line):\n    yield key, time.sleep(3600)\nwikiflow.run(mapper)"
    )
    job = program(tmp_path, source)
    command = [WIKIFLOW, "run", job, job, "-o", f"{place}/out", *HADOOP]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        tracked = next(line for line in run.stderr if "tracked at" in line)
        wait_until(lambda: applications(tracked)[0]["runningContainers"] >= 2)
        run.send_signal(signal.SIGINT)
        assert run.wait(PATIENCE) == -signal.SIGINT
    assert final_states(tracked) == {"KILLED"}
    assert (hdfs.ls(place), leftovers()) == ([], [])


def test_hadoops_silent_fall_back_to_its_local_runner_is_refused():
    done = on_hadoop("run", WORDCOUNT, WORDCOUNT, "-D", "mapreduce.framework.name=local", status=1)
    assert "local runner" in done.stderr


def test_hadoops_own_refusal_is_shown():
    assert (
        "unknown queue: nowhere"
        in on_hadoop("run", WORDCOUNT, WORDCOUNT, "--queue", "nowhere", status=1).stderr
    )


def test_the_next_run_clears_what_a_killed_client_left():
    (home,) = hdfs.glob("hdfs:///user/*")
    write(f"{home}/.wikiflow/runs/0123456789ab/inputs/0")
    on_hadoop("run", "intertime", ROOT / "datasets" / "edits.tsv", "--key", "nothing", status=2)
