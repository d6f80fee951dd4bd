"""Printing any output as TSV."""

import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from itertools import groupby
from pathlib import PurePath
from typing import Any, BinaryIO

from wikiflow.core.counters import Tally
from wikiflow.core.options import build_options
from wikiflow.core.records.frames import to_lines
from wikiflow.formats.compression import Content
from wikiflow.formats.inputs import Inputs, recognise, source_of
from wikiflow.formats.outputs import open_writer
from wikiflow.formats.reader import HEAD_BYTES, ReadOptions, Select, is_parquet
from wikiflow.formats.records.sources import pair_source
from wikiflow.formats.records.typed_files import holds_pairs
from wikiflow.formats.tables.partitions import partitions_above
from wikiflow.formats.tables.recognise import recorded_schema
from wikiflow.launch import checks
from wikiflow.launch.settings import RunOptions
from wikiflow.runners.local import LocalRunner
from wikiflow.storage.publish import open_output
from wikiflow.storage.run_records import read_record

_TABLES = {".csv", ".jsonl", ".ndjson"}
_NUMBER_CELL = re.compile(rb"(?:^|\t)-?\d")


def print_as_tsv(patterns: Sequence[str], values: Mapping[str, Any]) -> None:
    """Text is copied as it is. Tables that follow one another, such as a folder's parts, share one header."""
    settings, options = build_options(RunOptions, values), build_options(ReadOptions, values)
    inputs = Inputs.find(patterns, options)
    with closing(open_output(None)) as output, Tally(settings.max_bad).active() as tally:
        checks.check_not_an_input(output, inputs)
        for kind, like in groupby(inputs.contents, _kind):
            if kind == "table":
                _print_tables(list(like), output.open(), options, settings)
            elif kind == "pairs":
                _print_pairs(list(like), output.open(), options, settings)
            else:
                _copy(list(like), output.open(), not settings.no_header)
        tally.check_bad()
        output.publish(b"")


def _kind(content: Content) -> str:
    head = content.head(HEAD_BYTES)
    if holds_pairs(content, head):
        return "pairs"
    named = _TABLES.intersection(PurePath(content.name.lower()).suffixes[-2:])
    is_part = partitions_above(content.file.name) and _header(content) and not recorded_schema(content)
    return "table" if is_parquet(head) or (named and head) or is_part else "text"


def _print_tables(
    contents: Sequence[Content], stream: BinaryIO, options: ReadOptions, settings: RunOptions
) -> None:
    readers = [recognise(content, options) for content in contents]
    rows = source_of(readers, lambda reader: {name: Select(name) for name in reader.usual_columns})
    with (
        closing(LocalRunner(settings.budget())) as runner,
        open_writer(stream, "", not settings.no_header) as sink,
    ):
        runner.run(rows, sink)


def _print_pairs(
    contents: Sequence[Content], stream: BinaryIO, options: ReadOptions, settings: RunOptions
) -> None:
    for split in pair_source(contents, "auto", options, recognise).splits(None):
        for chunk in split.chunks(settings.budget().chunk_bytes):
            stream.writelines(map(to_lines, chunk.parse().slices()))


def _copy(contents: Sequence[Content], stream: BinaryIO, with_headers: bool) -> None:
    last_header, last_piece = b"", b"\n"
    for content in contents:
        header = _header(content)
        if not last_piece.endswith(b"\n"):
            stream.write(last_piece := b"\n")
        with content.open() as text:
            text.read(len(header) if header == last_header or not with_headers else 0)
            while piece := text.read(1 << 20):
                stream.write(last_piece := piece)
        last_header = header


def _header(content: Content) -> bytes:
    """The first line of a TSV, if it surely is one: a record job's output has none."""
    lines = content.head(HEAD_BYTES).split(b"\n", 2)
    names = lines[0].decode(errors="replace").removesuffix("\r").split("\t")
    if recorded := recorded_schema(content):
        is_header = names == list(recorded)
    else:
        only_names = len(names) > 1 and all(map(str.isidentifier, names))
        is_header = only_names and len(lines) > 1 and bool(_NUMBER_CELL.search(lines[1]))
        is_header &= ".tsv" in PurePath(content.name.lower()).suffixes and not read_record(content.file.name)
    return lines[0] + b"\n" if is_header else b""
