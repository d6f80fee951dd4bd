"""A job's inputs as pairs: lines, rows, revisions, pages, typed bytes, or whole files for a reader."""

import codecs
import io
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, get_args

from wikiflow.core.counters import Tally
from wikiflow.core.errors import InputError, UsageError
from wikiflow.core.options import nearest
from wikiflow.core.records.batches import FilePiece, FramePairs, Pair, Pairs
from wikiflow.core.records.step import InputFormat
from wikiflow.core.records.tasks import ANY_NUMBER
from wikiflow.core.source import Chunk, Concatenation, Converted, Source, Split
from wikiflow.formats.blocks import read_blocks
from wikiflow.formats.compression import Content
from wikiflow.formats.dump.pages import page_source
from wikiflow.formats.reader import HEAD_BYTES, Reader, ReadOptions, Select, is_parquet
from wikiflow.formats.records.lines import LineParser
from wikiflow.formats.records.typed_files import holds_pairs
from wikiflow.formats.records.undivided import UndividedFile
from wikiflow.formats.tables.lines import Lines, LineSource, Part, Text

Recognise = Callable[[Content, ReadOptions], Reader]

_DUMBO_NAMES = {"text": "lines", "sequencefile": "auto"}


def pair_source(
    contents: Sequence[Content], format: str, options: ReadOptions, recognise: Recognise
) -> Source:
    format = _DUMBO_NAMES.get(format.lower(), format.lower())
    if format not in get_args(InputFormat):
        raise UsageError(f"There is no input format {format!r}. {nearest(format, get_args(InputFormat))}")
    return Concatenation([_source(content, format, options, recognise) for content in contents])


def _source(content: Content, format: str, options: ReadOptions, recognise: Recognise) -> Source:
    if format == "files":
        return _WholeFile(content)
    head = content.head(HEAD_BYTES)
    if format != "lines" and holds_pairs(content, head):
        reader = recognise(content, options)
        return reader.source([reader], {})
    if format in ("lines", "code") or (format == "auto" and not is_parquet(head)):
        return _lines(content, head, options, as_code=format == "code")
    reader = recognise(content, options)
    if format == "pages":
        return Converted(page_source([reader]), partial(_Pages, path=content.name))
    if format == "revisions" and reader.kind != "revisions":
        raise InputError(f"{content.name} is not a MediaWiki dump, so it cannot be read as revisions.")
    text = ["text"] if format == "revisions" and "text" in reader.schema else []
    rows = reader.source([reader], {name: Select(name) for name in [*reader.usual_columns, *text]})
    return _Rows(rows, content.name, "rev_id" if format == "revisions" else None)


class _Lines(LineSource):
    needs_polars = False


def _lines(content: Content, head: bytes, options: ReadOptions, as_code: bool) -> Source:
    lines, head = Lines.of(content, head, options.encoding)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{content.name} is UTF-16, not UTF-8. Read it with --encoding utf-16.")
    start = len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8)
    return _Lines([Part(lines, LineParser(content.name, as_code), start)])  # type: ignore[arg-type]


class _WholeFile(UndividedFile):
    def chunks(self, chunk_bytes: int) -> Iterator[Chunk]:
        for block in read_blocks(self.content, chunk_bytes, cut=len):
            yield Chunk(
                partial(FilePiece, block.data, self.content.name, self.size, block.last), block.stored_bytes
            )


@dataclass
class _Pages(Pairs):
    pages: Iterator[Any]
    path: str = ""

    def slices(self) -> Iterator[list[Pair]]:
        return ([(page.id, page)] for page in self.pages)


@dataclass(frozen=True, eq=False)
class _Rows(Source):
    """A reader's source, or one of its splits, with each batch as pairs."""

    rows: Any
    path: str
    key_column: str | None

    @property
    def size(self) -> int:
        return int(self.rows.size)

    def splits(self, split_bytes: int | None) -> Sequence[Split]:
        return [replace(self, rows=split) for split in self.rows.splits(split_bytes)]

    def chunks(self, chunk_bytes: int) -> Iterator[Chunk]:
        for chunk in self.rows.chunks(chunk_bytes):
            yield Chunk(partial(_row_pairs, chunk.parse, self.path, self.key_column), chunk.stored_bytes)


class _RowPairs(FramePairs):
    def as_lines(self) -> bytes:
        from wikiflow.formats.outputs import open_writer  # tasks that read lines needn't load the writers

        with open_writer(text := io.BytesIO(), "", header=False) as sink:
            sink.write(sink.encode(self.frame))
        return text.getvalue()


def _row_pairs(parse: Callable[[], Any], path: str, key_column: str | None) -> FramePairs:
    of_text = isinstance(parse, partial) and parse.args and isinstance(parse.args[0], Text)
    return _RowPairs(parse(), path, key_column, partial(_line_of_row, parse) if of_text else None)


def _line_of_row(parse: Any, index: int) -> str:
    """Rows may span lines or be dropped, so this looks for the shortest text that holds the row."""
    parser, text = parse.func, parse.args[0]

    def rows_before(position: int) -> int:
        return int(parser(replace(text, data=text.data[: parser.cut(text.data[:position])])).height)

    with Tally(ANY_NUMBER).active():
        return str(text.where(bisect_left(range(len(text.data)), index + 1, key=rows_before) - 1))
