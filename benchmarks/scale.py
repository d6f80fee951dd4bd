"""Runs three jobs on their benchmark input and on ten times as much, one at a time. Needs 25 GB of disk."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import measure
from run import HERE, WIKIFLOW, described, warm
from workloads import ROOT

JOBS = {"intertime": "edits.tsv", "ipcount": "access.log", "tfidf": "docs.tsv"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    parser.add_argument("--folder", type=Path, default=ROOT / "build/bench", help="where the inputs are kept")
    settings = parser.parse_args()
    folder = settings.folder.resolve() / "scale-1"
    print("| job | benchmark input | ten times as much | growth in time |\n|---|---|---|---|")
    for job in settings.jobs:
        subprocess.run([sys.executable, HERE / "inputs.py", folder, "1", JOBS[job]], check=True)
        tenfold = folder / f"tenfold-{JOBS[job]}"
        if not tenfold.exists():
            subprocess.run(
                [sys.executable, HERE / "inputs_tenfold.py", folder / JOBS[job], tenfold], check=True
            )
        warm([folder / JOBS[job]])
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            command = [WIKIFLOW, "run", job, "-q", "--overwrite", "-o", Path(scratch, "out.tsv")]
            small = measure([*command, folder / JOBS[job]])
            large = measure([*command, tenfold])
        tenfold.unlink()
        growth = large.seconds / small.seconds
        print(f"| {job} | {described(small)} | {described(large)} | {growth:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
