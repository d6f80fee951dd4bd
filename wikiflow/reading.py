"""Loading a result into memory, with its columns' types."""

import os
from typing import Any

import polars as pl

from wikiflow.core.counters import Tally
from wikiflow.core.errors import UsageError
from wikiflow.core.machine import usable_cores
from wikiflow.core.options import build_options, declared_options, nearest
from wikiflow.formats.compression.threads import decompressing_with
from wikiflow.formats.inputs import Inputs
from wikiflow.formats.reader import ReadOptions
from wikiflow.formats.tables.partitions import without_partitions
from wikiflow.formats.tables.recognise import recorded_types
from wikiflow.formats.tables.result_types import with_types
from wikiflow.formats.tables.text_table import TextTable

_CHUNK_BYTES = 4 << 20
_AHEAD_BYTES = 32 << 20  # for each core


def read(path: str | os.PathLike[str], **options: Any) -> pl.DataFrame:
    """An output, or any other input of wikiflow, as a Polars frame. `path` may be a folder, glob or URL.

    Text formats get their types from the run record beside them. With none, the columns that built-in jobs
    write get their usual types where every value fits, and the rest stay text. `options` are those for
    reading inputs, such as `dialect="csv"`.
    """
    known = [option.name for option in declared_options(ReadOptions)]
    for name in options.keys() - known:
        raise UsageError(f"Unknown option {name!r}. {nearest(name, known)}")
    inputs = Inputs.find([os.path.expanduser(path)], build_options(ReadOptions, options))
    with Tally().active() as tally, decompressing_with(usable_cores(), usable_cores() * _AHEAD_BYTES):
        chunks = (chunk for split in inputs.source().splits(None) for chunk in split.chunks(_CHUNK_BYTES))
        frame: pl.DataFrame = pl.concat(chunk.parse() for chunk in chunks)
        tally.check_bad()
    if not any(isinstance(without_partitions(reader), TextTable) for reader in inputs.readers):
        return frame
    return with_types(frame, [recorded_types(content) for content in inputs.contents], inputs.options)
