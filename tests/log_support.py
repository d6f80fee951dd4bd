"""Running ipcount and the log reader in this process, with any sizes of chunk and split."""

from contextlib import closing
from dataclasses import dataclass

import polars as pl

from wikiflow.core.budget import Budget
from wikiflow.core.counters import Tally
from wikiflow.core.options import build_options
from wikiflow.formats.inputs import Inputs
from wikiflow.formats.reader import ReadOptions
from wikiflow.jobs import ipcount
from wikiflow.runners.local import LocalRunner
from wikiflow.storage.files import find_files

STAMP = "10/Oct/2025:13:55:36 +0000"


def line(client, stamp=STAMP, rest='"GET / HTTP/1.1" 200 5 "-" "curl"'):
    return f"{client} - - [{stamp}] {rest}\n"


def write_log(folder, text, name="access.log"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def inputs_of(path, **options):
    return Inputs([find_files(str(path))], build_options(ReadOptions, options))


def small_runner(chunk_bytes=1 << 16, workers=0):
    sizes = {"chunk_bytes": chunk_bytes, "run_bytes": 8 * chunk_bytes, "batch_bytes": chunk_bytes}
    return closing(LocalRunner(Budget(workers, 1 << 28, spare_bytes=1 << 20, **sizes)))


@dataclass
class Counted:
    rows: list
    counters: dict

    @property
    def counts(self):
        return dict(self.rows)


def count_ips(path, chunk_bytes=1 << 16, workers=0, **options):
    with Tally().active() as tally, small_runner(chunk_bytes, workers) as runner:
        last = ipcount.build(runner, inputs_of(path, **options), build_options(ipcount.Options, options))
        rows = runner.collect(last).rows()
    parts = ("counted", "excluded", "outside the time window", "bad records")
    accounted = (n for name, n in tally.counters.items() if name in parts or name.startswith("skipped: "))
    assert sum(accounted) == tally.counters["records read"]
    return Counted(rows, dict(tally.counters))


def read_log(path, *columns, chunk_bytes=1 << 16, split_bytes=None, **options):
    """Through the recognisers, as intertime and join read it."""
    with Tally().active() as tally:
        inputs = inputs_of(path, **options)
        assert inputs.readers[0].kind == "log"
        splits = inputs.source(*columns).splits(split_bytes)
        batches = [chunk.parse() for split in splits for chunk in split.chunks(chunk_bytes)]
        tally.check_bad()
    return pl.concat(batches)
