"""Runs wikiflow beside plain Hadoop Streaming on scripts/cluster.py's cluster, and checks that they agree.

Both sides read and write HDFS, with a reducer for each core. An untimed job uploads wikiflow's environment.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import polars as pl

from wikiflow import hdfs
from wikiflow.runners.hadoop.install import Install

HERE = Path(__file__).resolve().parent
WIKIFLOW = Path(sys.executable).with_name("wikiflow")
SCRIPTS = HERE / "programs" / "streaming_scripts.py"
WORDCOUNT = HERE.parent / "examples" / "wordcount.py"
PLACE = "hdfs:///benchmark"
CORES = len(os.sched_getaffinity(0))
COPIES_OF_DOCS = 6  # 1.2 GB at scale 1
ENGLISH_REVISIONS = 1.3e9

LIB = "org.apache.hadoop.mapred.lib"
CLASSIC_SETTINGS = [
    "stream.num.map.output.key.fields=2",
    f"mapreduce.job.output.key.comparator.class={LIB}.KeyFieldBasedComparator",
    "mapreduce.partition.keycomparator.options=-k1,1 -k2,2",
    "mapreduce.partition.keypartitioner.options=-k1,1",
]


class Run(NamedTuple):
    seconds: float
    output: str
    hadoop: Counter  # Hadoop's counters, over all its jobs
    log: str


def timed(command, output):
    started = time.perf_counter()
    done = subprocess.run(
        list(map(str, command)), stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True
    )
    seconds = time.perf_counter() - started
    jobs = set(re.findall(r"job_\d+_\d+", done.stderr))  # those of the local runner are job_local...
    if done.returncode or not jobs:
        sys.exit(f"{shlex.join(map(str, command))} did not succeed on YARN:\n{done.stderr}")
    counters = Counter()
    for job in jobs:
        status = subprocess.run(["mapred", "job", "-status", job], capture_output=True, text=True, check=True)
        counters.update({name: int(number) for name, number in re.findall(r"\t\t(.+)=(\d+)", status.stdout)})
    return Run(seconds, output, counters, done.stderr)


def ours(job, name, *options):
    output = f"{PLACE}/{name}.wikiflow"
    cluster = ["--runner", "hadoop", "--reducers", CORES]
    return timed([WIKIFLOW, "run", job, f"{PLACE}/{name}", "-o", output, *cluster, *options], output)


def script(name):
    return shlex.join([os.path.realpath(sys.executable), "-X", "utf8", SCRIPTS.name, name])


def plain(name, settings, *arguments):
    output = f"{PLACE}/{name}.plain"
    generic = [*(word for setting in settings for word in ("-D", setting)), "-files", SCRIPTS]
    paths = ["-input", f"{PLACE}/{name}", "-output", output, "-numReduceTasks", CORES]
    return timed([*Install.find(None, None).streaming, *generic, *paths, *arguments], output)


def digest(output, columns, header):
    """The number of rows, and a sum of their hashes. Times count by their digits."""
    rows = total = 0
    for path in hdfs.glob(f"{output}/part-*"):
        with hdfs.open(path, "rb") as part:
            schema = dict.fromkeys(columns, pl.String)
            table = pl.read_csv(
                part.read(), separator="\t", has_header=header, schema=schema, quote_char=None
            )
        if "timestamp" in columns:
            table = table.with_columns(pl.col("timestamp").str.replace_many(list("-:TZ"), [""]))
        rows, total = rows + table.height, total + int(table.hash_rows().to_numpy().sum())
    return rows, total % 2**64


def compared(name, wikiflow, peer, target, columns, header):
    found, expected = digest(wikiflow.output, columns, header), digest(peer.output, columns, False)
    if found != expected or not found[0]:
        sys.exit(f"{name}: the results differ: {found} and {expected}")
    hdfs.rm([wikiflow.output, peer.output], recursive=True)
    ratio = peer.seconds / wikiflow.seconds
    verdict = f"{ratio:.2f}x | {target}x{' (missed)' * (ratio < target)}"
    return f"| {name} | {found[0]:,} | {wikiflow.seconds:.1f} s | {peer.seconds:.1f} s | {verdict} |"


def rates(name, run):
    """Task time includes each task's start, so a small --scale overstates the estimate."""
    records = int(re.search(r"([\d,]+)  records read", run.log)[1].replace(",", ""))
    mapping, reducing = (
        run.hadoop[f"Total time spent by all {kind} tasks (ms)"] / 1000 for kind in ("map", "reduce")
    )
    shuffled = run.hadoop["Reduce shuffle bytes"] / records
    minutes = (mapping + reducing) * ENGLISH_REVISIONS / records / CORES / 60
    speeds = f"{records / mapping:,.0f} | {records / reducing:,.0f}"
    measured = f"{records:,} | {run.seconds:.1f} s | {speeds} | {shuffled:.1f}"
    estimated = f"{shuffled * ENGLISH_REVISIONS / 1e9:.0f} GB | {minutes:.0f} min | {minutes / 20:.1f} min"
    return f"| {name} | {measured} | {estimated} |"


def upload(folder, scale):
    names = ["edits.tsv", "docs.tsv", "stub.xml.gz"]
    subprocess.run([sys.executable, HERE / "inputs.py", folder, str(scale), *names], check=True)
    if hdfs.exists(PLACE):
        hdfs.rm(PLACE, recursive=True)
    hdfs.put([folder / "edits.tsv", folder / "stub.xml.gz"], f"{PLACE}/")
    hdfs.put(WORDCOUNT, f"{PLACE}/warm-up")
    with hdfs.open(f"{PLACE}/docs.tsv", "wb") as text:
        for _ in range(COPIES_OF_DOCS):
            with open(folder / "docs.tsv", "rb") as docs:
                shutil.copyfileobj(docs, text, 4 << 20)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--folder", type=Path, default=HERE.parent / "build/bench", help="where inputs are kept"
    )
    parser.add_argument("--scale", type=float, default=1.0)
    settings = parser.parse_args()
    if not os.environ.get("WIKIFLOW_TEST_CLUSTER"):
        sys.exit("There is no test cluster. Run this with: make bench-hadoop")
    upload(settings.folder.resolve() / f"scale-{settings.scale:g}", settings.scale)
    first = ours(WORDCOUNT, "warm-up")
    print(f"The first job, on a few lines and with the environment to upload, took {first.seconds:.1f} s.\n")

    print("| workload | rows | wikiflow | plain Streaming | ratio | target |\n|---|---|---|---|---|---|")
    edits = ours("intertime", "edits.tsv")
    classic = [
        "-partitioner",
        f"{LIB}.KeyFieldBasedPartitioner",
        "-mapper",
        "cat",
        "-reducer",
        script("gaps"),
    ]
    peer = plain("edits.tsv", CLASSIC_SETTINGS, *classic)
    print(compared("intertimes", edits, peer, 3, ["user_id", "timestamp", "intertime"], True), flush=True)
    words = ours(WORDCOUNT, "docs.tsv")
    peer = plain("docs.tsv", [], "-mapper", script("words"), "-reducer", script("sums"))
    print(compared("word count", words, peer, 5, ["word", "count"], False), flush=True)

    print(
        "\n| intertimes from | revisions | whole run | a map task's a second | a reduce task's a second "
        f"| shuffle bytes each | estimate for 1.3 billion: shuffle | one machine of {CORES} cores | 20 |"
        f"\n{'|---' * 9}|"
    )
    print(rates("edits.tsv", edits), flush=True)
    print(rates("stub.xml.gz", ours("intertime", "stub.xml.gz", "--allow-partial")))
    hdfs.rm(PLACE, recursive=True)


if __name__ == "__main__":
    main()
