"""Requests for each client in access logs.

Gives the columns ip and count, the busiest client first, and ties by address text.

Example:
  wikiflow run ipcount '/var/log/nginx/access.log*' --exclude 10.0.0.0/8 --top 20
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from wikiflow.analysis.ranking import busiest, first_of_each, totals
from wikiflow.core.arrow import TIME
from wikiflow.core.counters import count, current_tally
from wikiflow.core.options import at_least, option
from wikiflow.core.step import Batches, Flow, Key, Step
from wikiflow.formats.inputs import Inputs
from wikiflow.formats.logs.clients import Prefixes, client_texts
from wikiflow.formats.logs.clock import DAY, HOUR, QUARTER_HOUR, zone_offsets
from wikiflow.formats.logs.excludes import NO_RULE, Excludes
from wikiflow.formats.logs.lines import require_requests
from wikiflow.formats.logs.reader import LogReader
from wikiflow.formats.reader import Select
from wikiflow.jobs.shared.window import Window, WindowOptions

MOST_IDLE_RULES_LISTED = 1000
_PERIOD = 1 << 32  # a `slot` is a period's number times this, plus an IPv4 address: one integer to sort by


@dataclass(frozen=True, kw_only=True)
class Options(WindowOptions):
    exclude: tuple[str, ...] = option((), "Leave out this address, network or host name.", metavar="RULE")
    excludes: tuple[Path, ...] = option((), "A file with one such rule on each line.", metavar="FILE")
    top: int | None = option(
        None, "Keep the N busiest, of each period with --by.", metavar="N", parse=at_least(1)
    )
    by: Literal["day", "hour"] | None = option(None, "Count each day or hour apart, in --timezone.")
    prefix: Prefixes | None = option(
        None, "Count networks of these sizes, for IPv4 and IPv6.", metavar="24,48", parse=Prefixes.parse
    )


def build(flow: Flow, inputs: Inputs, options: Options) -> Step:
    window = Window.of(options, inputs.options)
    excludes = Excludes(options.exclude, options.excludes)
    if len(excludes.names) <= MOST_IDLE_RULES_LISTED:
        current_tally().add({f"excluded by {rule}": 0 for rule in excludes.names})
    period, timezone = [options.by] if options.by else [], inputs.options.timezone

    def count_in_batch(requests: pl.DataFrame) -> Batches:
        requests = window.select(requests)
        slots = requests["ipv4"]
        if options.by:
            slots += _period_numbers(requests["timestamp"], options.by, timezone) * _PERIOD
        return _counted(slots, requests["not_ipv4"])

    def count_clients(batches: Batches) -> Batches:
        require_requests()
        for counts in totals(batches, "count"):
            clients = _not_excluded(counts.with_columns(counts["slot"].alias("ipv4") % _PERIOD), excludes)
            name = options.prefix.networks if options.prefix else client_texts
            periods = [_periods(clients["slot"] // _PERIOD, by) for by in period]
            yield pl.DataFrame([*periods, name(clients["ipv4"], clients["not_ipv4"]), clients["count"]])

    logs = [LogReader.of(content, inputs.options) for content in inputs.contents]
    columns = ["ipv4", "not_ipv4", *(["timestamp"] if window or period else [])]
    requests = LogReader.source(logs, {name: Select(name) for name in columns})
    counts = Step(
        requests, mapper=count_in_batch, group_by=["slot", "not_ipv4"], reducer=count_clients, name="count"
    )
    if options.prefix:
        counts = Step(
            counts, group_by=[*period, "ip"], reducer=partial(totals, column="count"), name="networks"
        )
    return Step(
        counts,
        combiner=partial(busiest, number=options.top) if options.top and not period else None,
        sort_by=[*period, Key("count", descending=True), "ip"],
        reducer=partial(first_of_each, columns=period, number=options.top) if options.top else None,
        name="rank",
    )


def _counted(slots: pl.Series, not_ipv4: pl.Series) -> Batches:
    """Sorting integers is several times as fast as grouping, and 32 bits twice as fast as 64."""
    requests, is_ipv4 = pl.DataFrame({"slot": slots, "not_ipv4": not_ipv4}), not_ipv4 == ""
    if not is_ipv4.all():
        yield requests.filter(~is_ipv4).group_by("slot", "not_ipv4").agg(count=pl.len().cast(pl.Int64))
        slots, not_ipv4 = requests.filter(is_ipv4)
    numbers = slots.to_numpy()
    narrow = numbers.astype(np.uint32)
    distinct, counts = np.unique(narrow if (narrow == numbers).all() else numbers, return_counts=True)
    yield pl.DataFrame(
        {"slot": distinct.astype(np.int64), "not_ipv4": not_ipv4.head(len(counts)), "count": counts}
    )


def _not_excluded(clients: pl.DataFrame, excludes: Excludes) -> pl.DataFrame:
    if excludes.names:
        rules = pl.Series("rule", excludes.rule_numbers(clients["ipv4"], clients["not_ipv4"]))
        hits = clients.with_columns(rules).filter(rules != NO_RULE).group_by("rule").agg(pl.sum("count"))
        current_tally().add(
            {f"excluded by {excludes.names[rule]}": number for rule, number in hits.iter_rows()}
        )
        count("excluded", int(hits["count"].sum()))
        clients = clients.filter(rules == NO_RULE)
    count("counted", int(clients["count"].sum()))
    return clients


def _period_numbers(times: pl.Series, by: str, timezone: str | None) -> pl.Series:
    """Days since 1970, or the quarter hour at which each hour began: in autumn the clock shows one twice."""
    on_the_clock = times.to_physical() + zone_offsets(times, timezone)
    return on_the_clock // DAY if by == "day" else (times.to_physical() - on_the_clock % HOUR) // QUARTER_HOUR


def _periods(numbers: pl.Series, by: str) -> pl.Series:
    return (numbers.cast(pl.Date) if by == "day" else (numbers * QUARTER_HOUR).cast(TIME)).alias(by)
