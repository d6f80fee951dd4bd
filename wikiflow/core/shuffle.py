"""The one shuffle: rows (rows.h) go to sorted runs on disk, and come back merged, a key range at a time."""

import itertools
import struct
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from wikiflow.core._fastgroup import Merger, index_rows, sort_rows, split_rows
from wikiflow.core.budget import Budget
from wikiflow.core.counters import check_cancelled
from wikiflow.core.spill import Extent, SpillFile

MAX_FAN_IN = 1024
FIRST_RUN_BYTES = 12 << 20
MAX_BLOCK_BYTES = 16 << 10

_BLOCK = struct.Struct(
    "<QQQ"
)  # an index row's value: its rows' place in the file, and its bounds within them

Rank = tuple[int, ...]


class Rows(NamedTuple):
    data: bytes
    number: int


def sorting_bytes(size: int, rows: int) -> int:
    """The memory that sorting takes: the rows twice, and two 16-byte entries for each."""
    return 2 * size + 32 * rows


class RunBuffer:
    """Gathers rows in input order, and passes each full load to `spill`, sorted, with its number."""

    def __init__(self, run_bytes: int, spill: Callable[[int, bytes], None], first_bytes: int = 0) -> None:
        self._most_bytes, self._spill = run_bytes, spill
        self._run_bytes = min(first_bytes or run_bytes, run_bytes)
        self._pieces: list[bytes] = []
        self._size = self._rows = 0
        self._numbers = itertools.count()

    def add(self, rows: Rows) -> Callable[[], None] | None:
        """When the buffer is full, returns the work of spilling it, which may run beside later calls."""
        self._pieces.append(rows.data)
        self._size += len(rows.data)
        self._rows += rows.number
        return self.take() if sorting_bytes(self._size, self._rows) >= self._run_bytes else None

    def take(self) -> Callable[[], None]:
        work = partial(self._sort, next(self._numbers), self._pieces, self._rows)
        self._pieces, self._size, self._rows = [], 0, 0
        self._run_bytes = min(self._run_bytes * 33 // 32, self._most_bytes)
        return work

    def _sort(self, number: int, pieces: list[bytes], rows: int) -> None:
        data = b"".join(pieces)
        pieces.clear()
        if rows:
            self._spill(number, sort_rows(data, rows))


@dataclass(frozen=True)
class Run:
    rows: Extent
    index: Extent


@dataclass(frozen=True)
class KeyRange:
    """The keys from `low` up to `high`, where empty means open, and the stretch of each run that has them."""

    low: bytes
    high: bytes
    extents: list[tuple[int, int, int]]

    @property
    def size(self) -> int:
        return sum(end - start for start, _, end in self.extents)

    @classmethod
    def whole(cls, extents: Sequence[Extent]) -> KeyRange:
        return cls(b"", b"", [(start, start, end) for start, end in extents])


class Shuffle:
    """Sorted runs and their indexes, all on disk. Rows with equal keys come back in their runs' order."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._file = SpillFile(budget.tmp_dir)
        self._runs: dict[Rank, Run] = {}
        self._block_bytes = min(budget.batch_bytes // 128 + 1, MAX_BLOCK_BYTES)
        self._fan_in = max(2, min(MAX_FAN_IN, budget.run_bytes // (4 * self._block_bytes)))

    def close(self) -> None:
        self._file.close()

    def add_run(self, rank: Rank, sorted_rows: bytes) -> None:
        """Any thread may call this."""
        if sorted_rows:
            rows = self._file.append(sorted_rows)
            self._runs[rank] = Run(
                rows, self._file.append(index_rows(sorted_rows, self._block_bytes, rows.start))
            )

    def buffer(self, *rank: int) -> RunBuffer:
        """A buffer whose runs rank after `rank`. They start small, to be sorted in the cache, and grow."""
        return RunBuffer(
            self._budget.run_bytes, lambda number, rows: self.add_run((*rank, number), rows), FIRST_RUN_BYTES
        )

    def compactions(self) -> list[Callable[[], None]]:
        """Work that leaves fewer runs. Do it, on any threads, and ask again until there is none."""
        ranks = sorted(self._runs)
        excess = len(ranks) - self._fan_in
        if excess <= 0:
            return []
        width = min(max(self._fan_in // 8, -(-len(ranks) // self._fan_in), 2), self._fan_in)
        starts = range(0, len(ranks) - 1, width)[: -(-excess // (width - 1))]
        return [partial(self._compact, ranks[start : start + width]) for start in starts]

    def _compact(self, ranks: list[Rank]) -> None:
        extents = [self._runs.pop(rank).rows for rank in ranks]
        rows = self._file.reserve(sum(end - start for start, end in extents))
        offset, index = rows.start, []
        for merged in self.merge(KeyRange.whole(extents)):
            self._file.write_at(offset, merged)
            index.append(index_rows(merged, self._block_bytes, offset))
            offset += len(merged)
        self._runs[ranks[0]] = Run(rows, self._file.append(b"".join(index)))

    def _ranked_runs(self) -> list[Run]:
        return [run for _, run in sorted(self._runs.items())]

    def everything(self) -> KeyRange:
        return KeyRange.whole([run.rows for run in self._ranked_runs()])

    @property
    def range_bytes(self) -> int:
        """Each run is read from a block before the range, so ranges grow with the number of runs."""
        return max(self._budget.batch_bytes * 7 // 8, 2 * len(self._runs) * self._block_bytes)

    def key_ranges(self, whole_groups: bool) -> Iterator[KeyRange]:
        """At least one range, each of about a batch unless a group is larger, in key order."""
        runs = self._ranked_runs()
        by_start = sorted((run.rows.start, position) for position, run in enumerate(runs))
        starts = [start for start, _ in by_start]
        wanted = self.range_bytes
        extents: dict[int, tuple[int, int, int]] = {}
        low, previous, size = b"", b"", 0
        for index in self.merge(KeyRange.whole([run.index for run in runs]), MAX_BLOCK_BYTES):
            for group, order, block in split_rows(index):
                key = group if whole_groups else group + order
                if size >= wanted and key != previous:
                    yield KeyRange(low, key, [extent for _, extent in sorted(extents.items())])
                    extents = {position: (last, last, end) for position, (_, last, end) in extents.items()}
                    low, size = key, 0
                base, start, end = _BLOCK.unpack(block)
                position = by_start[bisect_right(starts, base) - 1][1]
                first = extents[position][0] if position in extents else base + start
                extents[position] = first, base + start, base + end
                previous, size = key, size + end - start
        yield KeyRange(low, b"", [extent for _, extent in sorted(extents.items())])

    def merge(self, keys: KeyRange, batch_bytes: int | None = None) -> Iterator[bytes]:
        """The range's rows in key order, a batch at a time."""
        batch_bytes = min(batch_bytes or self._budget.batch_bytes, keys.size)
        read_bytes = max(batch_bytes // max(len(keys.extents), 1), self._block_bytes)
        merger = Merger(self._file.fileno(), keys.extents, keys.low, keys.high, read_bytes)
        while True:
            check_cancelled()
            with self._file.explaining_errors():
                rows = merger.read(batch_bytes)
            if not rows:
                return
            yield rows
