"""Events in time order for each user or page: the keys, filters and duplicate handling that jobs share."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Literal, NamedTuple

import numpy as np
import numpy.typing as npt
import polars as pl

from wikiflow.core.counters import total
from wikiflow.core.groups import group_starts, only, where, with_previous
from wikiflow.core.options import option
from wikiflow.core.slices import Mask
from wikiflow.core.step import Batches, Flow, Key, Node, Step
from wikiflow.formats.inputs import Inputs
from wikiflow.formats.missing import missing_words
from wikiflow.formats.reader import FRACTIONAL_TIMES, plain_name
from wikiflow.formats.users import NO_ACCOUNT_IDS
from wikiflow.jobs.shared.event_columns import USUAL_NAMES, EventColumns
from wikiflow.jobs.shared.event_filters import EventFilter, FilterOptions
from wikiflow.jobs.shared.full_history import require_full_history
from wikiflow.jobs.shared.presorted import check_order, find_fractions

MICROSECONDS = 1_000_000

_ACCOUNT, _NAME = "\1account", "\1name"
_USER_ID_NAMES = {plain_name(name) for name in USUAL_NAMES["user_id"] if name != "AnonID"}

Microseconds = npt.NDArray[np.int64]


@dataclass(frozen=True, kw_only=True)
class EventOptions(FilterOptions):
    dim: Literal["user", "page"] = option("user", "Whose events to follow.")
    key: tuple[str, ...] = option((), "A column to follow, in place of the usual ones.", metavar="COL")
    time: str | None = option(None, "The time column, in place of the usual one.", metavar="COL")
    sorted: bool = option(False, "The input is grouped and in time order: check that, and don't sort.")


class Timeline(NamedTuple):
    """A batch of events, in order and without duplicates."""

    events: pl.DataFrame
    first: Mask  # no earlier event has its key
    gaps: Microseconds  # since the event before; meaningless where `first`
    fractional: bool  # whether the input's times have fractions

    def seconds(self, name: str, microseconds: Microseconds) -> pl.Series:
        return pl.Series(
            name, microseconds / MICROSECONDS if self.fractional else microseconds // MICROSECONDS
        )


@dataclass(frozen=True)
class Keys:
    shown: list[str]  # the columns that identify a key in the output
    grouped: list[str]
    user_id: str | None = None  # where 0 is MediaWiki's "no account"
    user_text: str | None = None  # the key of those with no id
    required: Sequence[str] = ()

    def keyed(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Hidden and anonymous users are different people, so their events are dropped and not grouped."""
        known = [batch[name].is_not_null() for name in self.required if batch[name].has_nulls()]
        if self.user_id:
            has_id = _is_account_id(batch[self.user_id])
            if self.user_text:
                names, ids = batch[self.user_text], batch[self.user_id]
                if ids.dtype == names.dtype == pl.String and (words := missing_words(ids)) is not None:
                    has_id, names = has_id & ~words, _masked(names, ~words | names.ne_missing(ids))
                batch = batch.hstack([_masked(names, ~has_id).alias(_NAME)])
                if _ACCOUNT in self.grouped:
                    batch = batch.hstack([_masked(ids, has_id).alias(_ACCOUNT)])
                has_id = has_id | names.is_not_null() if names.has_nulls() else pl.Series([True])
            known.append(has_id)
        known = [mask for mask in known if not mask.all()]
        return where(batch, reduce(operator.and_, known), "events with no key") if known else batch


def _masked(column: pl.Series, rows: pl.Series) -> pl.Series:
    return column.zip_with(rows, pl.Series([None], dtype=column.dtype))


def _is_account_id(ids: pl.Series) -> pl.Series:
    is_id = ids > 0 if ids.dtype.is_numeric() else ids >= "1"
    if not ids.dtype.is_numeric() and not is_id.all():
        is_id = ~ids.is_in(NO_ACCOUNT_IDS)
    return is_id.fill_null(False) if ids.has_nulls() else is_id


def _find_keys(columns: EventColumns, options: EventOptions) -> Keys:
    wiki = [columns.usual("wiki", "like the other inputs'")] if columns.any_has("wiki") else []
    if options.key:
        chosen = [columns.named(name) for name in options.key]
        columns.ids.update(chosen)
        names_wiki = any(plain_name(name) in map(plain_name, USUAL_NAMES["wiki"]) for name in chosen)
        shown = list(dict.fromkeys(chosen if names_wiki else [*wiki, *chosen]))
        ids = [name for name in chosen if plain_name(name) in _USER_ID_NAMES]
        named = any(plain_name(name) in map(plain_name, USUAL_NAMES["user_text"]) for name in chosen)
        if ids and named:
            return Keys(shown, shown, required=[name for name in chosen if name not in ids])
        return Keys(shown, shown, user_id=next(iter(ids), None), required=chosen)

    if options.dim == "user" and columns.has("user_id") and columns.has("user_text"):
        user_id, user_text = (columns.usual(role, keep_name=True) for role in ("user_id", "user_text"))
        columns.as_typed.add(user_id)
        kind = [columns.usual("user_kind")] if columns.any_has("user_kind") else []
        # Only in a table can an id be 0 or -1, and not empty, where there is no account.
        account = user_id if all(reader.kind == "revisions" for reader in columns.readers) else _ACCOUNT
        return Keys([*wiki, user_id, user_text, *kind], [*wiki, _NAME, account], user_id, user_text)

    roles = ("user_id", "user_text", "ip") if options.dim == "user" else ("page_id", "title")
    role = next(filter(columns.has, roles), roles[0])
    key = columns.usual(role, f"for --dim {options.dim}; name one with --key COL", keep_name=True)
    # A title without its prefix is shared by a page and its talk page.
    namespace = [columns.usual("namespace")] if role == "title" and columns.has("namespace") else []
    shown = [*wiki, *namespace, key]
    return Keys(shown, shown, key if plain_name(key) in _USER_ID_NAMES else None, required=[key])


class Events:
    """The inputs' events. `step` gives them to a reducer as timelines."""

    def __init__(self, flow: Flow, inputs: Inputs, options: EventOptions, keep: Sequence[str] = ()) -> None:
        columns = EventColumns(inputs.readers)
        self.keys = _find_keys(columns, options)
        self.rev_id = [columns.usual("rev_id")] if columns.any_has("rev_id") else []
        if options.time:
            columns.named(options.time, "timestamp")
        else:
            columns.usual("timestamp", "by any usual name; name one with --time COL")
        self.kept = [columns.named(name) for name in keep]
        self._carried = list(dict.fromkeys([*self.keys.grouped, *columns.wanted]))
        self._filter = EventFilter(columns, options)
        self._presorted = options.sorted
        self._source: Node = require_full_history(flow, columns, options.allow_partial)

    def step(self, name: str, reducer: Callable[[Iterator[Timeline]], Batches]) -> Step:
        keys, keep, carried, rev_id = self.keys, self._filter, self._carried, self.rev_id
        presorted = self._presorted

        def select(batch: pl.DataFrame) -> pl.DataFrame:
            return only(keys.keyed(keep(batch)), carried)

        def follow(batches: Batches) -> Batches:
            fractional = bool(total(FRACTIONAL_TIMES))
            if presorted:
                fractional, batches = find_fractions(check_order(batches, keys.grouped, keys.shown))
            return reducer(timelines(batches, keys.grouped, rev_id, fractional))

        return Step(
            self._source,
            mapper=select,
            group_by=[] if presorted else [Key(column, natural=True) for column in keys.grouped],
            sort_by=[] if presorted else [Key(column, natural=True) for column in ("timestamp", *rev_id)],
            reducer=follow,
            name=name,
        )


def timelines(
    batches: Batches, keys: Sequence[str], rev_id: Sequence[str], fractional: bool
) -> Iterator[Timeline]:
    """A revision that came twice now lies next to itself, and counts once."""
    for batch, previous in with_previous(batches):
        first = group_starts(batch, keys, previous)
        times = batch["timestamp"].cast(pl.Int64).to_numpy()
        gaps = np.empty_like(times)
        np.subtract(times[1:], times[:-1], out=gaps[1:])
        gaps[:1] = 0 if previous is None else times[:1] - previous["timestamp"].cast(pl.Int64)[0]
        if rev_id:
            new = (
                first
                | (gaps != 0)
                | group_starts(batch, rev_id, previous)
                | batch[rev_id[0]].is_null().to_numpy()
            )
            batch = where(batch, new, "duplicate revisions")
            if batch.height < new.size:
                first, gaps = first[new], gaps[new]
        yield Timeline(batch, first, gaps, fractional)
