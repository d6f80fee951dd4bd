"""Counting requests by client and period.

A count's key is a `slot`, which packs a period's number and an IPv4 address into one integer to sort by,
and `not_ipv4`, the text of any other client.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from wikiflow.core.arrow import TIME
from wikiflow.core.counters import count, current_tally
from wikiflow.core.step import Batches
from wikiflow.formats.logs.clients import Prefixes, client_texts
from wikiflow.formats.logs.clock import DAY, HOUR, QUARTER_HOUR, zone_offsets
from wikiflow.formats.logs.excludes import NO_RULE, Excludes

KEY = ("slot", "not_ipv4")
MOST_IDLE_RULES_LISTED = 1000
_PERIOD = 1 << 32  # a slot is a period's number times this, plus an address


@dataclass(frozen=True)
class ClientCounts:
    """How requests are put together: by client or network, and perhaps by day or hour."""

    by: Literal["day", "hour"] | None
    timezone: str | None
    prefix: Prefixes | None

    def in_batch(self, requests: pl.DataFrame) -> Batches:
        """Rows of KEY and count."""
        slots = requests["ipv4"]
        if self.by:
            slots += _period_numbers(requests["timestamp"], self.by, self.timezone) * _PERIOD
        return _counted(slots, requests["not_ipv4"])

    def named(self, counts: pl.DataFrame, excludes: Excludes) -> pl.DataFrame:
        """The period, ip and count of those that no rule excludes."""
        clients = _not_excluded(counts.with_columns(counts["slot"].alias("ipv4") % _PERIOD), excludes)
        name = self.prefix.networks if self.prefix else client_texts
        periods = [_periods(clients["slot"] // _PERIOD, self.by)] if self.by else []
        return pl.DataFrame([*periods, name(clients["ipv4"], clients["not_ipv4"]), clients["count"]])


def list_rules(excludes: Excludes) -> None:
    """Start each rule's counter at 0, so that the summary shows one that matches nothing."""
    if len(excludes.names) <= MOST_IDLE_RULES_LISTED:
        current_tally().add({f"excluded by {rule}": 0 for rule in excludes.names})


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
