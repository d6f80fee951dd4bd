"""Choosing and driving the writer of an output."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from typing import BinaryIO, Literal, cast

from wikiflow.core.errors import UsageError
from wikiflow.core.records.frames import to_typed_pairs
from wikiflow.core.sink import Sink, SinkOf
from wikiflow.formats.sequencefile.writer import sequence_writer
from wikiflow.formats.writers.compress import CODECS, compressing
from wikiflow.formats.writers.text import Delimited, TextSink, json_lines

# A writer gets the stream and whether a header is wanted, and finishes its format on a clean exit.
Writer = Callable[[BinaryIO, bool], AbstractContextManager[Sink]]


def _delimited(separator: str, guard_formulas: bool = False) -> Writer:
    def writer(stream: BinaryIO, header: bool) -> AbstractContextManager[Sink]:
        table = Delimited(separator, guard_formulas)
        return nullcontext(TextSink(stream.write, table.lines, table.header if header else None))

    return writer


def _json_lines(stream: BinaryIO, header: bool) -> AbstractContextManager[Sink]:
    return nullcontext(TextSink(stream.write, json_lines, None))


def _parquet(stream: BinaryIO, header: bool) -> AbstractContextManager[Sink]:
    from wikiflow.formats.writers.parquet import parquet_writer

    return parquet_writer(stream)


def _typed_bytes(stream: BinaryIO, header: bool) -> AbstractContextManager[Sink]:
    return nullcontext(SinkOf(lambda batch: to_typed_pairs(batch).data, stream.write))


def _sequence_file(compression: Literal["none", "record", "block"]) -> Writer:
    return lambda stream, header: sequence_writer(stream, compression)


DEFAULT_FORMAT = ".tsv"
WRITERS: dict[str, Writer] = {
    ".tsv": _delimited("\t"),
    ".csv": _delimited(",", guard_formulas=True),
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".parquet": _parquet,
    ".tb": _typed_bytes,
    ".seq": _sequence_file("none"),
    ".record.seq": _sequence_file("record"),
    ".block.seq": _sequence_file("block"),
}
COMPRESS_THEMSELVES = {".parquet", ".seq"}
# TSV under one of these names would mislead whoever opens it.
_UNWRITABLE = {".7z", ".xz", ".zip", ".lz4", ".xls", ".xlsx", ".ods", ".json", ".feather", ".arrow", ".rds"}


def output_format(name: str) -> tuple[str, str | None]:
    """The extensions of an output's format and compression. Raises UsageError if they can't be written."""
    stem, extension = os.path.splitext(name.lower())
    compression = extension if extension in CODECS else None
    if compression:
        extension = os.path.splitext(stem)[1]
    if extension in _UNWRITABLE or (compression and extension in COMPRESS_THEMSELVES):
        raise UsageError(
            f"{name}: can't write {extension}{compression or ''} files. "
            f"Use .tsv, .csv or .jsonl, each also with {', '.join(CODECS)}; or .parquet."
        )
    if (double := os.path.splitext(stem)[1] + extension) in WRITERS and not compression:
        return double, None
    return extension if extension in WRITERS else DEFAULT_FORMAT, compression


@contextmanager
def open_writer(
    stream: BinaryIO, name: str, header: bool = True, workers: int | None = None, writer: Writer | None = None
) -> Iterator[Sink]:
    """A sink that writes to `stream` in the format of `name`'s extension, and finishes it on a clean exit.

    `workers` bounds the threads that compress. `writer` stands in for the format's own.
    """
    extension, compression = output_format(name)
    with ExitStack() as stack:
        if compression:
            write = stack.enter_context(compressing(stream, compression, workers))
            stream = cast(BinaryIO, SimpleNamespace(write=write))
        yield stack.enter_context((writer or WRITERS[extension])(stream, header))
