"""The edits that restore an earlier version of their page.

An edit is a revert when its checksum equals that of an earlier revision, with from 1 to --radius revisions
between them. Filters select reverts after they are found, so they never change what counts as one.

Example:
  wikiflow run reverts stub-meta-history.xml.gz --namespace 0 -o reverts.tsv
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import polars as pl

from wikiflow.core.counters import count
from wikiflow.core.groups import group_starts, only, where
from wikiflow.core.options import at_least, option
from wikiflow.core.rowcodec import KeyIndex
from wikiflow.core.step import Batches, Flow, Key, Step
from wikiflow.formats.inputs import Inputs
from wikiflow.formats.missing import MISSING_WORDS
from wikiflow.jobs.shared.event_columns import EventColumns
from wikiflow.jobs.shared.event_filters import EventFilter, FilterOptions
from wikiflow.jobs.shared.events import Timeline, timelines
from wikiflow.jobs.shared.full_history import require_full_history
from wikiflow.jobs.shared.window import Window

_NEEDED = "to find reverts with"


@dataclass(frozen=True, kw_only=True)
class Options(FilterOptions):
    radius: int = option(15, "The most revisions that one revert may undo.", metavar="N", parse=at_least(1))


def build(flow: Flow, inputs: Inputs, options: Options) -> Step:
    columns = EventColumns(inputs.readers)
    wiki = [columns.usual("wiki", "like the other inputs'")] if columns.any_has("wiki") else []
    page = [*wiki, columns.usual("page_id", _NEEDED)]
    for role in ("rev_id", "timestamp", "sha1"):
        columns.usual(role, _NEEDED)
    who = [columns.usual(role) for role in ("user_id", "user_text", "user_kind") if columns.has(role)]
    selected, window = EventFilter(columns, options), Window.of(options, inputs.options)
    carried = list(columns.wanted)
    shown = [*page, "rev_id", "timestamp", "reverted_to", "reverted", *who]

    def with_page(revisions: pl.DataFrame) -> pl.DataFrame:
        return where(only(revisions, carried), revisions["page_id"].is_not_null(), "events with no key")

    def reverts(batches: Batches) -> Batches:
        for found in _reverts(timelines(batches, page, ["rev_id"], fractional=False), page, options.radius):
            yield only(window.select(selected(found)), shown)

    return Step(
        require_full_history(flow, columns, options.allow_partial),
        mapper=with_page,
        group_by=[Key(column, natural=True) for column in page],
        sort_by=["timestamp", Key("rev_id", natural=True)],
        reducer=reverts,
        name="reverts",
    )


def _reverts(histories: Iterator[Timeline], page: list[str], radius: int) -> Batches:
    """Each batch is searched together with the last revisions of the one before."""
    earlier = None
    for history in histories:
        revisions = history.events if earlier is None else pl.concat([earlier, history.events])
        rows = np.arange(revisions.height)
        restored = _last_alike(revisions["sha1"])
        page_start = np.maximum.accumulate(np.where(group_starts(revisions, page), rows, 0))
        undone = rows - restored - 1
        is_new = rows >= revisions.height - history.events.height
        (found,) = np.nonzero(is_new & (restored >= page_start) & (undone >= 1) & (undone <= radius))
        count("edits that are not reverts", history.events.height - found.size)
        reverted_to = revisions["rev_id"][restored[found]].alias("reverted_to")
        yield revisions[found].hstack([reverted_to, pl.Series("reverted", undone[found], pl.Int64)])
        earlier = revisions.tail(min(radius + 1, revisions.height - page_start[-1]) if rows.size else 0)


def _last_alike(checksums: pl.Series) -> npt.NDArray[np.intp]:
    """The latest earlier row with each row's checksum, or -1. A hidden checksum matches nothing."""
    numbers = KeyIndex({checksums.name: checksums.dtype}, len(checksums)).add(checksums.to_frame())
    order = np.argsort(numbers, kind="stable")
    alike = numbers[order[1:]] == numbers[order[:-1]]
    earlier = np.full(numbers.size, -1)
    earlier[order[1:][alike]] = order[:-1][alike]
    blanks = pl.Series(["", *MISSING_WORDS]).cast(pl.Binary).implode()
    texts = checksums if checksums.dtype == pl.Binary else checksums.cast(pl.String).cast(pl.Binary)
    return np.where(texts.is_in(blanks).fill_null(True).to_numpy(), -1, earlier)
