"""Sharing a step's input among its map tasks, and putting their output back in the input's order."""

import itertools
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from wikiflow.core.budget import MB
from wikiflow.core.progress import Progress
from wikiflow.core.source import Source, Split, small_ones_gathered
from wikiflow.core.spill import Extent, SpillFile

MIN_TASK_BYTES = MB // 2
SPLITS_PER_TASK = 8
FAIR_EXCESS = 1.3  # how much more than its share one task may have
SMALL_FILE_BYTES, BUNDLE_BYTES, BUNDLE_FILES = 64 << 10, 128 << 10, 16

Bundle = list[Callable[[], Any]]  # each gives a batch


def stretches(source: Source, workers: int) -> tuple[list[list[Split]], int]:
    """The input as a stretch of adjoining splits for each task, and how many tasks it is worth.

    There are fewer stretches than that where it can't be cut evenly, as with gzip or a pipe.
    """
    total = source.size
    tasks = min(workers, total // MIN_TASK_BYTES + 1) if total else workers
    splits = source.splits(total // (tasks * SPLITS_PER_TASK) + 1 if total and tasks > 1 else None)
    ends = itertools.accumulate(split.size for split in splits)
    owners = [
        (2 * end - split.size) * tasks // (2 * total + 1) for split, end in zip(splits, ends, strict=True)
    ]
    grouped = itertools.groupby(zip(owners, splits, strict=True), lambda owned: min(owned[0], tasks - 1))
    return [[split for _, split in stretch] for _, stretch in grouped] or [[]], tasks


def is_fair(parts: Sequence[Sequence[Split]], tasks: int) -> bool:
    sizes = [sum(split.size for split in part) for part in parts]
    return tasks == 1 or 0 < max(sizes) * tasks <= FAIR_EXCESS * sum(sizes)


def bundles_of(splits: Sequence[Split], chunk_bytes: int, progress: Progress) -> Iterator[Bundle]:
    """Small files travel together, since each message makes a worker wait. Any other chunk goes alone."""
    for some in small_ones_gathered(splits, SMALL_FILE_BYTES, BUNDLE_BYTES):
        held: Bundle = []
        for split in some:
            for number, chunk in enumerate(split.chunks(chunk_bytes)):
                progress.advance(chunk.stored_bytes)
                held.append(chunk.parse)
                if number or len(some) == 1 or len(held) == BUNDLE_FILES:
                    yield held
                    held = []
        if held:
            yield held


class Feed:
    """One task's input. `turn` is the place, in the whole input's order, of what the task now works on."""

    def __init__(self, inputs: Iterator[Any], turn: int) -> None:
        self.inputs, self.turn = inputs, turn


class Dealer:
    """Deals one stream of chunks to whichever task asks next. Each deal is a turn."""

    def __init__(self, chunks: Iterator[Bundle], turn_over: Callable[[int], None]) -> None:
        self._chunks, self._turn_over = chunks, turn_over
        self._turns = itertools.count()
        self._lock = threading.Lock()

    def feed(self) -> Feed | None:
        """None if nothing is left, so that no process is started for it."""
        feed = Feed(iter(()), -1)
        dealt = self._deal(feed)
        if first := next(dealt, None):
            feed.inputs = itertools.chain([first], dealt)
            return feed
        self._turn_over(feed.turn)
        return None

    def _deal(self, feed: Feed) -> Iterator[Any]:
        while True:
            with self._lock:
                feed.turn, chunk = next(self._turns), next(self._chunks, None)
            if chunk is None:
                return
            yield chunk
            self._turn_over(feed.turn)


class InTurn:
    """Writes blocks in the order of their turns. Those that come early wait on disk."""

    def __init__(self, write: Callable[[bytes], None], waiting_room: SpillFile) -> None:
        self._write, self._file = write, waiting_room
        self._waiting: dict[int, list[Extent]] = defaultdict(list)
        self._over: set[int] = set()
        self._turn = 0
        self._lock = threading.Lock()

    def add(self, turn: int, partition: int, block: bytes) -> None:
        with self._lock:
            if turn == self._turn:
                self._write(block)
            else:
                self._waiting[turn].append(self._file.append(block))

    def turn_over(self, turn: int) -> None:
        with self._lock:
            self._over.add(turn)
            while self._turn in self._over:
                self._over.remove(self._turn)
                self._turn += 1
                for extent in self._waiting.pop(self._turn, ()):
                    self._write(self._file.read(extent))
