"""What the targets share."""

import io
import zlib
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from wikiflow.core.counters import BadLimit, Tally
from wikiflow.core.errors import WikiflowError
from wikiflow.storage.files import File

DATASETS = Path(__file__).parents[2] / "datasets"


class Held(File):
    """A file in memory."""

    def __init__(self, data, name="fuzzed"):
        self.name, self.size, self.modified_ns, self.identity, self._data = name, len(data), 0, name, data

    def open(self):
        return io.BufferedReader(io.BytesIO(self._data))


@contextmanager
def reading():
    """Bad records are passed over, so that the rest is read too; a clear refusal is no fault."""
    with Tally(BadLimit(1 << 30)).active(), suppress(WikiflowError):
        yield


def batches(source, split_bytes, chunk_bytes):
    return [chunk.parse() for split in source.splits(split_bytes) for chunk in split.chunks(chunk_bytes)]


def settings(data, number):
    """The first bytes, which choose how the rest is read, and that rest."""
    return *data[:number].ljust(number, b"\0"), data[number:]


def one_in(number, data):
    """Picks inputs for a check that is too slow for all, and the same ones on a replay."""
    return zlib.crc32(data) % number == 0


def exact(data):
    """A copy with no hidden NUL after it, so that ASan sees a read of one byte too many."""
    return np.frombuffer(data, np.uint8).copy()


def touch(frame):
    """Reads every cell. Text that is not UTF-8 raises."""
    for name in frame.columns:
        frame[name].to_physical().to_list()
