"""Cutting a dump into fragments that can each be scanned alone."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from wikiflow.core.errors import InputError
from wikiflow.formats.blocks import Block, cut_blocks, read_blocks
from wikiflow.formats.compression import Content
from wikiflow.formats.compression.decoded import Pieces, PieceStream
from wikiflow.formats.dump._landmarks import landmarks

MAX_REVISION_BYTES = 64 << 20
WHOLE_PAGE_BYTES = 1 << 18  # a page up to this size is never cut, so its children may come in any order

_TAG_NAME = re.compile(rb"<([^\s/>]+)")
_PAGE_START = re.compile(rb"<(?:[\w.-]{1,32}:)?page[\s/>]")
_LONGEST_PAGE_START = 40


@dataclass(frozen=True)
class Opened:
    """The elements that are open at a cut: each one's start tag, and what precedes its pages or revisions."""

    document: bytes = b""
    page: bytes = b""

    def closing(self) -> bytes:
        names = (_TAG_NAME.match(header) for header in (self.page, self.document))
        return b"".join(b"</%s>" % name[1] for name in names if name)


@dataclass(frozen=True)
class Fragment:
    """Whole revisions, and what makes whole documents of them."""

    name: str
    data: bytes | bytearray
    offset: int = 0
    stored_bytes: int = 0
    before: Opened = Opened()
    after: Opened = Opened()
    last: bool = True


class _Cutter:
    def __init__(self, opened: Opened, by_page: bool) -> None:
        self.opened, self._by_page = opened, by_page

    def cut(self, data: bytearray) -> int:
        document, first_page, page, first_revision, revision = landmarks(data)
        if document >= 0 and page < 0:
            self.opened = Opened()
            return document
        header = bytes(data[document:first_page]) if document >= 0 else self.opened.document
        if page < 0:
            return max(revision, 0)
        long_page = revision - page > WHOLE_PAGE_BYTES and revision > first_revision
        if long_page and not (self._by_page and self.opened.page):
            self.opened = Opened(header, bytes(data[page:first_revision]))
            return revision
        self.opened = Opened(header)
        return page

    def fragments(self, name: str, blocks: Iterable[Block]) -> Iterator[Fragment]:
        before = self.opened
        for block in blocks:
            after = Opened() if block.last else self.opened
            yield Fragment(name, block.data, block.offset, block.stored_bytes, before, after, block.last)
            before = after


def fragments(content: Content, size: int, by_page: bool) -> Iterator[Fragment]:
    """The whole of a dump. With `by_page`, a fragment that ends one long page does not start another."""
    cutter = _Cutter(Opened(), by_page)
    blocks = read_blocks(content, size, cutter.cut, max_record_bytes=MAX_REVISION_BYTES)
    return cutter.fragments(content.name, blocks)


def document_header(head: bytes) -> bytes | None:
    """What precedes the pages of a dump that starts so, if it can be read in parts."""
    document, first_page, *_ = landmarks(head)
    first = _PAGE_START.search(head)
    plain = b"<![CDATA[" not in head and b"<!--" not in head
    return (
        head[document:first_page] if plain and first and 0 <= document < first_page == first.start() else None
    )


def part_fragments(
    content: Content, header: bytes, start: int, end: int, size: int, by_page: bool
) -> Iterator[Fragment]:
    """The pages that start in a range of the stored bytes, taken to be of the document with this header."""
    pages = _Pages(content.pieces_from(start, end), from_top=not start)
    with io.BufferedReader(PieceStream(pages.pieces(min(end, content.size) - start))) as stream:
        if not stream.peek(1):
            yield Fragment(content.name, b"")
            return
        name = (
            f"{content.name} (the blocks from byte {start:,})"
            if content.compression and start
            else content.name
        )
        offset = pages.skipped + (0 if content.compression else start)
        cutter = _Cutter(Opened(header if start else b""), by_page)
        blocks = cut_blocks(stream, name, size, cutter.cut, offset, None, MAX_REVISION_BYTES, size)
        for fragment in cutter.fragments(name, blocks):
            if fragment.last and pages.more_follow:
                cutter.cut(bytearray(fragment.data) + b"<page>")
                _check_same_document(name, cutter.opened.document, header)
                fragment = replace(fragment, after=cutter.opened)
            yield fragment


def _check_same_document(name: str, found: bytes, assumed: bytes) -> None:
    if found.strip() != assumed.strip():
        raise InputError(
            f"{name} joins documents with different <siteinfo>, so it cannot be read in parts. "
            "Give each as a file of its own, or compress the file with gzip so that one task reads it."
        )


class _Pages:
    """The bytes from the first page that starts in a range, to the first page that starts after it."""

    def __init__(self, pieces: Iterator[tuple[bytes, bool]], from_top: bool) -> None:
        self._pieces, self._begun = pieces, from_top
        self.skipped = 0
        self.more_follow = False

    def pieces(self, stored_size: int) -> Pieces:
        data, own = b"", 0  # the bytes at hand, and how many of them are in the range
        for piece, in_range in self._pieces:
            data, own = data + piece, own + len(piece) * in_range
            if not self._begun and (first := _PAGE_START.search(data)):
                self._begun, self.skipped = True, self.skipped + first.start()
                data, own = data[first.start() :], own - first.start()
            if not in_range and (following := _PAGE_START.search(data, max(own, 0))):
                self.more_follow = True
                yield data[: following.start()], stored_size
                return
            done = max(len(data) - _LONGEST_PAGE_START, 0)
            if self._begun:
                yield data[:done], 0
            else:
                self.skipped += done
            data, own = data[done:], own - done
            if not self._begun and own <= 0 and not in_range:
                return
        yield data if self._begun else b"", stored_size
