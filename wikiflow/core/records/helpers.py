"""Ready-made mappers, combiners and reducers."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from operator import add
from typing import Any

from wikiflow.core.counters import count
from wikiflow.core.records.batches import Pair
from wikiflow.core.records.joins import JoinKey, inner_mapper, options_of

Reducer = Callable[[Any, Iterable[Any]], Iterator[Pair]]
SortKey = Callable[[Any], Any] | None

NO_MAPPER = "records that no mapper's pattern matched"


def identitymapper(key: Any, value: Any) -> Iterator[Pair]:
    yield key, value


def identityreducer(key: Any, values: Iterable[Any]) -> Iterator[Pair]:
    for value in values:
        yield key, value


def sumreducer(key: Any, values: Iterable[Any]) -> Iterator[Pair]:
    """As a combiner, it adds ints in C as the mapper yields them."""
    yield key, sum(values)


def sumsreducer(key: Any, values: Iterable[Any]) -> Iterator[Pair]:
    """Sums each column of tuples."""
    rows = iter(values)
    sums = tuple(map(partial(add, 0), next(rows)))
    for row in rows:
        sums = tuple(total + item for total, item in zip(sums, row, strict=True))
    yield key, sums


def _best(choose: Callable[..., list[Any]], n: int, by: SortKey, of_lists: bool) -> Reducer:
    def best(key: Any, values: Iterable[Any]) -> Iterator[Pair]:
        yield key, choose(n, chain.from_iterable(values) if of_lists else values, key=by)

    return best


def nlargestcombiner(n: int, key: SortKey = None) -> Reducer:
    """Turns values into a list of the largest, for `nlargestreducer` to merge."""
    return _best(heapq.nlargest, n, key, of_lists=False)


def nlargestreducer(n: int, key: SortKey = None) -> Reducer:
    return _best(heapq.nlargest, n, key, of_lists=True)


def nsmallestcombiner(n: int, key: SortKey = None) -> Reducer:
    """Turns values into a list of the smallest, for `nsmallestreducer` to merge."""
    return _best(heapq.nsmallest, n, key, of_lists=False)


def nsmallestreducer(n: int, key: SortKey = None) -> Reducer:
    return _best(heapq.nsmallest, n, key, of_lists=True)


class MultiMapper:
    """Gives each record to every mapper whose pattern occurs in its file's path."""

    def __init__(self) -> None:
        self.mappers: list[tuple[str, Any]] = []
        self.opts = [("addpath", "iter")]

    def add(self, pattern: str, mapper: Any) -> None:
        self.mappers.append((pattern, mapper))
        self.opts += options_of(mapper)

    def configure(self) -> None:
        self._callees = [(pattern, inner_mapper(mapper)) for pattern, mapper in self.mappers]
        self._path: str | None = None

    def __call__(self, key: Any, value: Any) -> Iterator[Pair]:
        joining = isinstance(key, JoinKey)
        path, own_key = key.body if joining else key
        if path != self._path:
            self._path = path
            self._matching = [callee.function for pattern, callee in self._callees if pattern in path]
        if not self._matching:
            count(NO_MAPPER)
        for function in self._matching:
            yield from function(JoinKey(own_key) if joining else own_key, value) or ()

    def cleanup(self) -> Iterator[Pair]:
        return chain.from_iterable(callee.cleanup() for _, callee in self._callees)

    def close(self) -> None:
        for _, callee in self._callees:
            callee.close()
