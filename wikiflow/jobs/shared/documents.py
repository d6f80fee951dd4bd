"""Documents as rows of (doc, text), from text files, tables and the articles of dumps."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import polars as pl

from wikiflow.core.counters import count, total
from wikiflow.core.errors import InputError, UsageError
from wikiflow.core.groups import group_starts, where, with_previous
from wikiflow.core.options import option
from wikiflow.core.step import Batches, Flow, Key, Node, Step
from wikiflow.formats.as_text import as_text
from wikiflow.formats.compression import Content
from wikiflow.formats.dump.reader import DumpReader, recognise_dump
from wikiflow.formats.inputs import Inputs, recognise, source_of
from wikiflow.formats.reader import HEAD_BYTES, Reader, ReadOptions, Select, is_parquet
from wikiflow.formats.text_files import text_files
from wikiflow.formats.wikitext import prose

_TABLE_NAME = re.compile(r"\.([ct]sv|tab|jsonl?|ndjson|parquet)(\.(gz|bz2|xz|zst|7z))?$", re.IGNORECASE)
_FILE_AND_CATEGORY = (6, 14)
_PAGE = ["wiki", "page_id"]
_REVISION = [*_PAGE, "timestamp", "rev_id", "namespace", "title", "redirect", "model", "text"]
_NO_TEXT = "articles with no text in the dump"


@dataclass(frozen=True, kw_only=True)
class DocumentOptions:
    doc: str | None = option(None, "A table's column of names. [default: doc]", metavar="COL")
    text: str | None = option(None, "A table's column of texts. [default: text]", metavar="COL")


def documents(flow: Flow, inputs: Inputs, options: DocumentOptions) -> list[Node]:
    found = [(content, _reader(content, inputs.options, options)) for content in inputs.contents]
    files = [content for content, reader in found if reader is None]
    dumps = [reader for _, reader in found if isinstance(reader, DumpReader)]
    tables = [reader for _, reader in found if reader and not isinstance(reader, DumpReader)]
    if dumps and not tables and (options.doc or "title", options.text or "text") != ("title", "text"):
        raise UsageError(
            f"{dumps[0].name} is a dump, whose documents are its articles, so --doc and --text don't apply. "
            "To use its other columns, make a table first with `wikiflow run revisions`."
        )
    return [
        *([text_files(files, inputs.options.encoding)] if files else []),
        *([_rows(tables, options)] if tables else []),
        *([_articles(flow, dumps)] if dumps else []),
    ]


def _reader(content: Content, reading: ReadOptions, options: DocumentOptions) -> Reader | None:
    """None for a text file. Any text can pass for a table, so a table must be named or have the columns."""
    if options.doc or options.text or reading.columns or _TABLE_NAME.search(content.member or content.name):
        return recognise(content, reading)
    head = content.head(HEAD_BYTES)
    if dump := recognise_dump(content, head, reading):
        return dump
    if is_parquet(head) or not content.file.seekable:
        return recognise(content, reading)
    start = head[:1024].lower()
    if b"doc" in start and b"text" in start:
        with suppress(InputError, UsageError):
            reader = recognise(content, reading)
            if reader.find_column("doc") and reader.find_column("text"):
                return reader
    return None


def _rows(tables: Sequence[Reader], options: DocumentOptions) -> Step:
    def select(reader: Reader) -> dict[str, Select]:
        wanted = {"doc": options.doc or "doc", "text": options.text or "text"}
        try:
            reader.require_plain(reader.column(wanted["text"]))
            return {role: Select(reader.column(name)) for role, name in wanted.items()}
        except UsageError as error:
            raise UsageError(f"{error} Name the columns with --doc and --text.") from None

    def named(rows: pl.DataFrame) -> pl.DataFrame:
        if rows["text"].dtype == pl.List(pl.String):
            rows = rows.with_columns(rows["text"].list.join("\n"))
        rows = pl.DataFrame(list(map(as_text, rows)))
        return where(rows, (rows["doc"] != "").fill_null(False), "rows with no doc")

    return Step(source_of(tables, select), mapper=named)


def _articles(flow: Flow, dumps: Sequence[DumpReader]) -> Step:
    namespaces = {
        name for dump in dumps for name, key in dump.namespaces.items() if key in _FILE_AND_CATEGORY
    }
    articles = flow.store(
        Step(
            source_of(dumps, lambda _: {name: Select(name) for name in _REVISION}),
            mapper=_latest_in_batch,
            group_by=_PAGE,
            sort_by=[Key("timestamp", descending=True), Key("rev_id", descending=True)],
            reducer=partial(_latest_prose, namespaces=sorted(namespaces)),
            name="articles",
        )
    )
    if not articles.rows and total(_NO_TEXT):
        raise InputError(f"{dumps[0].name} is a stub dump, with no text. Get the wiki's pages-articles dump.")
    wikis = flow.collect(Step(articles, mapper=lambda batch: batch.select(pl.col("wiki").unique())))
    name = pl.format("{}:{}", "wiki", "title") if wikis["wiki"].n_unique() > 1 else pl.col("title")
    return Step(articles, mapper=lambda batch: batch.select(name.alias("doc"), "text"))


def _latest_in_batch(revisions: pl.DataFrame) -> pl.DataFrame:
    latest = revisions.sort("timestamp", "rev_id").unique(_PAGE, keep="last", maintain_order=True)
    count("earlier revisions", revisions.height - latest.height)
    return latest.with_columns(pl.when(pl.col("namespace") == 0).then("text").alias("text"))


def _latest_prose(batches: Batches, namespaces: Sequence[str]) -> Batches:
    text = pl.col("text")
    tests = {
        "pages in other namespaces": pl.col("namespace") == 0,
        "redirects": pl.col("redirect").is_null() & ~text.str.contains(r"(?i)^\s*#REDIRECT").fill_null(False),
        "pages that are not wikitext": pl.col("model").fill_null("wikitext") == "wikitext",
        _NO_TEXT: text.is_not_null() & pl.col("title").is_not_null(),
    }
    for batch, previous in with_previous(batches):
        pages = where(batch, group_starts(batch, _PAGE, previous), "earlier revisions")
        for counter, test in tests.items():
            pages = where(pages, pages.select(test).to_series(), counter)
        yield pages["wiki", "title"].hstack([prose(pages["text"], namespaces)])
