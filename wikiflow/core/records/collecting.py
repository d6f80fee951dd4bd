"""Where a task's pairs go: into blocks of typed bytes, or through a combiner into the shuffle's rows."""

import operator
import reprlib
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

from wikiflow.core._fastgroup import partition_rows, sort_rows
from wikiflow.core.errors import UserCodeError
from wikiflow.core.records import joins
from wikiflow.core.records._groups import Groups, key_at
from wikiflow.core.records._pairtable import PairTable
from wikiflow.core.records._typedbytes import dump_block
from wikiflow.core.records.batches import Pair
from wikiflow.core.records.calling import Callee, Role, blaming, method_of, with_context
from wikiflow.core.records.helpers import sumreducer
from wikiflow.core.records.step import RecordStep

Emit = Callable[[int, bytes], None]

BLOCK_BYTES = 1 << 18

_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 160
_SHORT.maxdict = _SHORT.maxtuple = 16
shortened = _SHORT.repr


class Collector(Protocol):
    def add(self, pairs: Iterator[Pair]) -> None: ...

    def keep_order(self) -> None:
        """Pass on all whose place in the input matters, because another task has what comes next."""

    def finish(self) -> None: ...


class Blocks:
    """A step's result."""

    def __init__(self, step: RecordStep, emit: Emit) -> None:
        self._joining, self._emit = step.has("joinkeys"), emit

    def add(self, pairs: Iterator[Pair]) -> None:
        pairs = joins.bodies(pairs) if self._joining else pairs
        while block := dump_block(pairs, True, BLOCK_BYTES):
            self._emit(0, block)

    def keep_order(self) -> None:
        pass

    finish = keep_order


class _Buffer(ABC):
    """Gathers pairs by key, and is flushed whenever it is full."""

    def __init__(self, step: RecordStep, size: int, most: int = 0, summing: bool = False) -> None:
        self._step, self._most, self._joining = step, most, step.has("joinkeys")
        self._table = PairTable(size, 1 if self._joining else step.group_by, summing)

    def add(self, pairs: Iterator[Pair]) -> None:
        pairs = joins.to_shuffle(pairs) if self._joining else pairs
        while self._table.fill(pairs, self._most):
            self.flush()

    def _sorted_rows(self) -> bytes:
        return sort_rows(*self._table.drain())

    @abstractmethod
    def flush(self) -> None: ...


class Runs(_Buffer):
    """Sorted runs for the shuffle, one for each partition."""

    def __init__(self, step: RecordStep, size: int, emit: Emit, partitions: int) -> None:
        super().__init__(step, size)
        self._emit, self._partitions = emit, partitions
        self._partitioner = with_context(step.partitioner) if step.partitioner and partitions > 1 else None

    def flush(self) -> None:
        self.pass_on(self._sorted_rows())

    keep_order = finish = flush

    def pass_on(self, sorted_rows: bytes) -> None:
        for partition, rows in self._partitioned(sorted_rows):
            if rows:
                self._emit(partition, rows)

    def _partitioned(self, rows: bytes) -> Iterable[tuple[int, bytes]]:
        if self._partitioner is None:
            return enumerate(partition_rows(rows, self._partitions) if self._partitions > 1 else [rows])
        choose = method_of(self._partitioner, "partition") or self._partitioner
        parts: dict[int, bytearray] = defaultdict(bytearray)
        start, key = 0, None
        who = f"The partitioner of {self._step.title}"
        with blaming(who, lambda: f", on the key {shortened(key)},"):
            while start < len(rows):
                key, end = key_at(rows, start)
                # It sees what is grouped by, so that it can't split a group.
                key = key[0] if self._joining else key[: self._step.group_by] if self._step.group_by else key
                partition = operator.index(choose(key, self._partitions))
                if not 0 <= partition < self._partitions:
                    raise UserCodeError(
                        f"{who} gave {partition} for the key {shortened(key)}. "
                        f"It must give a number from 0 to {self._partitions - 1}."
                    )
                parts[partition] += rows[start:end]
                start = end
        return ((partition, bytes(part)) for partition, part in parts.items())


class Reduction:
    """A combiner or reducer at work on sorted rows."""

    def __init__(self, step: RecordStep, code: Any, role: Role, target: Collector) -> None:
        self._step, self._target = step, target
        self._who = f"The {role} of {step.title}"
        self._prefix = step.group_by if role == "reducer" else 0
        self._key: list[Any] = []
        with blaming(self._who):
            self._callee = Callee(code, role)

    def reduce(self, blocks: Iterable[bytes]) -> None:
        groups = self._watched(Groups(blocks, not self._prefix))
        with blaming(self._who, lambda: "".join(f", on the key {shortened(key)}," for key in self._key)):
            self._target.add(
                self._callee.apply(joins.from_shuffle(groups) if self._step.has("joinkeys") else groups)
            )

    def _watched(self, groups: Groups) -> Iterator[Pair]:
        prefix = self._prefix
        for key, values in groups:
            self._key = [key[:prefix] if prefix else key]
            yield self._key[0], values
        self._key = []

    def finish(self) -> None:
        with blaming(self._who):
            self._target.add(self._callee.cleanup())
            self._callee.close()
        self._target.finish()


class Combined(_Buffer):
    """The combiner sees each of the mapper's values once, and never its own output."""

    def __init__(self, step: RecordStep, size: int, combiner: Any, target: Collector) -> None:
        super().__init__(step, size, step.buffersize or 0, summing=combiner is sumreducer)
        self._target, self._reduction = target, Reduction(step, combiner, "combiner", target)

    def flush(self) -> None:
        summed = self._table.all_summed()
        rows = self._sorted_rows()
        if summed and isinstance(self._target, Runs):
            self._target.pass_on(rows)
        elif rows:
            self._reduction.reduce([rows])

    def keep_order(self) -> None:
        if not self._table.all_summed():
            self.flush()
        self._target.keep_order()

    def finish(self) -> None:
        self.flush()
        self._reduction.finish()
