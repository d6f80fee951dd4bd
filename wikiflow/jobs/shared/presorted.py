"""--sorted: taking events as they come, and stopping if they are out of order."""

import itertools
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt
import polars as pl

from wikiflow.core.errors import InputError
from wikiflow.core.groups import group_starts, with_previous
from wikiflow.core.step import Batches

FRACTION_LOOKAHEAD = 10_000

Hashes = npt.NDArray[np.uint64]


class _SeenKeys:
    """Eight bytes for each key, in a few sorted arrays of falling size."""

    def __init__(self) -> None:
        self._levels: list[Hashes] = []

    def first_repeat(self, hashes: Hashes) -> int | None:
        """Add keys, and return the position of the first that was seen before."""
        order = np.argsort(hashes, kind="stable")
        added = hashes[order]
        repeated = np.zeros(added.size, np.bool_)
        repeated[1:] = added[1:] == added[:-1]
        for level in self._levels:
            repeated |= level.take(np.searchsorted(level, added), mode="clip") == added
        while self._levels and self._levels[-1].size <= 2 * added.size:
            added = np.concatenate([self._levels.pop(), added])
            added.sort(kind="stable")
        if added.size:
            self._levels.append(added)
        return int(order[repeated].min()) if repeated.any() else None


def check_order(batches: Batches, keys: Sequence[str], shown: Sequence[str]) -> Batches:
    seen = _SeenKeys()
    before = 0
    for batch, previous in with_previous(batches):
        first = group_starts(batch, keys, previous)
        times = batch["timestamp"].to_physical().to_numpy()
        earlier = times[:1] if previous is None else previous["timestamp"].to_physical().to_numpy()
        (backwards,) = np.nonzero((np.diff(times, prepend=earlier) < 0) & ~first)
        (starts,) = np.nonzero(first)
        repeat = seen.first_repeat(batch[list(keys)][starts].hash_rows().to_numpy())
        faults = [(int(row), "time runs backwards") for row in backwards[:1]]
        faults += [] if repeat is None else [(int(starts[repeat]), "a key comes back")]
        if faults:
            row, fault = min(faults)
            event = ", ".join(f"{name} {batch[name][row]}" for name in (*shown, "timestamp"))
            raise InputError(
                f"The input is not sorted: {fault} at event {before + row + 1:,} ({event}). "
                "Leave out --sorted."
            )
        before += batch.height
        yield batch


def find_fractions(batches: Batches) -> tuple[bool, Batches]:
    """Whether the first times have fractions, which settles the output's type; and the same batches."""
    head: list[pl.DataFrame] = []
    while sum(map(len, head)) < FRACTION_LOOKAHEAD and (batch := next(batches, None)) is not None:
        head.append(batch)
    batches = itertools.chain(head, batches)
    if _has_fraction(pl.concat(head).head(FRACTION_LOOKAHEAD)):
        return True, batches
    return False, map(_whole_seconds, batches)


def _has_fraction(batch: pl.DataFrame) -> bool:
    times = batch["timestamp"].to_physical().to_numpy()
    return bool((times // 1_000_000 * 1_000_000 != times).any())


def _whole_seconds(batch: pl.DataFrame) -> pl.DataFrame:
    if _has_fraction(batch):
        raise InputError(
            f"A time has a fraction of a second, though the first {FRACTION_LOOKAHEAD:,} had none. "
            "Leave out --sorted."
        )
    return batch
