"""Boiling an output of any size down to the few numbers that a fit or a plot needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import numpy.typing as npt
import polars as pl

from wikiflow.analysis.ranking import detached
from wikiflow.core.counters import count, report_bad
from wikiflow.core.errors import InputError
from wikiflow.core.step import Batches, Flow, Node, Step
from wikiflow.formats.as_text import in_seconds
from wikiflow.formats.inputs import Inputs, source_of
from wikiflow.formats.missing import MISSING_WORDS
from wikiflow.formats.reader import Reader, Select

Floats = npt.NDArray[np.float64]

MAX_TYPES = 60
BINS_A_DOUBLING = 16
EDGES = np.arange(-20 * BINS_A_DOUBLING, 40 * BINS_A_DOUBLING + 1) / BINS_A_DOUBLING  # log2 seconds
CENTRES = (EDGES[:-1] + EDGES[1:]) / 2
_EXACT_SECONDS = 1024  # below this, one second is a noticeable part of a bin
_MISSING = ["", *MISSING_WORDS]


@dataclass(frozen=True)
class Durations:
    counts: Floats  # at each of CENTRES
    zeros: int
    whole_seconds: bool

    @property
    def positive(self) -> int:
        return round(float(self.counts.sum()))

    def __add__(self, other: Durations) -> Durations:
        whole_seconds = self.whole_seconds or other.whole_seconds
        return Durations(self.counts + other.counts, self.zeros + other.zeros, whole_seconds)

    @classmethod
    def of(cls, tallied: pl.DataFrame) -> Durations:
        """From `value`s that went through `binned`, with their numbers `n`."""
        positive = tallied.filter(pl.col("value") > 0)
        seconds, numbers = positive["value"].to_numpy(), positive["n"].to_numpy().astype(float)
        small = seconds < _EXACT_SECONDS
        # Whole seconds would be spikes on a log scale, so each is spread over the second around it.
        spread = small & bool((seconds[small] % 1 == 0).all())
        counts = np.histogram(np.log2(seconds[~spread]), EDGES, weights=numbers[~spread])[0]
        each_second = np.bincount(seconds[spread].astype(int), numbers[spread], minlength=1)
        counts += np.diff(np.interp(2**EDGES, np.arange(len(each_second)) + 0.5, each_second.cumsum()))
        return cls(counts, int(tallied.filter(value=0)["n"].sum()), bool(spread.any()))


def binned(seconds: pl.Series) -> pl.Series:
    """The middle of each one's bin, except for small whole numbers, which stay."""
    values = seconds.to_numpy()
    kept = (values < _EXACT_SECONDS) & (values == np.floor(values))
    bins = (np.log2(values.clip(2 ** CENTRES[0], 2 ** CENTRES[-1])) - EDGES[0]) * BINS_A_DOUBLING
    return pl.Series("value", np.where(kept, values, (2**CENTRES)[bins.astype(np.int64)]))


def columns_and_type(inputs: Inputs, *columns: str, times: Sequence[str] = ()) -> Node:
    """These columns, and `type` as text. Among several inputs, one that has no `type` is of the type ""."""

    def select(reader: Reader) -> dict[str, Select]:
        selected = {name: Select(reader.column(name), name in times) for name in (*columns, *times)}
        return selected | ({"type": Select(label)} if (label := reader.find_column("type")) else {})

    def typed(batch: pl.DataFrame) -> pl.DataFrame:
        label = pl.col("type").cast(pl.String).fill_null("") if "type" in batch.columns else pl.lit("")
        return batch.with_columns(type=label)

    return Step(source_of(inputs.readers, select), mapper=typed)


def with_numbers(batch: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """The rows in which these columns are numbers from zero up, with them as floats."""
    for name in columns:
        column = in_seconds(batch[name])
        if not (column.dtype.is_numeric() or column.dtype == pl.String):
            raise InputError(f"Column {name!r} holds {column.dtype}, not numbers. Save it as seconds.")
        numbers = column.cast(pl.Float64, strict=False)
        good = (numbers.is_finite() & (numbers >= 0)).fill_null(False)
        if not good.all():
            texts = column.cast(pl.String).str.strip_chars().fill_null("")
            numbers = texts.cast(pl.Float64, strict=False)
            good, missing = (numbers.is_finite() & (numbers >= 0)).fill_null(False), texts.is_in(_MISSING)
            bad = texts.filter(~good & ~missing)
            count(f"dropped: no {name}", int(missing.sum()))
            report_bad(len(bad), (f"column {name}: {text[:80]!r} is no number from 0 up" for text in bad))
            batch, numbers = batch.filter(good), numbers.filter(good)
        batch = batch.with_columns(numbers)
    return batch


def tally(flow: Flow, rows: Node, counted: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
    """`counted` turns a batch into `type`, other keys, and a number `n`. It is added up over batches."""
    return flow.collect(Step(rows, mapper=counted, reducer=_add_up, name="histogram"))


def _add_up(batches: Batches) -> Batches:
    held: list[pl.DataFrame] = []
    for batch in batches:
        held.append(batch)
        if len(held) > 64 or batch["type"].n_unique() > MAX_TYPES:
            held = [_totals(held)]
    yield _totals(held)


def _totals(frames: list[pl.DataFrame]) -> pl.DataFrame:
    rows = pl.concat(frames)
    if rows["type"].n_unique() > MAX_TYPES:
        raise InputError(
            f"The column `type` has more than {MAX_TYPES} values. Drop it, or keep some types only."
        )
    return rows.group_by(pl.exclude("n"), maintain_order=True).agg(pl.col("n").sum())


def by_type(tallied: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """In the order in which the types first come."""
    if not tallied.height:
        raise InputError("The input has no rows to look at.")
    return {label: rows for (label,), rows in tallied.partition_by("type", as_dict=True).items()}


def count_values(types: pl.Series, values: pl.Series) -> pl.DataFrame:
    rows = pl.DataFrame({"type": types, "value": values})
    if len(types) and (types == types[0]).all():  # the usual case, and much the faster
        distinct, numbers = np.unique(values.to_numpy(), return_counts=True)
        return pl.DataFrame({"type": types[0], "value": distinct, "n": numbers})
    return detached(rows.group_by("type", "value", maintain_order=True).agg(n=pl.len().cast(pl.Int64)))


def _count_gaps(batch: pl.DataFrame, column: str) -> pl.DataFrame:
    gaps = with_numbers(batch, column)
    return count_values(gaps["type"], binned(gaps[column]))


def intertimes(flow: Flow, inputs: Inputs, column: str) -> dict[str, Durations]:
    """The gaps of each type."""
    tallied = tally(flow, columns_and_type(inputs, column), partial(_count_gaps, column=column))
    return {label: Durations.of(rows) for label, rows in by_type(tallied).items()}
