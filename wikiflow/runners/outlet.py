"""What joins one part of a local run to the next."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from wikiflow.core.sink import Sink
from wikiflow.runners.pipeline import Lane, Work


@dataclass(frozen=True)
class Outlet:
    """Where a node's batches go: through the maps of the steps that follow, to a sink or a shuffle."""

    encode: Callable[[Any], Iterable[Any]]
    lane: Callable[[Iterator[Work]], Lane]  # lanes are in input order as they are made
    many_lanes: bool = False  # whether its lanes can be written at the same time

    @classmethod
    def of(cls, sink: Sink) -> Outlet:
        return cls(lambda batch: [sink.encode(batch)], lambda works: Lane(works, sink.write))

    def after(self, map_batch: Callable[[Any], Iterable[Any]]) -> Outlet:
        return replace(self, encode=lambda batch: self.encode_all(map_batch(batch)))

    def beside(self, other: Outlet) -> Outlet:
        """Each batch goes to both."""

        def encode(batch: Any) -> Iterator[tuple[int, Any]]:
            return ((side, result) for side in (0, 1) for result in (self, other)[side].encode(batch))

        def lane(works: Iterator[Work]) -> Lane:
            lanes = self.lane(iter(())), other.lane(iter(()))

            def finish() -> None:
                for each in lanes:
                    (each.finish() or tuple)()

            return Lane(works, lambda sided: lanes[sided[0]].write(sided[1]), finish)

        return Outlet(encode, lane, self.many_lanes and other.many_lanes)

    def encode_all(self, batches: Iterable[Any]) -> Iterator[Any]:
        return itertools.chain.from_iterable(map(self.encode, batches))
