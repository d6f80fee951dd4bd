"""Recognising a dump, and reading it as batches of revisions."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import polars as pl

from wikiflow.core.errors import InputError, UsageError
from wikiflow.core.source import Chunk, Source
from wikiflow.formats.compression import Content
from wikiflow.formats.dump.columns import REVISION_SCHEMA, SCHEMA, parse_fragment
from wikiflow.formats.dump.fragments import Fragment, document_header, fragments, part_fragments
from wikiflow.formats.reader import Reader, ReadOptions, Select

_HEADER_BYTES = 1 << 16
_PROLOG = rb"(?:\xef\xbb\xbf|\s|<\?.*?\?>|<!--.*?-->)*+"
_DUMP = re.compile(_PROLOG + rb"<(?:!DOCTYPE\s+|[\w.-]+:)?mediawiki\b", re.DOTALL)
_OTHER_XML = re.compile(
    _PROLOG + rb"<(?:!DOCTYPE\s+\w+|html\b)|(?:\xef\xbb\xbf)?\s*<\?xml\b", re.DOTALL | re.I
)
_ENCODING = re.compile(rb"""[^<]*<\?xml[^>]*encoding\s*=\s*["'](?!utf-?8|(?:us-)?ascii)([\w.-]+)""", re.I)
_FIRST_RECORD = re.compile(rb"<(logitem|revision)[\s>]")
_INDEX = re.compile(rb"(?:\d{3,}:\d+:(?![\da-fA-F:]*:[\da-fA-F]*\s)[^\t\n\[\]{}|<>#]+\n){2}")


def recognise_dump(content: Content, head: bytes, options: ReadOptions) -> Reader | None:
    if _DUMP.match(head):
        if (first := _FIRST_RECORD.search(head)) and first[1] == b"logitem":
            raise InputError(
                f"{content.name} is a logging dump: it lists deletions, blocks and the like, not revisions. "
                "For edits, get the wiki's stub-meta-history dump."
            )
        if declared := _ENCODING.match(head):
            raise InputError(f"{content.name} is in {declared[1].decode()}, but dumps are UTF-8. Convert it.")
        return DumpReader(content)
    if head.startswith((b"\xff\xfe<\0", b"\xfe\xff\0<")):
        raise InputError(f"{content.name} is XML in UTF-16, but dumps are UTF-8. Save it as UTF-8.")
    if _OTHER_XML.match(head):
        raise InputError(f"{content.name} is HTML or XML, but not a MediaWiki dump. Did a download fail?")
    if _INDEX.match(head):
        raise InputError(
            f"{content.name} is the index of a multistream dump, and holds no revisions. "
            "Leave it out: the dump is read without it."
        )
    return None


class DumpReader(Reader):
    kind = "revisions"

    def __init__(self, content: Content) -> None:
        self.content, self.name, self.schema = content, content.name, SCHEMA

    @property
    def usual_columns(self) -> list[str]:
        return list(REVISION_SCHEMA)

    @classmethod
    def source(cls, readers: Sequence[Self], select: Mapping[str, Select]) -> Source:
        for chosen in select.values():
            if chosen.as_time and chosen.column != "timestamp":
                raise UsageError(
                    f"{readers[0].name}: a dump's only time is 'timestamp', not {chosen.column!r}."
                )
        columns = {name: chosen.column for name, chosen in select.items()}
        return _Revisions([reader.content for reader in readers], columns)


@dataclass(frozen=True)
class DumpPart:
    """A whole dump, or the pages that start in a range of its stored bytes."""

    content: Content
    header: bytes | None = None
    start: int = 0
    end: int = 0

    @property
    def size(self) -> int:
        return self.content.size if self.header is None else self.end - self.start

    def fragments(self, size: int) -> Iterator[Fragment]:
        if self.header is None:
            return fragments(self.content, size)
        return part_fragments(self.content, self.header, self.start, self.end, size)


def dump_parts(content: Content, part_bytes: int | None) -> list[DumpPart]:
    size = content.size
    if part_bytes and size > part_bytes and content.divisible:
        header = document_header(content.head(_HEADER_BYTES))
        if header is not None:
            starts = range(0, size, part_bytes)
            return [DumpPart(content, header, start, min(start + part_bytes, size)) for start in starts]
    return [DumpPart(content)]


@dataclass(frozen=True)
class _RevisionSplit:
    part: DumpPart
    columns: Mapping[str, str]

    @property
    def size(self) -> int:
        return self.part.size

    def chunks(self, chunk_bytes: int) -> Iterator[Chunk]:
        for fragment in self.part.fragments(chunk_bytes):
            yield Chunk(partial(_parse, fragment, self.columns), fragment.stored_bytes)


def _parse(fragment: Fragment, columns: Mapping[str, str]) -> pl.DataFrame:
    frame = parse_fragment(fragment, list(dict.fromkeys(columns.values())))
    return pl.DataFrame({name: frame[column] for name, column in columns.items()})


@dataclass(frozen=True, eq=False)
class _Revisions(Source):
    contents: Sequence[Content]
    columns: Mapping[str, str]

    @property
    def size(self) -> int:
        return sum(content.size for content in self.contents)

    def splits(self, split_bytes: int | None) -> Sequence[_RevisionSplit]:
        parts = (part for content in self.contents for part in dump_parts(content, split_bytes))
        return [_RevisionSplit(part, self.columns) for part in parts]
