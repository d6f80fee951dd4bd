"""What the plots of sessions and of IP counts show, gathered in one pass and little memory."""

from dataclasses import dataclass
from functools import partial

import polars as pl

from wikiflow.analysis.histograms import (
    Durations,
    binned,
    by_type,
    columns_and_type,
    count_values,
    tally,
    with_numbers,
)
from wikiflow.analysis.ranking import busiest, first_of_each, totals
from wikiflow.core.step import Flow, Key, Step
from wikiflow.formats.inputs import Inputs

BUSIEST_SHOWN = 15


@dataclass(frozen=True)
class Sessions:
    durations: Durations
    sizes: pl.DataFrame  # for each number of events, as `value`, the `n` sessions that have it


@dataclass(frozen=True)
class Clients:
    busiest: pl.DataFrame  # `ip` and `count`
    sizes: pl.DataFrame  # for each number of requests, as `value`, the `n` clients that made it
    timeline: pl.DataFrame | None  # for each `day` or `hour`, its `count`


def sessions(flow: Flow, inputs: Inputs) -> dict[str, Sessions]:
    tallied = tally(flow, columns_and_type(inputs, "duration", "events"), _count_sessions)
    return {
        label: Sessions(Durations.of(rows.filter("is_duration")), rows.filter(~pl.col("is_duration")))
        for label, rows in by_type(tallied).items()
    }


def _count_sessions(batch: pl.DataFrame) -> pl.DataFrame:
    rows = with_numbers(batch, "duration", "events")
    durations = count_values(rows["type"], binned(rows["duration"])).with_columns(is_duration=True)
    return pl.concat([durations, count_values(rows["type"], rows["events"]).with_columns(is_duration=False)])


def clients(flow: Flow, inputs: Inputs, period: str | None) -> Clients:
    """A client's counts are added up over all periods and inputs."""
    rows = flow.store(
        Step(columns_and_type(inputs, "ip", "count", times=[period] if period else []), mapper=_counts)
    )

    def totals_for(column: str) -> Step:
        def select(batch: pl.DataFrame) -> pl.DataFrame:
            return batch.select(column, "count")

        return Step(rows, mapper=select, group_by=[column], reducer=partial(totals, column="count"))

    each = flow.store(totals_for("ip"))
    first = partial(first_of_each, columns=[], number=BUSIEST_SHOWN)
    ranked = Step(
        each,
        combiner=partial(busiest, number=BUSIEST_SHOWN),
        sort_by=[Key("count", descending=True), "ip"],
        reducer=first,
    )
    sizes = by_type(tally(flow, each, _count_sizes))[""]
    timeline = flow.collect(totals_for(period)).sort(period) if period else None
    return Clients(flow.collect(ranked), sizes, timeline)


def _counts(batch: pl.DataFrame) -> pl.DataFrame:
    return with_numbers(batch, "count").drop("type").cast({"ip": pl.String, "count": pl.Int64})


def _count_sizes(batch: pl.DataFrame) -> pl.DataFrame:
    return count_values(pl.repeat("", batch.height, eager=True), batch["count"])
