"""Runs three jobs on their benchmark input and on ten times as much, one at a time. Needs 25 GB of disk."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import measure
from run import HERE, WIKIFLOW, described, warm
from workloads import ROOT

JOBS = {"intertime": "edits.tsv", "ipcount": "access.log", "tfidf": "docs.tsv"}


def from_disk(command, path):
    """The largest input doesn't fit in the page cache, so both sizes are also timed without it."""
    os.sync()
    with path.open() as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return measure([*command, path])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    parser.add_argument("--folder", type=Path, default=ROOT / "build/bench", help="where the inputs are kept")
    settings = parser.parse_args()
    folder = settings.folder.resolve() / "scale-1"
    print(
        "| job | benchmark input, cached | from disk | ten times as much, from disk | growth |\n"
        + "|---" * 5
        + "|"
    )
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
            cached = measure([*command, folder / JOBS[job]])
            small, large = from_disk(command, folder / JOBS[job]), from_disk(command, tenfold)
        tenfold.unlink()
        growth = (
            f"{large.seconds / small.seconds:.1f}x ({large.seconds / cached.seconds:.1f}x the cached run)"
        )
        print("|", " | ".join([job, *map(described, [cached, small, large]), growth]), "|", flush=True)


if __name__ == "__main__":
    main()
