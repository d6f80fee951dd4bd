"""Refusing a dump that has only each page's current revision."""

import polars as pl

from wikiflow.core.errors import InputError
from wikiflow.core.groups import whole_groups
from wikiflow.core.step import Batches, Flow, Node, Step
from wikiflow.formats.dump.columns import REVISION_SCHEMA
from wikiflow.formats.reader import Reader
from wikiflow.jobs.shared.event_columns import EventColumns

MIN_PAGES = 10
MAX_LONE_SHARE = 0.25

_PAGE = ("wiki", "page_id")


def require_full_history(flow: Flow, columns: EventColumns, allow_partial: bool) -> Node:
    """The events, once it is clear that few pages have a lone revision whose parent is missing."""
    dumps = any(reader.may_lack_history for reader in columns.readers)
    if (
        allow_partial
        or not (dumps or any(map(_is_revisions_output, columns.readers)))
        or not all(map(columns.has, (*_PAGE, "rev_id")))
    ):
        return columns.source()
    for role in (*_PAGE, "rev_id", "parent_id"):
        columns.usual(role)
    events = flow.store(columns.source())
    census = Step(
        events, mapper=_pages, combiner=_merge, group_by=_PAGE, reducer=_count, name="history check"
    )
    # Each wiki is judged alone, or a large one's history would hide that a small one has none.
    for wiki, pages, lone, single in flow.collect(census).group_by("wiki").sum().sort("wiki").rows():
        # A table may have been cut down to some users or days, but that leaves some page with two revisions.
        if pages >= MIN_PAGES and lone > MAX_LONE_SHARE * pages and (dumps or single == pages):
            what = columns.readers[0].name if len(columns.readers) == 1 else f"The input for {wiki}"
            raise InputError(
                f"{what} seems to hold current revisions only: {lone:,} of {pages:,} pages "
                "have one revision whose parent is missing, so the result would be wrong.\n"
                "Get the wiki's stub-meta-history or pages-meta-history dump, or give --allow-partial."
            )
    return events


def _is_revisions_output(reader: Reader) -> bool:
    return reader.kind == "table" and reader.schema.keys() >= REVISION_SCHEMA.keys()


def _pages(events: pl.DataFrame) -> pl.DataFrame:
    revision = pl.col("rev_id").cast(pl.Int64, strict=False)
    has_parent = (pl.col("parent_id").cast(pl.Int64, strict=False) > 0).fill_null(False)
    return events.select(*_PAGE, lowest=revision, highest=revision, has_parent=has_parent)


def _merge(pages: pl.DataFrame) -> pl.DataFrame:
    return pages.group_by(_PAGE).agg(pl.min("lowest"), pl.max("highest"), pl.any("has_parent"))


def _count(batches: Batches) -> Batches:
    for batch in whole_groups(batches, *_PAGE):
        single = pl.col("lowest") == pl.col("highest")
        counts = {"pages": pl.len(), "lone": (single & pl.col("has_parent")).sum(), "single": single.sum()}
        yield _merge(batch).group_by("wiki").agg(n.cast(pl.Int64).alias(name) for name, n in counts.items())
