"""A dump as mwxml's `Page` objects, each of which iterates over its revisions."""

from collections.abc import Iterator, Sequence
from compression import zstd
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from typing import Any
from xml.etree import ElementTree

import polars as pl

from wikiflow.core.errors import InputError
from wikiflow.core.extras import require
from wikiflow.core.source import Chunk, Source
from wikiflow.formats.dump.columns import parse_fragments
from wikiflow.formats.dump.fragments import Fragment
from wikiflow.formats.dump.reader import DumpReader
from wikiflow.formats.dump.source import Chunking, DumpSource
from wikiflow.formats.reader import Reader

Row = dict[str, Any]

_COLUMNS = (
    *("page_ordinal", "page_id", "title", "namespace", "redirect", "restrictions"),
    *("rev_id", "parent_id", "timestamp", "written_user_id", "user_text", "minor", "comment", "sha1"),
    *("model", "format", "bytes", "slot_sha1", "text", "extra_slots"),
    *("user_hidden", "comment_hidden", "text_hidden"),
)


def page_source(readers: Sequence[Reader]) -> Source:
    """Each chunk parses to an iterator of whole pages. As in mwxml, a page's revisions can be read once."""
    require("mwxml", "pages")
    for reader in readers:
        if not isinstance(reader, DumpReader):
            raise InputError(f"{reader.name} is not a MediaWiki XML dump, so it cannot be read as pages.")
    dumps = [reader.content for reader in readers if isinstance(reader, DumpReader)]
    return DumpSource(dumps, Chunking(_page_chunks, by_page=True))


def _page_chunks(fragments: Iterator[Fragment], size: int) -> Iterator[Chunk]:
    """One page's history can be gigabytes of nearly equal texts, so it waits, and travels, compressed."""
    packed: list[Fragment] = []
    for fragment in fragments:
        if fragment.after.page:
            packed.append(replace(fragment, data=zstd.compress(fragment.data)))
        else:
            stored_bytes = sum(part.stored_bytes for part in [*packed, fragment])
            yield Chunk(partial(_pages, packed, fragment), stored_bytes)
            packed = []


def _pages(packed: list[Fragment], last: Fragment) -> Iterator[Any]:
    import mwxml

    unpacked = (replace(fragment, data=zstd.decompress(fragment.data)) for fragment in packed)
    for _, rows in groupby(_rows(chain(unpacked, [last])), lambda row: (row["page_ordinal"], row["page_id"])):
        first = next(rows)
        yield mwxml.Page(
            first["page_id"],
            first["title"],
            first["namespace"],
            redirect=first["redirect"] or None,
            restrictions=[first["restrictions"]] if first["restrictions"] else [],
            revisions=map(partial(_revision, mwxml), chain([first], rows)),  # noqa: B031
        )


def _rows(fragments: Iterator[Fragment]) -> Iterator[Row]:
    """Each fragment but the first starts within the page that the one before it ended in."""
    ordinal = 0
    for fragment in fragments:
        frame = parse_fragments([fragment], {name: name for name in _COLUMNS})
        frame = frame.with_columns(pl.col("page_ordinal") + ordinal, pl.col("timestamp").dt.epoch("s"))
        ordinal = frame["page_ordinal"][-1] if frame.height else ordinal
        yield from frame.iter_rows(named=True)


def _revision(mwxml: Any, row: Row) -> Any:
    revision = mwxml.Revision
    main = revision.Slots.Content(
        role="main",
        model=row["model"],
        format=row["format"],
        deleted=row["text_hidden"],
        bytes=row["bytes"],
        sha1=row["slot_sha1"] or row["sha1"],
        text=row["text"] or None,
    )
    slots = [main, *(revision.Slots.Content(**slot) for slot in _extra_slots(row))]
    return revision(
        row["rev_id"],
        row["timestamp"],
        user=None if row["user_hidden"] else revision.User(row["written_user_id"], row["user_text"]),
        minor=row["minor"],
        parent_id=row["parent_id"],
        comment=row["comment"],
        deleted=revision.Deleted(row["text_hidden"], row["comment_hidden"], row["user_hidden"]),
        slots=revision.Slots(row["sha1"], {slot.role: slot for slot in slots}),
    )


def _extra_slots(row: Row) -> Iterator[Row]:
    if not row["extra_slots"]:
        return
    try:
        slots = ElementTree.fromstring(f"<slots>{row['extra_slots']}</slots>")
    except ElementTree.ParseError as error:
        raise InputError(
            f"revision {row['rev_id']}: a <content> slot is not well formed ({error})."
        ) from None
    for slot in slots.iterfind("content"):
        text = next(slot.iterfind("text"), ElementTree.Element("text"))
        yield {
            **{name: slot.findtext(name) for name in ("role", "origin", "model", "format")},
            **{name: text.get(name) for name in ("id", "location", "bytes", "sha1")},
            "deleted": "deleted" in text.attrib,
            "text": text.text,
        }
