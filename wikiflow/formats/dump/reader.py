"""Recognising a dump, and reading it as batches of revisions."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Self

from wikiflow.core.errors import InputError, UsageError
from wikiflow.core.source import Chunk, Source
from wikiflow.formats.compression import Content
from wikiflow.formats.dump.columns import REVISION_SCHEMA, SCHEMA, parse_fragments
from wikiflow.formats.dump.fragments import Fragment
from wikiflow.formats.dump.site import read_site
from wikiflow.formats.dump.source import Chunking, DumpSource
from wikiflow.formats.reader import Reader, ReadOptions, Select

_SCALE_WITHOUT_TEXT = 5  # such a batch is a small share of its XML, and each batch has a fixed cost
_BYTES_PER_FRAGMENT = 1 << 12  # about what its own columns take, however small it is
_PROLOG = rb"(?:\xef\xbb\xbf|\s|<\?.*?\?>|<!--.*?-->)*+"
_DUMP = re.compile(_PROLOG + rb"<(?:!DOCTYPE\s+|[\w.-]+:)?mediawiki\b", re.DOTALL)
_OTHER_XML = re.compile(
    _PROLOG + rb"<(?:!DOCTYPE\s+\w+|html\b)|(?:\xef\xbb\xbf)?\s*<\?xml\b", re.DOTALL | re.I
)
_ENCODING = re.compile(rb"""[^<]*<\?xml[^>]*encoding\s*=\s*["'](?!utf-?8|(?:us-)?ascii)([\w.-]+)""", re.I)
_SITEINFO = re.compile(rb"<siteinfo\b.*?(?:</siteinfo\s*>|\Z)", re.DOTALL)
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
        siteinfo = _SITEINFO.search(head)
        return DumpReader(content, siteinfo[0] if siteinfo else b"")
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
    may_lack_history = True

    def __init__(self, content: Content, siteinfo: bytes) -> None:
        self.content, self.name, self.schema = content, content.name, SCHEMA
        self._siteinfo = siteinfo

    @property
    def namespaces(self) -> Mapping[str, int]:
        """As its first document names them. A damaged <siteinfo> is reported when the dump is read."""
        try:
            return read_site(self._siteinfo).namespaces
        except ValueError:
            return {}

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
        scale = 1 if {"text", "comment"} & set(columns.values()) else _SCALE_WITHOUT_TEXT
        return DumpSource(
            [reader.content for reader in readers], Chunking(partial(_revision_chunks, columns), scale=scale)
        )


def _revision_chunks(columns: Mapping[str, str], fragments: Iterator[Fragment], size: int) -> Iterator[Chunk]:
    """Small files share a chunk."""

    def chunk(parts: list[Fragment]) -> Chunk:
        return Chunk(partial(parse_fragments, parts, columns), sum(part.stored_bytes for part in parts))

    held: list[Fragment] = []
    room = size // 2
    for fragment in fragments:
        held.append(fragment)
        room -= len(fragment.data) + _BYTES_PER_FRAGMENT
        if room <= 0:
            yield chunk(held)
            held, room = [], size // 2
    if held:
        yield chunk(held)
