"""Text files as rows of (doc, text), one for each file."""

import codecs
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import polars as pl

from wikiflow.core.counters import RECORDS_READ, check_cancelled, count, report_bad
from wikiflow.core.errors import InputError
from wikiflow.core.source import Chunk, Source, gathered
from wikiflow.formats.compression import Content
from wikiflow.formats.reader import refuse_tar

MAX_FILE_BYTES = 64 << 20
_SPLIT_BYTES = 4 << 20


class _Named(NamedTuple):
    doc: str
    content: Content

    @property
    def size(self) -> int:
        return self.content.size


def text_files(contents: Sequence[Content], encoding: str | None) -> Source:
    """Each is named by its path below the folder that holds them all."""
    paths = [
        os.path.abspath(os.path.join(c.file.name, c.member) if c.member else c.file.name) for c in contents
    ]
    folder = os.path.commonpath([os.path.dirname(path) for path in paths])
    names = (os.fsencode(os.path.relpath(path, folder)).decode(errors="backslashreplace") for path in paths)
    return _TextFiles(list(map(_Named, names, contents, strict=True)), encoding)


@dataclass(frozen=True, eq=False)
class _TextFiles(Source):
    files: Sequence[_Named]
    encoding: str | None

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    def splits(self, split_bytes: int | None) -> Sequence[_TextFiles]:
        return [
            _TextFiles(files, self.encoding) for files in gathered(self.files, split_bytes or _SPLIT_BYTES)
        ]

    def chunks(self, chunk_bytes: int) -> Iterator[Chunk]:
        held, size, stored = [], 0, 0
        for name, content in self.files:
            check_cancelled()
            held.append((name, content.name, data := _read(content)))
            size, stored = size + len(data), stored + content.size
            if size >= chunk_bytes:
                yield Chunk(partial(_decode, held, self.encoding), stored)
                held, size, stored = [], 0, 0
        yield Chunk(partial(_decode, held, self.encoding), stored)


def _read(content: Content) -> bytes:
    pieces, size = [], 0
    with content.open() as stream:
        while piece := stream.read(1 << 16):
            pieces.append(piece)
            if (size := size + len(piece)) > MAX_FILE_BYTES:
                raise InputError(
                    f"{content.name}: a document is longer than the limit of {MAX_FILE_BYTES >> 20} MB. "
                    "If it is a table, name its columns with --doc and --text."
                )
    return b"".join(pieces)


def _decode(files: list[tuple[str, str, bytes]], encoding: str | None) -> pl.DataFrame:
    count(RECORDS_READ, len(files))
    names, texts, bad = [], [], []
    for name, place, data in files:
        refuse_tar(place, data)
        try:
            texts.append(codecs.decode(data, encoding or "utf-8").removeprefix("\ufeff"))
            names.append(name)
        except UnicodeDecodeError as error:
            advice = "If it is text, name its encoding with --encoding"
            bad.append(f"{place}, byte {error.start:,}: this is not {encoding or 'UTF-8'} text. {advice}")
    report_bad(len(bad), bad)
    return pl.DataFrame({"doc": names, "text": texts}, {"doc": pl.String, "text": pl.String})
