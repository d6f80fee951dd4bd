"""Runs wikiflow beside its peers, checks that their results agree, and prints a Markdown table."""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import measure
from workloads import ROOT, SUITES

HERE = Path(__file__).resolve().parent
WIKIFLOW = Path(sys.executable).with_name("wikiflow")


def wikiflow_command(workload, inputs, output):
    words = shlex.split(workload.command)
    if workload.interface == "python":
        return [
            sys.executable,
            "-c",
            "import sys, wikiflow; wikiflow.run_job(*sys.argv[1:])",
            words[1],
            *inputs,
            output,
        ]
    if workload.interface == "yaml":
        config = output.with_name("job.yaml")
        config.write_text(json.dumps({"input": list(map(str, inputs)), "output": str(output)}))
        return [WIKIFLOW, *words, "-q", "-c", config]
    if workload.interface == "stdout":
        return ["bash", "-c", 'exec "$@" > "$0"', output, WIKIFLOW, *words, "-q", *inputs]
    return [WIKIFLOW, *words, "-q", *inputs, "-o", output]


def piped(command, table):
    rest = ["/dev/stdin" if word == table else word for word in command]
    return ["bash", "-o", "pipefail", "-c", 'cat "$0" | "$@"', table, *rest]


def warm(inputs):
    """Every command finds its inputs in the page cache. Pages read twice are the last to be dropped."""
    files = [file for path in inputs for file in path.parent.glob(path.name)]
    subprocess.run(["cat", *files, *files], stdout=subprocess.DEVNULL, check=True)


def digest(output, compared, header):
    command = [sys.executable, HERE / "digest.py", output, compared, *filter(None, [header])]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


def compare(workload, folder, settings):
    """The median measurement of wikiflow and of each peer. Their runs take turns."""
    names = [name.partition("/")[0] for name in workload.inputs]
    subprocess.run([sys.executable, HERE / "inputs.py", folder, str(settings.scale), *names], check=True)
    inputs = [folder / name for name in workload.inputs]
    peers = [
        peer
        for peer in workload.peers
        if not (peer.slow and settings.quick) and peer.name not in settings.without
    ]
    runs = {name: [] for name in ["wikiflow", *(peer.name for peer in peers)]}
    digests = {}
    for repeat in range(settings.repeats):
        for peer in [None, *(peer for peer in peers if not (peer.slow and repeat))]:
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                output = Path(scratch, workload.output)
                if peer:
                    command = [sys.executable, HERE / "peers.py", peer.name, output, *inputs, *peer.arguments]
                else:
                    command = wikiflow_command(workload, inputs, output)
                command = piped(command, inputs[0]) if workload.interface == "pipe" else command
                name = peer.name if peer else "wikiflow"
                warm(inputs)
                runs[name].append(measure(command, env={**os.environ, **(peer.environment if peer else {})}))
                compared = peer.compared if peer and peer.compared is not None else workload.compared
                if compared and not repeat:
                    digests[name] = digest(output, compared, (peer or workload).header)
    if len(set(digests.values())) > 1:
        sys.exit(f"{workload.name}: the results differ: {digests}")
    return {name: sorted(found)[(len(found) - 1) // 2] for name, found in runs.items()}


def described(found):
    return f"{found.seconds:.2f} s, {found.peak_bytes >> 20:,} MB"


def row(workload, results):
    ours = results.pop("wikiflow")
    peers = "; ".join(f"{name.rpartition('_')[2]} {described(found)}" for name, found in results.items())
    ratio = min((found.seconds / ours.seconds for found in results.values()), default=None)
    verdict = "" if ratio is None else f"{ratio:.2f}x"
    missed = " (missed)" if ratio and ratio < workload.target else ""
    return f"| {workload.name} | {described(ours)} | {peers} | {verdict} | {workload.target:.3g}x{missed} |"


def start_up_rows():
    for name, words, limit in [("the sample", ["run", "intertime", "-q"], 0.7), ("--help", ["--help"], 0.2)]:
        runs = [measure([WIKIFLOW, *words], cwd=ROOT, stdout=subprocess.DEVNULL) for _ in range(7)]
        found = statistics.median_low(runs)
        yield f"| {name} | {described(found)} | | | under {limit} s{' (missed)' * (found.seconds >= limit)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="run the workloads whose names hold one of these")
    parser.add_argument("--suite", choices=SUITES, default="targets")
    parser.add_argument("--folder", type=Path, default=ROOT / "build/bench", help="where the inputs are kept")
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="leave out the peers that take minutes")
    parser.add_argument("--without", action="append", default=[], metavar="PEER", help="leave out this peer")
    settings = parser.parse_args()
    folder = settings.folder.resolve() / f"scale-{settings.scale:g}"
    print("| workload | wikiflow | peers | against the fastest | target |\n|---|---|---|---|---|")
    for workload in SUITES[settings.suite]:
        if not settings.only or any(word in workload.name for word in settings.only):
            print(row(workload, compare(workload, folder, settings)), flush=True)
    if settings.suite == "targets" and not settings.only:
        print(*start_up_rows(), sep="\n")


if __name__ == "__main__":
    main()
