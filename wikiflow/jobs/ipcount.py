"""Requests for each client in access logs.

Gives the columns ip and count, the busiest client first, and ties by address text.

Example:
  wikiflow run ipcount '/var/log/nginx/access.log*' --exclude 10.0.0.0/8 --top 20
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar, Literal

import polars as pl

from wikiflow.analysis.client_counts import KEY, ClientCounts, list_rules
from wikiflow.analysis.ranking import busiest, first_of_each, totals
from wikiflow.core.options import at_least, option
from wikiflow.core.step import Batches, Flow, Key, Step
from wikiflow.formats.inputs import Inputs
from wikiflow.formats.logs.clients import Prefixes
from wikiflow.formats.logs.excludes import Excludes
from wikiflow.formats.logs.lines import require_requests
from wikiflow.formats.logs.reader import LogReader
from wikiflow.formats.moments import zone_name
from wikiflow.formats.reader import Select
from wikiflow.jobs.shared.window import Window, WindowOptions


@dataclass(frozen=True, kw_only=True)
class Options(WindowOptions):
    window_comes_first: ClassVar[bool] = True

    exclude: tuple[str, ...] = option((), "Leave out this address, network or host name.", metavar="RULE")
    excludes: tuple[Path, ...] = option((), "A file with one such rule on each line.", metavar="FILE")
    top: int | None = option(
        None, "Keep the N busiest, of each period with --by.", metavar="N", parse=at_least(1)
    )
    by: Literal["day", "hour"] | None = option(None, "Count each day or hour apart.")
    by_timezone: str | None = option(
        None, "The zone of those days and hours. [default: --timezone]", metavar="ZONE", parse=zone_name
    )
    prefix: Prefixes | None = option(
        None, "Count networks of these sizes, for IPv4 and IPv6.", metavar="24,48", parse=Prefixes.parse
    )


def build(flow: Flow, inputs: Inputs, options: Options) -> Step:
    window = Window.of(options, inputs.options)
    excludes = Excludes(options.exclude, options.excludes)
    list_rules(excludes)
    clients = ClientCounts(options.by, options.by_timezone or inputs.options.timezone, options.prefix)
    period = [options.by] if options.by else []

    def count_in_batch(requests: pl.DataFrame) -> Batches:
        return clients.in_batch(window.select(requests))

    def count_clients(batches: Batches) -> Batches:
        require_requests()
        for counts in totals(batches, "count"):
            yield clients.named(counts, excludes)

    logs = [LogReader.of(content, inputs.options) for content in inputs.contents]
    columns = ["ipv4", "not_ipv4", *(["timestamp"] if window or period else [])]
    requests = LogReader.source(logs, {name: Select(name) for name in columns})
    counts = Step(requests, mapper=count_in_batch, group_by=KEY, reducer=count_clients, name="count")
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
