"""Mapping and reducing in memory, in the same order as a run."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from wikiflow.core.records import joins
from wikiflow.core.records._pairtable import key_bytes
from wikiflow.core.records.batches import Pair
from wikiflow.core.records.calling import Callee


def _joins(*parts: Any) -> bool:
    return any(("joinkeys", "yes") in joins.options_of(part) for part in parts)


def itermap(data: Iterable[Pair], mapper: Any) -> Iterator[Pair]:
    return Callee(mapper, "mapper").run(data)


def iterreduce(data: Iterable[Pair], reducer: Any) -> Iterator[Pair]:
    """Pairs with equal keys must be next to one another."""
    groups = ((key, map(itemgetter(1), pairs)) for key, pairs in groupby(data, itemgetter(0)))
    return Callee(reducer, "reducer").run(groups)


def itermapred(data: Iterable[Pair], mapper: Any, reducer: Any) -> Iterator[Pair]:
    """Holds all that the mapper yields."""
    joining = _joins(mapper, reducer)
    mapped = itermap(((joins.JoinKey(key), value) for key, value in data) if joining else data, mapper)
    ordered = sorted(joins.to_shuffle(mapped) if joining else mapped, key=lambda pair: key_bytes(pair[0]))
    return joins.bodies(iterreduce(joins.from_shuffle(ordered) if joining else ordered, reducer))
