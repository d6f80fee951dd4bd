"""Refusing a dump that has only each page's current revision."""

from functools import partial

import numpy as np
import polars as pl

from wikiflow.core.errors import InputError
from wikiflow.core.groups import filtered, group_starts, only
from wikiflow.core.step import Batches, Flow, Node, Step
from wikiflow.formats.dump.columns import REVISION_SCHEMA
from wikiflow.formats.reader import Reader
from wikiflow.jobs.shared.event_columns import EventColumns

MIN_PAGES = 10
MAX_LONE_SHARE = 0.25

_PAGE = ("wiki", "page_id")
_BOUNDS = {"lowest": np.minimum, "highest": np.maximum, "has_parent": np.maximum}
_NO_ID = 2**63 - 1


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
    name = columns.readers[0].name if len(columns.readers) == 1 else None
    return flow.checked(columns.source(), _census, partial(_judge, dumps, name))


def _judge(dumps: bool, name: str | None, counts: pl.DataFrame) -> None:
    # Each wiki is judged alone, or a large one's history would hide that a small one has none.
    for wiki, pages, lone, single in counts.group_by("wiki").sum().sort("wiki").rows():
        # A table may have been cut down to some users or days, but that leaves some page with two revisions.
        if pages >= MIN_PAGES and lone > MAX_LONE_SHARE * pages and (dumps or single == pages):
            raise InputError(
                f"{name or f'The input for {wiki}'} seems to hold current revisions only: {lone:,} of "
                f"{pages:,} pages have one revision whose parent is missing, so the result would be wrong.\n"
                "Get the wiki's stub-meta-history or pages-meta-history dump, or give --allow-partial."
            )


def _is_revisions_output(reader: Reader) -> bool:
    return reader.kind == "table" and reader.schema.keys() >= REVISION_SCHEMA.keys()


def _census(events: Node) -> Step:
    return Step(events, mapper=_pages, combiner=_merged, group_by=_PAGE, reducer=_count, name="history check")


def _pages(events: pl.DataFrame) -> pl.DataFrame:
    """A revision with no id has bounds that change no others, and that differ."""
    ids, parents = (events[name].cast(pl.Int64, strict=False) for name in ("rev_id", "parent_id"))
    lowest, highest = (ids.fill_null(_NO_ID), ids.fill_null(-_NO_ID)) if ids.has_nulls() else (ids, ids)
    has_parent = pl.Series("has_parent", parents.to_numpy() > 0)
    return pl.DataFrame([*only(events, _PAGE), lowest.alias("lowest"), highest.alias("highest"), has_parent])


def _merged(pages: pl.DataFrame) -> pl.DataFrame:
    """One row for each stretch of a page's rows."""
    starts = np.flatnonzero(first := group_starts(pages, _PAGE))
    bounds = [pl.Series(name, how.reduceat(pages[name].to_numpy(), starts)) for name, how in _BOUNDS.items()]
    return filtered(only(pages, _PAGE), first).hstack(bounds)


def _count(batches: Batches) -> Batches:
    pages = _merged(next(batches))
    for batch in batches:  # the last page may go on in the next batch
        yield _counted(pages.head(-1))
        pages = _merged(pl.concat([pages.tail(1), batch]))
    yield _counted(pages)


def _counted(pages: pl.DataFrame) -> pl.DataFrame:
    single = pl.col("lowest") == pl.col("highest")
    counts = {"pages": pl.len(), "lone": (single & pl.col("has_parent")).sum(), "single": single.sum()}
    return pages.group_by("wiki").agg(number.cast(pl.Int64).alias(name) for name, number in counts.items())
