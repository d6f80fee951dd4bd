"""Joining two inputs: in the mappers if one fits in memory, or else in a shuffle."""

import itertools
import pickle
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from wikiflow.core.errors import UsageError
from wikiflow.core.groups import group_starts, with_previous
from wikiflow.core.matching import SIDES, HeldRows, How, JoinPlan, Side
from wikiflow.core.options import nearest
from wikiflow.core.picking import BatchRows, PackedRows
from wikiflow.core.rowcodec import KeyIndex
from wikiflow.core.slices import Mask
from wikiflow.core.source import InMemory, Source
from wikiflow.core.spill import Extent, SpillFile
from wikiflow.core.step import Batches, Flow, Key, Node, Step

INDEX_BYTES_PER_ROW = 32

_IS_LEFT = "\1is left"

Schema = Mapping[str, pl.DataType]


def join(
    flow: Flow,
    left: Node,
    right: Node,
    on: Sequence[str | tuple[str, str]],
    how: How = "inner",
    may_hold: Sequence[Side] = ("left", "right"),
) -> Step:
    """The joined rows, in no promised order, in bounded memory however large a key is on both sides.

    `on` names each key column, or its (left, right) names. The output has the left side's columns, then
    the right's without its keys, with `_right` added to a name that clashes. An empty key matches nothing.
    Only the sides in `may_hold` are kept in memory. If one is, the step has no `group_by`, and where its
    keys are distinct an inner join gives one batch for each of the other side's, in the same order.
    """
    sides: dict[Side, Source] = {"left": _with_schema(flow, left), "right": _with_schema(flow, right)}
    pairs = [(key, key) if isinstance(key, str) else key for key in ([on] if isinstance(on, str) else on)]
    plan, names = _plan(sides["left"].known_schema or {}, sides["right"].known_schema or {}, pairs, how)

    def aligned(side: Side) -> Step:
        return Step(sides[side], mapper=partial(_align, names=names[side], schema=plan.schemas[side]))

    for side in sorted(may_hold, key=lambda side: (sides[side].size, side == "left")):
        if 0 < sides[side].size <= flow.spare_memory:
            stored = sides[side] = flow.store(sides[side])
            if stored.size + INDEX_BYTES_PER_ROW * stored.rows <= flow.spare_memory:
                batches = map(
                    partial(_align, names=names[side], schema=plan.schemas[side]), flow.batches(stored)
                )
                streamed = aligned("left" if side == "right" else "right")
                return _in_mappers(plan, side, batches, stored.rows, streamed)
    return Step(
        [Step(aligned(side), mapper=partial(_tagged, plan=plan, side=side)) for side in sides],
        group_by=[Key(name, natural=True) for name in plan.keys],
        sort_by=[_IS_LEFT],
        reducer=partial(_in_reducer, plan=plan, tmp_dir=flow.tmp_dir),
        name="join",
    )


def _with_schema(flow: Flow, node: Node) -> Source:
    return node if isinstance(node, Source) and node.known_schema is not None else flow.store(node)


def _plan(
    left: Schema, right: Schema, on: Sequence[tuple[str, str]], how: How
) -> tuple[JoinPlan, dict[Side, dict[str, str]]]:
    """The plan, and for each side the input column behind each of its columns."""
    keys = dict(on)
    if not keys or len(keys) < len(set(on)):
        raise UsageError("A join needs one or more key columns, each named once.")
    for side, schema, wanted in (("left", left, keys), ("right", right, keys.values())):
        for name in set(wanted) - set(schema):
            raise UsageError(f"The join's {side} side has no column {name!r}. {nearest(name, schema)}")
    key_types = {name: _common_type(name, left[name], right[other]) for name, other in keys.items()}
    right_names = dict(keys)
    for name in () if how in ("semi", "anti") else (name for name in right if name not in keys.values()):
        free = name
        while free in left or free in right_names or (free != name and free in right):
            free += "_right"
        right_names[free] = name
    schemas: dict[Side, Schema] = {
        "left": {**left, **key_types},
        "right": {**{new: right[old] for new, old in right_names.items()}, **key_types},
    }
    return JoinPlan(how, list(keys), schemas), {"left": {name: name for name in left}, "right": right_names}


def _common_type(name: str, left: pl.DataType, right: pl.DataType) -> pl.DataType:
    if left == right:
        return left
    if left.is_numeric() and right.is_numeric():
        return pl.concat(
            [pl.DataFrame(schema={name: t}) for t in (left, right)], how="vertical_relaxed"
        ).dtypes[0]
    if left.is_float() or right.is_float() or pl.Datetime in (left, right):
        raise UsageError(f"The key {name!r} is {left} on the left but {right} on the right. Make them alike.")
    return pl.String()


def _align(batch: pl.DataFrame, names: Mapping[str, str], schema: Schema) -> pl.DataFrame:
    columns = (batch[old].alias(new) for new, old in names.items())
    return pl.DataFrame([c if c.dtype == schema[c.name] else c.cast(schema[c.name]) for c in columns])


def _in_mappers(plan: JoinPlan, side: Side, batches: Batches, rows: int, streamed: Node) -> Step:
    index = KeyIndex({name: plan.schemas[side][name] for name in plan.keys}, rows)
    packed, ids = PackedRows({name: plan.schemas[side][name] for name in plan.held_columns(side)}), []
    holds_empty_key = False
    for batch in batches:
        ids.append(index.add(batch))
        holds_empty_key |= bool((plan.with_key(batch, ids[-1]) < 0).any())
        packed.add(batch)
    packed.finish()
    held = HeldRows(plan, side, packed, np.concatenate(ids), len(index))

    def match(batch: pl.DataFrame) -> Batches:
        found = index.find(batch)
        return held.match(batch, plan.with_key(batch, found) if holds_empty_key else found)

    matches = Step(streamed, mapper=match)
    return Step([matches, Step(InMemory([pl.DataFrame()]), mapper=lambda _: held.leftovers())], name="join")


def _tagged(batch: pl.DataFrame, plan: JoinPlan, side: Side) -> pl.DataFrame:
    own = {carrier: batch[name] for name, carrier in plan.carriers[side].items()}
    columns = (
        (own[name] if name in own else pl.Series(dtype=dtype).clear(batch.height)).alias(name)
        for name, dtype in plan.carrier_schema.items()
    )
    return pl.DataFrame([*columns, pl.Series(_IS_LEFT, np.full(batch.height, side == "left"))])


def _in_reducer(batches: Batches, plan: JoinPlan, tmp_dir: Path | None) -> Batches:
    """Each key's right rows come first. A batch's last key may go on in the next."""
    with closing(_OpenKey(plan, tmp_dir)) as open_key:
        for batch, previous, is_last in _marking_last(with_previous(batches)):
            first = group_starts(batch, plan.keys, previous)
            (starts,) = np.nonzero(first)
            begin, end = (int(starts[0]), int(starts[-1])) if starts.size else (batch.height, batch.height)
            end = batch.height if is_last else end
            yield from open_key.add(batch[:begin])
            if starts.size or previous is None:
                yield from open_key.finish()
                yield from _whole_keys(plan, batch[begin:end], first[begin:end])
                yield from open_key.add(batch[end:])
        yield from open_key.finish()


def _marking_last(
    batches: Iterator[tuple[pl.DataFrame, pl.DataFrame | None]],
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame | None, bool]]:
    current = next(batches, None)
    while current:
        following = next(batches, None)
        yield *current, following is None
        current = following


def _side(plan: JoinPlan, batch: pl.DataFrame, side: Side, names: Iterable[str]) -> pl.DataFrame:
    """These columns of one side's rows."""
    rows = batch[_IS_LEFT] if side == "left" else ~batch[_IS_LEFT]
    return pl.DataFrame([batch[plan.carriers[side][name]].filter(rows).alias(name) for name in names])


def _whole_keys(plan: JoinPlan, batch: pl.DataFrame, first: Mask) -> Batches:
    """Only the keys that have right rows are numbered, so that the usual one for each needs no sorting."""
    is_right = ~batch[_IS_LEFT].to_numpy()
    starts = np.flatnonzero(first)
    has_right = is_right.take(starts)
    numbers = np.cumsum(has_right, dtype=np.int32)
    ids = (numbers * has_right - 1).take(np.cumsum(first, dtype=np.int32) - 1)
    left = _side(plan, batch, "left", plan.schemas["left"])
    right = BatchRows(_side(plan, batch, "right", plan.held_columns("right")))
    held = HeldRows(plan, "right", right, ids.compress(is_right), int(numbers.max(initial=0)))
    yield from held.match(left, plan.with_key(left, ids.compress(~is_right)))
    yield from held.leftovers()


class _OpenKey:
    """One key that spans batches. Its right rows wait on disk, but for the latest."""

    def __init__(self, plan: JoinPlan, tmp_dir: Path | None) -> None:
        self._plan, self._tmp_dir = plan, tmp_dir
        self._file: SpillFile | None = None
        self._spilled: list[Extent] = []
        self._latest = pl.DataFrame(schema=plan.schemas["right"])
        self._matched = False

    def add(self, batch: pl.DataFrame) -> Batches:
        if not batch.height:
            return
        left, right = (_side(self._plan, batch, side, self._plan.schemas[side]) for side in SIDES)
        if right.height:
            if self._latest.height:
                self._file = self._file or SpillFile(self._tmp_dir)
                self._spilled.append(self._file.append(pickle.dumps(self._latest)))
            self._latest = right
        if left.height:
            ids = self._plan.with_key(left, np.zeros(left.height, np.int32))
            has_key = bool(ids[0] == 0)
            self._matched |= has_key
            for held in itertools.islice(self._held(), None if has_key and self._plan.pairs_rows else 1):
                yield from held.match(left, ids)

    def finish(self) -> Batches:
        if self._latest.height and not self._matched:
            for held in self._held():
                yield from held.leftovers()
        self._spilled, self._latest, self._matched = [], self._latest.clear(), False

    def _held(self) -> Iterator[HeldRows]:
        spilled = (pickle.loads(self._file.read(extent)) for extent in self._spilled if self._file)
        for rows in itertools.chain([self._latest], spilled):
            yield HeldRows(self._plan, "right", BatchRows(rows), np.zeros(rows.height, np.int32), 1)

    def close(self) -> None:
        if self._file:
            self._file.close()
