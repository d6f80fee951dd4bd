"""Reading and writing tables in this process, with any size of chunk and split."""

import io
import pickle

import polars as pl

from wikiflow.core.counters import BadLimit, Tally
from wikiflow.formats.inputs import Inputs
from wikiflow.formats.outputs import open_writer
from wikiflow.formats.reader import ReadOptions
from wikiflow.storage.files import find_files

AWKWARD_NAMES = [
    "NA", "null", "None", "NaN", "N/A", "TRUE", "007", "1e5", "=1+1", '"Weird Al"', '"', "O'Brien", "#1",
    "a\\tb", "a\tb", "a\nb", " padded ", "NULL", "-5", "Ñandú 李",
]  # fmt: skip


def read_table(path, *columns, times=(), chunk=1 << 20, split=None, max_bad=0, **options):
    """The rows as a frame, and the counters."""
    with Tally(BadLimit(max_bad)).active() as tally:
        source = Inputs([find_files(str(path))], ReadOptions(**options)).source(*columns, times=times)
        splits = pickle.loads(pickle.dumps(source.splits(split)))
        batches = [piece.parse() for part in splits for piece in part.chunks(chunk)]
    return pl.concat(batches), dict(tally.counters)


def written(name, *batches, **options):
    stream = io.BytesIO()
    with open_writer(stream, name, **options) as sink:
        for batch in batches:
            sink.write(sink.encode(batch))
    return stream.getvalue()
