"""Dumbo's unit tests: MapDriver(mapper).with_input(...).with_output(...).run()"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest
from typing import Any, Self

from wikiflow.core.records.batches import Pair
from wikiflow.core.records.context import parameters_set
from wikiflow.core.records.memory import itermap, itermapred, iterreduce

__all__ = ["MapDriver", "MapReduceDriver", "ReduceDriver"]


class _Driver(ABC):
    _input: Iterable[Pair] = ()
    _output: Iterable[Pair] = ()
    _params: Mapping[str, Any] = {}

    def with_input(self, pairs: Iterable[Pair]) -> Self:
        self._input = pairs
        return self

    def with_output(self, pairs: Iterable[Pair]) -> Self:
        self._output = pairs
        return self

    def with_params(self, params: Mapping[str, Any] | Iterable[tuple[str, Any]]) -> Self:
        self._params = dict(params)
        return self

    @abstractmethod
    def _pairs(self) -> Iterator[Pair]: ...

    def run(self) -> None:
        """Raises AssertionError unless the output is the expected pairs, in their order, and no others."""
        with parameters_set(self._params):
            both = zip_longest(map(tuple, self._pairs()), map(tuple, self._output), fillvalue="nothing")
            for number, (found, expected) in enumerate(both, 1):
                if found != expected:
                    raise AssertionError(f"Pair {number}: expected {expected}, but got {found}.")


class MapDriver(_Driver):
    def __init__(self, mapper: Any) -> None:
        self.mapper = mapper

    def _pairs(self) -> Iterator[Pair]:
        return itermap(self._input, self.mapper)


class ReduceDriver(_Driver):
    """Its input is pairs, with equal keys next to one another."""

    def __init__(self, reducer: Any) -> None:
        self.reducer = reducer

    def _pairs(self) -> Iterator[Pair]:
        return iterreduce(self._input, self.reducer)


class MapReduceDriver(_Driver):
    def __init__(self, mapper: Any, reducer: Any) -> None:
        self.mapper, self.reducer = mapper, reducer

    def _pairs(self) -> Iterator[Pair]:
        return itermapred(self._input, self.mapper, self.reducer)
