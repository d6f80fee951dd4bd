"""Each benchmark input by name, written when it is first needed.

usage: inputs.py FOLDER SCALE NAME...
"""

import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import inputs_shapes as shapes
import inputs_targets as targets
import numpy as np
import polars as pl
from inputs_history import write_history
from inputs_tables import write_mediawiki_history

SEED = 2027
COMPRESSORS = {
    ".gz": ["gzip", "-c"],
    ".bz2": ["bzip2", "-c"],
    ".xz": ["xz", "-T0", "-1", "-c"],
    ".zst": ["zstd", "-qc"],
}


def write(path, scale):
    def source(name):
        return made(path.parent.parent, scale, name)

    name, rng = path.name, np.random.default_rng([SEED, zlib.crc32(path.name.encode())])
    if path.suffix in COMPRESSORS and not name.startswith("eightfold"):
        with path.open("wb") as out:
            subprocess.run([*COMPRESSORS[path.suffix], source(path.stem)], stdout=out, check=True)
        return
    if name.startswith("visits-"):
        shape, _, rows = path.stem.removeprefix("visits-").rpartition("-")
        shapes.write_visits(rng, path, max(int(float(rows) * scale), 1000), shape)
        return
    if name.startswith("people-"):
        shapes.write_people(path, source(f"visits-{path.stem.removeprefix('people-')}-6e6.tsv"))
        return
    {
        "short-edits.tsv": lambda: targets.write_tsv(rng, path, int(2.8e6 * scale)),
        "short-stub.xml": lambda: targets.write_stub(rng, path, int(2e5 * scale)),
        "short-docs.tsv": lambda: targets.write_docs(rng, path, int(2e4 * scale)),
        "cyrillic-docs.tsv": lambda: shapes.write_cyrillic(path, source("short-docs.tsv")),
        "many-docs": lambda: shapes.write_texts(path, source("short-docs.tsv"), 5000),
        "gaps.tsv": lambda: _write_intertimes(path, source("visits-plain-6e6.tsv")),
        "gaps.parquet": lambda: _write_intertimes(path, source("visits-plain-6e6.tsv")),
        "edits.tsv": lambda: targets.write_tsv(rng, path, int(28e6 * scale)),
        "users.tsv": lambda: targets.write_users(rng, path, source("edits.tsv")),
        "named-edits.tsv": lambda: targets.write_text_keys(path, source("edits.tsv")),
        "edits.parquet": lambda: _write_parquet(path, source("edits.tsv")),
        "intertimes.tsv": lambda: _write_intertimes(path, source("edits.tsv")),
        "left.tsv": lambda: targets.write_large_side(path, int(14e6 * scale), "left"),
        "right.tsv": lambda: targets.write_large_side(path, int(14e6 * scale), "right"),
        "stub.xml": lambda: targets.write_stub(rng, path, int(2e6 * scale)),
        "reverted-stub.xml": lambda: targets.write_stub(rng, path, int(2e6 * scale), reverts=True),
        "history.xml": lambda: write_history(path, scale / 2, SEED),
        "history.xml.7z": lambda: _write_7z(path, [source("history.xml")]),
        "eightfold-history.xml.7z": lambda: _write_7z(path, [source("history.xml")] * 8),
        "eightfold-history.bz2": lambda: path.write_bytes(source("history.xml.bz2").read_bytes() * 8),
        "mediawiki-history.tsv": lambda: write_mediawiki_history(path, scale, SEED),
        "monthly-history.tsv": lambda: write_mediawiki_history(path, scale / 4, SEED),
        "access.log": lambda: targets.write_log(rng, path, int(10e6 * scale)),
        "short.log": lambda: targets.write_log(rng, path, int(2e6 * scale)),
        "caddy.jsonl": lambda: shapes.write_caddy_log(rng, path, int(5e6 * scale)),
        "docs.tsv": lambda: targets.write_docs(rng, path, int(1e5 * scale)),
        "many-tables": lambda: shapes.write_many(path, source("visits-plain-6e6.tsv"), 5000, header=True),
        "many-logs": lambda: shapes.write_many(path, source("short.log"), 5000, header=False),
    }[name]()


def _write_7z(path, parts):
    pack = 'cat "$@" | 7z a -bso0 -bsp0 -mx=3 -sihistory.xml "$0"'
    subprocess.run(["bash", "-o", "pipefail", "-c", pack, path, *parts], check=True)


def _write_parquet(path, edits):
    time = pl.col("timestamp").cast(pl.String).str.to_datetime("%Y%m%d%H%M%S", cache=False)
    pl.scan_csv(edits, separator="\t").with_columns(time).sink_parquet(path)


def _write_intertimes(path, edits):
    subprocess.run(
        [sys.executable, "-m", "wikiflow", "run", "intertime", "-q", edits, "-o", path], check=True
    )


def made(folder, scale, name):
    path = folder / name
    if not path.exists():
        print(f"writing {path}", file=sys.stderr)
        unfinished = folder / f"{name}.unfinished"
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        write(unfinished / name, scale)
        for written in sorted(unfinished.iterdir(), reverse=True):  # a run record goes before its output
            written.rename(folder / written.name)
        unfinished.rmdir()
    return path


if __name__ == "__main__":
    for wanted in sys.argv[3:]:
        made(Path(sys.argv[1]), float(sys.argv[2]), wanted)
