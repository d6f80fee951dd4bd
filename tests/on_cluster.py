"""Running a job on the test cluster, and asking YARN what became of it."""

import glob
import json
import os
import re
import subprocess
import textwrap
import urllib.request

from support import PATIENCE, ROOT, counters, wait_until, wikiflow

from wikiflow import hdfs

ONE_ATTEMPT = ["-D", "mapreduce.map.maxattempts=1", "-D", "mapreduce.reduce.maxattempts=1"]
HADOOP = ["--runner", "hadoop", *ONE_ATTEMPT]


def _ask(url):
    return json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=PATIENCE))


def applications(log):
    """YARN's own account of each job that a log names."""
    ids = dict.fromkeys(re.findall(r"/proxy/(application_\w+)", log))
    return [_ask(f"http://127.0.0.1:8088/ws/v1/cluster/apps/{id}")["app"] for id in ids]


def final_states(log):
    """YARN may hear of a job's end after its client does."""

    def states():
        return {application["finalStatus"] for application in applications(log)}

    wait_until(lambda: "UNDEFINED" not in states())
    return states()


def assert_ran_on_yarn(log):
    assert final_states(log) == {"SUCCEEDED"}, log


def job_counters(log):
    """Hadoop's counters for the last job that a log names."""
    job = re.findall(r"job_\d+_\d+", log)[-1]
    status = subprocess.run(["mapred", "job", "-status", job], capture_output=True, text=True, check=True)
    return {name: int(number) for name, number in re.findall(r"\t\t(.+)=(\d+)", status.stdout)}


def leftovers():
    return [entry.path for entry in hdfs.ls("hdfs:///user/*/.wikiflow/runs")]


def on_hadoop(*arguments, **popen):
    done = wikiflow(*arguments, *HADOOP, **{"cwd": ROOT} | popen)
    assert not leftovers()
    if not done.returncode:
        assert_ran_on_yarn(done.stderr)
    return done


def same_as_local(*arguments, cluster=(), ordered=False, **popen):
    """Asserts that the rows and counters are a local run's, and returns the run on Hadoop."""
    local = wikiflow(*arguments, **{"cwd": ROOT} | popen)
    done = on_hadoop(*arguments, *cluster, **popen)
    arrange = list if ordered else sorted
    assert local.stdout and arrange(done.stdout.split("\n")) == arrange(local.stdout.split("\n"))
    assert counters(done) == counters(local)
    return done


def program(folder, source, name="job.py"):
    (folder / name).write_text(textwrap.dedent(source))
    return folder / name


def streaming(*arguments, stdin=None):
    """Hadoop Streaming itself."""
    (jar,) = glob.glob(os.path.expandvars("$HADOOP_HOME/share/hadoop/tools/lib/hadoop-streaming-*.jar"))
    done = subprocess.run(["hadoop", "jar", jar, *map(str, arguments)], input=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done
