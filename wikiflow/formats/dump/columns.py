"""A fragment of a dump as a batch of revisions."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter

import polars as pl

from wikiflow.core.arrow import TIME, to_frame
from wikiflow.core.counters import RECORDS_READ, count, report_bad
from wikiflow.core.errors import InputError
from wikiflow.formats.dump._scan import scan
from wikiflow.formats.dump.fragments import WHOLE_PAGE_BYTES, Fragment
from wikiflow.formats.dump.site import Site, read_site
from wikiflow.formats.reader import FRACTIONAL_TIMES
from wikiflow.formats.users import user_kinds

REVISION_SCHEMA = pl.Schema(
    {
        "wiki": pl.String(),
        "page_id": pl.Int64(),
        "namespace": pl.Int64(),
        "title": pl.String(),
        "rev_id": pl.Int64(),
        "parent_id": pl.Int64(),
        "timestamp": TIME,
        "user_id": pl.Int64(),
        "user_text": pl.String(),
        "user_kind": pl.String(),
        "minor": pl.Boolean(),
        "bytes": pl.Int64(),
        "sha1": pl.String(),
        "comment": pl.String(),
    }
)
_FLAGS = ("minor", "user_hidden", "comment_hidden", "text_hidden")
SCHEMA = pl.Schema(
    REVISION_SCHEMA
    | dict.fromkeys(("redirect", "model", "format", "text", "checksum"), pl.String())
    | dict.fromkeys(_FLAGS, pl.Boolean())
)

# The columns that are not scanned as they are, and those that they are made from.
_MADE_FROM = {
    "wiki": (),
    "namespace": ("namespace", "title"),
    "user_kind": ("user_id", "user_text"),
    "checksum": ("sha1", "unhashed_text"),
}

_MEND = "The file is damaged: download or export it again."
_PROBLEMS = {
    "unfinished": "the dump ends, or breaks off, inside {element}. Download or export it again.",
    "misnested": "{tag} does not close the element that is open. " + _MEND,
    "misplaced": "{tag} starts inside an element that cannot hold it, as after an unfinished page. " + _MEND,
    "malformed": "{tag} is not well-formed XML. " + _MEND,
    "outside": "{tag} is outside any <mediawiki> element. " + _MEND,
    "entities": "a DOCTYPE that declares entities is refused, as no dump has one. Remove it.",
    "deep": "elements are nested more than 100 deep, past the limit. Is this the right file?",
    "late": "{tag} must come before the pages or revisions that it describes, in a document or page "
    f"of over {WHOLE_PAGE_BYTES >> 10} KB. Move it there.",
}


def parse_dump(data: bytes, columns: Sequence[str] = tuple(SCHEMA)) -> pl.DataFrame:
    """The revisions of whole documents that are in memory."""
    return parse_fragments([Fragment("the dump", data)], {name: name for name in columns})


def parse_fragments(fragments: Sequence[Fragment], columns: Mapping[str, str]) -> pl.DataFrame:
    """The mapping's columns, under its keys."""
    sources = (source for column in columns.values() for source in _MADE_FROM.get(column, [column]))
    scanned = tuple(dict.fromkeys(sources)) or ("rev_id",)
    documents = (document for fragment in fragments for document in _documents(fragment, scanned))
    by_site = groupby(documents, key=itemgetter(0))
    return _joined([_finish(_joined([rows for _, rows in alike]), site, columns) for site, alike in by_site])


def _joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return frames[0] if len(frames) == 1 else pl.concat(frames, rechunk=True)


def _documents(fragment: Fragment, columns: tuple[str, ...]) -> Iterator[tuple[Site, pl.DataFrame]]:
    opened, closing = fragment.before.document + fragment.before.page, fragment.after.closing()
    try:
        capsules, documents, fractional, bad, shown = scan(opened, fragment.data, closing, columns)
    except ValueError as error:
        raise _damage(fragment, *error.args) from None
    frame, start = to_frame(capsules), 0
    count(RECORDS_READ, frame.height + bad)
    count(FRACTIONAL_TIMES, fractional if "timestamp" in columns else 0)
    report_bad(bad, (f"{_place(fragment, at)}: a revision is bad: {fault}" for at, fault in shown))
    for end, siteinfo in documents or [(0, b"")]:
        try:
            site = read_site(siteinfo)
        except ValueError as error:
            place = _place(fragment, fragment.data.find(siteinfo))
            raise InputError(f"{place}: its <siteinfo> cannot be read ({error}). {_MEND}") from None
        yield site, frame.slice(start, end - start)
        start = end


def _finish(frame: pl.DataFrame, site: Site, columns: Mapping[str, str]) -> pl.DataFrame:
    def column(name: str) -> pl.Series:
        if name == "wiki":
            return pl.Series([site.wiki], dtype=pl.String).new_from_index(0, frame.height)
        if name == "user_kind":
            return user_kinds(frame["user_id"], frame["user_text"])
        if name == "checksum":
            return _checksums(frame["sha1"], frame["unhashed_text"])
        found = frame.get_column(name)
        if name == "namespace" and found.has_nulls():
            return found.fill_null(_namespace_of(frame["title"], site))
        return found.cast(pl.Boolean) if name in _FLAGS else found

    return pl.DataFrame([column(source).alias(name) for name, source in columns.items()])


def _namespace_of(titles: pl.Series, site: Site) -> pl.Series:
    """Before schema 0.6, only the title tells."""
    prefixes = titles.str.extract(r"^([^:]+):(?:[^ ]|$)")
    return prefixes.replace_strict(dict(site.namespaces) | {"": 0}, default=0, return_dtype=pl.Int64)


def _checksums(sha1s: pl.Series, texts: pl.Series) -> pl.Series:
    """SHA-1 in base 36, as Wikimedia writes it. WikiTeam writes hexadecimal, and old dumps have none."""
    hexadecimal = sha1s.str.len_bytes() == 40
    if not hexadecimal.any() and texts.null_count() == len(texts):
        return sha1s

    def checksum(sha1: str | None, text: str | None) -> str | None:
        if text is not None:
            sha1 = hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest()
        return _base_36(sha1) if sha1 and len(sha1) == 40 else sha1

    return pl.Series(map(checksum, sha1s, texts, strict=True), dtype=pl.String)


def _base_36(hexadecimal: str) -> str:
    import numpy as np  # a record step's worker seldom needs it

    try:
        return np.base_repr(int(hexadecimal, 16), 36).lower().zfill(31)
    except ValueError:
        return hexadecimal


def _place(fragment: Fragment, offset: int) -> str:
    return f"{fragment.name}, byte {fragment.offset + max(offset, 0):,} of the XML"


def _damage(fragment: Fragment, problem: str, offset: int) -> InputError:
    start = bytes(fragment.data[offset : offset + 40]) if offset >= 0 else b""
    tag = repr(b"".join(start.partition(b">")[:2]).decode(errors="replace")) if start else "a tag"
    if problem == "unfinished":
        element = f"the {tag} at byte {fragment.offset + offset:,}" if start else "a page or its document"
        return InputError(
            f"{_place(fragment, len(fragment.data))}: {_PROBLEMS[problem].format(element=element)}"
        )
    return InputError(f"{_place(fragment, offset)}: {_PROBLEMS[problem].format(tag=tag)}")
