"""Figures for a paper. Only `wikiflow plot` imports this, since it needs matplotlib."""

import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO

import matplotlib
import numpy as np
import polars as pl
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wikiflow.analysis.histograms import BINS_A_DOUBLING, EDGES, Durations
from wikiflow.analysis.mixture import MIN_GAPS, Mixture, density
from wikiflow.analysis.summaries import Clients, Sessions
from wikiflow.analysis.units import TIME_UNITS, spoken

WIDTH = 7.0  # inches: the two columns of a page
BARS, ACCENT, INK, FAINT = "#b9c7d6", "#0072b2", "#1a1a1a", "#666666"
THRESHOLD = "#d55e00"
COMPONENT_COLOURS = {"short": "#cc79a7", "within": ACCENT, "between": "#009e73", "break": "#e69f00"}
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.linewidth": 0.7,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.6,
    "legend.edgecolor": "none",
    "legend.framealpha": 0.9,
    "legend.fontsize": 8,
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.w_pad": 0.07,
    "figure.constrained_layout.h_pad": 0.07,
    "savefig.dpi": 200,
    "text.parse_math": False,  # a label may have dollar signs
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "wikiflow",
}
_NO_DATE = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


@contextmanager
def drawing(stream: BinaryIO, format: str, title: str | None) -> Iterator[Figure]:
    """A figure to draw on, which is then written. The same drawing gives the same bytes."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("once", "Glyph")
        figure = Figure()
        yield figure
        if title:
            figure.suptitle(title, fontweight="bold")
        figure.savefig(stream, format=format, metadata=_NO_DATE[format])


def draw_intertimes(figure: Figure, panels: Mapping[str, tuple[Durations, Mixture]]) -> None:
    figure.set_size_inches(WIDTH, 1.1 + 2.1 * len(panels))
    grid = figure.subplots(len(panels), 1, sharex=True, squeeze=False)[:, 0]
    span = _span([gaps for gaps, _ in panels.values()], at_least=TIME_UNITS["year"])
    for axes, (label, (gaps, mixture)) in zip(grid, panels.items(), strict=True):
        bar_width = _histogram(axes, gaps, span)
        _draw_mixture(axes, mixture, span, bar_width)
        axes.set(title=label, ylabel="share of gaps")
        zeros = f"; {gaps.zeros:,} of zero left out" if gaps.zeros else ""
        verdict = (
            "" if mixture.threshold else "; too few to fit" if gaps.positive < MIN_GAPS else "; no valley"
        )
        _note(axes, f"{gaps.positive:,} gaps{zeros}{verdict}")
    grid[-1].set_xlabel("time between events (log scale)")


def draw_sessions(figure: Figure, panels: Mapping[str, Sessions]) -> None:
    figure.set_size_inches(WIDTH, 0.7 + 2.2 * len(panels))
    grid = figure.subplots(len(panels), 2, sharex="col", squeeze=False, width_ratios=[3, 2])
    span = _span([sessions.durations for sessions in panels.values()], at_least=TIME_UNITS["day"])
    for (left, right), (label, sessions) in zip(grid, panels.items(), strict=True):
        durations = sessions.durations
        _histogram(left, durations, span)
        left.set(title=label, ylabel="share of sessions")
        _note(left, f"{durations.positive:,} sessions; {durations.zeros:,} of no length left out")
        _draw_tail(right, sessions.sizes, "sessions")
    grid[-1, 0].set_xlabel("duration (log scale)")
    grid[-1, 1].set_xlabel("events in a session")


def draw_clients(figure: Figure, clients: Clients) -> None:
    rows: Any = [["busiest", "tail"]] + ([] if clients.timeline is None else [["timeline", "timeline"]])
    figure.set_size_inches(WIDTH, 1.4 + 1.9 * len(rows))
    grid = figure.subplot_mosaic(rows, height_ratios=[2, 1][: len(rows)])
    axes, busiest = grid["busiest"], clients.busiest
    names = [name if len(name) <= 43 else "…" + name[-42:] for name in busiest["ip"].fill_null("")]
    bars = axes.barh(range(len(names)), busiest["count"], tick_label=names, color=ACCENT, height=0.7)
    axes.bar_label(bars, fmt="{:,.0f}", padding=2, fontsize=7.5, color=FAINT)
    axes.set(title="Busiest clients", xlabel="requests", xticks=[], ylim=(max(len(names), 5) - 0.4, -0.6))
    axes.margins(x=0.2)
    axes.spines["bottom"].set_visible(False)
    axes.tick_params(axis="y", length=0, labelsize=8)
    _draw_tail(grid["tail"], clients.sizes, "clients")
    grid["tail"].set(title="All clients", xlabel="requests from a client")
    if clients.timeline is not None:
        _draw_timeline(grid["timeline"], clients.timeline)


def _span(all_durations: list[Durations], at_least: float) -> tuple[int, int]:
    """Whole doublings that hold all the data, and all the units from a second up to `at_least`."""
    (filled,) = np.nonzero(np.sum([durations.counts for durations in all_durations], axis=0))
    bounds = [-1, math.log2(at_least) + 1, *EDGES[filled], *EDGES[filled + 1]]
    return math.floor(min(bounds)), math.ceil(max(bounds))


def _histogram(axes: Axes, durations: Durations, span: tuple[int, int]) -> float:
    """Returns a bar's width, in doublings."""
    bins = BINS_A_DOUBLING // (1 if durations.positive < 500 else 2 if durations.positive < 20_000 else 4)
    shares = durations.counts.reshape(-1, bins).sum(axis=1) / max(durations.positive, 1)
    width = bins / BINS_A_DOUBLING
    lefts = EDGES[:-1:bins]
    axes.bar(
        lefts[shares > 0],
        shares[shares > 0],
        width,
        align="edge",
        color=BARS,
        edgecolor="white",
        linewidth=0.3,
    )
    units = {name: math.log2(seconds) for name, seconds in TIME_UNITS.items()}
    axes.set_xticks(list(units.values()), list(units))
    axes.set_xlim(span)
    axes.set_ylim(0, 1.15 * shares.max() or 1)
    axes.tick_params(labelbottom=True)
    axes.yaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(_percent)
    axes.grid(axis="x")
    return width


def _draw_mixture(axes: Axes, mixture: Mixture, span: tuple[int, int], bar_width: float) -> None:
    if not mixture.components:
        return
    at = np.linspace(*span, 600)
    whole = bar_width * density(mixture.components, at)
    axes.plot(at, whole, color=INK, linewidth=1.3, zorder=2.1, label="mixture")
    axes.set_ylim(0, max(axes.get_ylim()[1], 1.1 * whole.max()))
    for name, component in zip(mixture.names, mixture.components, strict=True):
        if len(mixture.components) > 1:
            label = f"{name}: {spoken(2**component.mean)}, {component.weight:.0%}"
            colour = COMPONENT_COLOURS.get(name)
            axes.plot(at, bar_width * component.density(at), "--", color=colour, linewidth=1.1, label=label)
    if mixture.threshold is not None:
        axes.axvline(mixture.threshold, color=THRESHOLD, linewidth=1.1)
        axes.annotate(
            f"threshold\n{spoken(2**mixture.threshold)}",
            (mixture.threshold, 0.97),
            xycoords=axes.get_xaxis_transform(),
            xytext=(4, 0),
            textcoords="offset points",
            color=THRESHOLD,
            va="top",
        )
    crowded_right = whole[-len(at) // 4 :].max() > max(whole[: len(at) // 4].max(), whole.max() / 2)
    axes.legend(loc="upper left" if crowded_right else "upper right")


def _draw_tail(axes: Axes, sizes: pl.DataFrame, things: str) -> None:
    """The share that is at least as large, on log scales: it shows a heavy tail without the noise of bins."""
    rows = sizes.filter(pl.col("value") > 0).sort("value")
    shares = rows["n"].cum_sum(reverse=True) / sizes["n"].sum()
    axes.plot(
        rows["value"],
        shares,
        color=ACCENT,
        linewidth=1.3,
        drawstyle="steps-pre",
        marker="." * (len(rows) < 30),
    )
    axes.set(xscale="log", yscale="log", ylabel="share with at least as many")
    axes.set_xlim(0.85, max(axes.get_xlim()[1], 12))
    axes.set_ylim(min(axes.get_ylim()[0], 0.09), 1.25)
    axes.xaxis.set_major_formatter(_short_number)
    axes.yaxis.set_major_formatter(_percent)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_minor_formatter(ticker.NullFormatter())
    axes.grid()
    _note(axes, f"{sizes['n'].sum():,} {things}")


def _draw_timeline(axes: Axes, timeline: pl.DataFrame) -> None:
    starts = timeline.to_series().dt.replace_time_zone(None).to_numpy()
    width = np.timedelta64(24 if timeline.columns[0].lower() == "day" else 1, "h")
    axes.bar(
        starts,
        timeline["count"],
        width,
        align="edge",
        color=BARS,
        edgecolor="white",
        linewidth=0.4 * (len(starts) < 200),
    )
    locator = dates.AutoDateLocator()  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, show_offset=False))  # type: ignore[no-untyped-call]
    axes.yaxis.set_major_formatter(_short_number)
    axes.set(title="Requests over time", ylabel="requests")
    _note(axes, " to ".join(dict.fromkeys(np.datetime_as_string(starts[[0, -1]], "D"))))
    axes.margins(x=0.01)
    axes.grid(axis="y")


def _note(axes: Axes, text: str) -> None:
    axes.set_title(text, loc="right", fontsize=8, fontweight="normal", color=FAINT)


def _percent(share: float, _: float) -> str:
    return np.format_float_positional(100 * share, precision=9, trim="-") + "%"


def _short_number(number: float, _: float) -> str:
    return f"{number / 1e6:g}M" if number >= 1e6 else f"{number / 1e3:g}k" if number >= 1e3 else f"{number:g}"
