"""The rows of a join, once both sides' keys are numbered. Both ways of joining end here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import numpy.typing as npt
import polars as pl

from wikiflow.core.counters import count
from wikiflow.core.groups import filtered, only
from wikiflow.core.picking import PICKED_BYTES, Pickable, Positions
from wikiflow.core.step import Batches

How = Literal["inner", "left", "right", "full", "semi", "anti"]
Side = Literal["left", "right"]
Ids = npt.NDArray[np.int32]

SIDES: tuple[Side, Side] = ("left", "right")
LEFTOVER_ROWS = 1 << 17


@dataclass(frozen=True)
class JoinPlan:
    """Both sides have the key columns under the same names and types, and no other name in common."""

    how: How
    keys: Sequence[str]
    schemas: Mapping[Side, Mapping[str, pl.DataType]]

    @property
    def pairs_rows(self) -> bool:
        return self.how not in ("semi", "anti")

    @property
    def schema(self) -> dict[str, pl.DataType]:
        return {**self.schemas["left"], **self.schemas["right"]}

    @cached_property
    def carriers(self) -> dict[Side, dict[str, str]]:
        """The shuffled column for each of a side's. A right one rides in a left one of its type."""
        left, right = self.schemas["left"], self.schemas["right"]
        free = {name: dtype for name, dtype in left.items() if name not in self.keys}
        riding = {}
        for name, dtype in right.items():
            fitting = (other for other in free if free[other] == dtype and name not in self.keys)
            riding[name] = next(fitting, name)
            free.pop(riding[name], None)
        return {"left": {name: name for name in left}, "right": riding}

    @property
    def carrier_schema(self) -> dict[str, pl.DataType]:
        return {new: self.schemas[side][old] for side in SIDES for old, new in self.carriers[side].items()}

    def keeps_unmatched(self, side: Side) -> bool:
        return self.how in ((side, "full", "anti") if side == "left" else (side, "full"))

    def held_columns(self, side: Side) -> list[str]:
        """The keys come from the other side, unless this side's rows can be written alone."""
        alone = self.keeps_unmatched(side) or (side == "left" and not self.pairs_rows)
        return [name for name in self.schemas[side] if alone or name not in self.keys]

    def unmatched(self, side: Side, number: int) -> None:
        count(f"{side} rows unmatched", number)

    def padded(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With all the output's columns, empty where these rows have none."""
        absent = [pl.lit(None, dtype).alias(name) for name, dtype in self.schema.items() if name not in rows]
        return (rows.with_columns(absent) if absent else rows)[list(self.schema)]

    def with_key(self, batch: pl.DataFrame, ids: Ids) -> Ids:
        """An empty key matches nothing."""
        for column in (batch[name] for name in self.keys):
            if column.has_nulls():
                ids = np.where(column.is_null().to_numpy(), np.int32(-1), ids)
            if column.dtype == pl.String and (empty := column == "").any():
                ids = np.where(empty.fill_null(False).to_numpy(), np.int32(-1), ids)
        return ids


class HeldRows:
    """Rows of one side, in memory. `ids` number their keys from 0 up to `keys`. Any thread may match."""

    def __init__(self, plan: JoinPlan, side: Side, rows: Pickable, ids: Ids, keys: int) -> None:
        self._plan, self._side, self._rows, self._ids = plan, side, rows, ids
        self._other: Side = "left" if side == "right" else "right"
        self._hit = np.zeros(keys + 1, np.bool_)  # the last is for id -1
        self._unique = ids.size == keys and bool((ids[1:] > ids[:-1]).all())
        if not self._unique:
            self._sizes = np.bincount(ids, minlength=keys + 1).astype(np.int32)
            self._starts = np.cumsum(self._sizes, dtype=np.int32) - self._sizes
            self._by_key = np.argsort(ids, kind="stable").astype(np.uint32)

    def match(self, batch: pl.DataFrame, ids: Ids) -> Batches:
        """The output for rows of the other side, whose keys have these ids, or -1. At least one batch."""
        plan = self._plan
        self._hit[ids.astype(np.intp)] = True
        found = ids >= 0 if self._unique else self._sizes[ids] > 0
        missing = batch.height - int(np.count_nonzero(found))
        plan.unmatched(self._other, missing)
        if not plan.pairs_rows:
            wanted = found if plan.how == "semi" else ~found
            yield (filtered(batch, wanted) if self._other == "left" else pl.DataFrame(schema=plan.schema))
        elif self._unique and plan.keeps_unmatched(self._other):
            yield from self._paired(batch, np.minimum(ids.view(np.uint32), self._ids.size))
        else:
            yield from self._pairs(
                *((filtered(batch, found), ids.compress(found)) if missing else (batch, ids))
            )
            if missing and plan.keeps_unmatched(self._other):
                yield plan.padded(filtered(batch, ~found))

    def _pairs(self, batch: pl.DataFrame, ids: Ids) -> Batches:
        if self._unique or not ids.size:
            yield from self._paired(batch, ids.view(np.uint32))
            return
        sizes = self._sizes[ids]
        ends = np.cumsum(sizes, dtype=np.int64)
        offsets = self._starts[ids] - (ends - sizes)
        row_bytes = batch.estimated_size() / batch.height + 16 * len(self._plan.schema)
        for start, end in _slices(int(ends[-1]), int(PICKED_BYTES / row_bytes) + 1):
            low, high = np.searchsorted(ends, [start, end - 1], side="right")
            rows = np.arange(low, high + 1, dtype=np.uint32)
            rows = np.repeat(rows, np.diff(np.minimum(ends[low : high + 1], end), prepend=start))
            held = self._by_key[offsets[rows] + np.arange(start, end)]
            yield from self._paired(batch[pl.Series(rows)], held)

    def _paired(self, batch: pl.DataFrame, held: Positions) -> Batches:
        start = 0
        for height, picked in self._rows.pick(held):
            values = [column for column in picked.iter_columns() if column.name not in self._plan.keys]
            yield only(batch.slice(start, height).hstack(values), list(self._plan.schema))
            start += height

    def leftovers(self) -> Batches:
        """The output for the held rows, once all the other side has been matched."""
        plan = self._plan
        matched = self._hit[self._ids]
        plan.unmatched(self._side, matched.size - int(np.count_nonzero(matched)))
        semi = plan.how == "semi" and self._side == "left"
        if semi or plan.keeps_unmatched(self._side):
            for start, end in _slices(matched.size, LEFTOVER_ROWS):
                positions = (np.flatnonzero(matched[start:end] == semi) + start).astype(np.uint32)
                yield from (plan.padded(rows) for _, rows in self._rows.pick(positions))


def _slices(size: int, step: int) -> Iterator[tuple[int, int]]:
    return ((start, min(start + step, size)) for start in range(0, size, step))
