"""Looking at results: fitting them, and plotting them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from wikiflow.analysis import histograms, summaries
from wikiflow.analysis.histograms import Durations
from wikiflow.analysis.mixture import Mixture, fit_mixture
from wikiflow.core.counters import Tally, current_tally
from wikiflow.core.errors import UsageError
from wikiflow.core.extras import require
from wikiflow.core.options import build_options, option
from wikiflow.core.progress import Progress
from wikiflow.core.step import Flow
from wikiflow.formats.inputs import Inputs
from wikiflow.formats.reader import ReadOptions
from wikiflow.launch import checks
from wikiflow.launch.settings import RunOptions
from wikiflow.runners.local import LocalRunner
from wikiflow.storage.publish import open_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURE_FORMATS = ("png", "svg", "pdf")


def _parse_components(text: str) -> int:
    if text not in ("1", "2", "3", "4"):
        raise ValueError("expected 1, 2, 3 or 4")
    return int(text)


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    column: str = option("intertime", "The column of gaps, in seconds.", metavar="COL")
    components: int | None = option(
        None,
        "Fit this many components, 1 to 4. [default: as the data bear out]",
        metavar="N",
        parse=_parse_components,
    )


@dataclass(frozen=True, kw_only=True)
class PlotOptions(FitOptions):
    title: str | None = option(None, "A title for the figure.", metavar="TEXT")


def fit(
    patterns: Sequence[str], values: Mapping[str, Any], progress: Progress
) -> tuple[tuple[Durations, Mixture], dict[str, tuple[Durations, Mixture]]]:
    """The fit of all the gaps, and that of each type, if they have types."""
    options = build_options(FitOptions, values)
    with _reading(patterns, values, progress) as (flow, inputs):
        types = _fit_each_type(flow, inputs, options)
    first, *others = types.values()
    pooled = sum((gaps for gaps, _ in others), first[0])
    whole = (pooled, fit_mixture(pooled, options.components)) if others else first
    return whole, {} if list(types) == [""] else types


def plot(patterns: Sequence[str], name: str, values: Mapping[str, Any], progress: Progress) -> None:
    options, settings = build_options(PlotOptions, values), build_options(RunOptions, values)
    format = PurePath(name).suffix.lower()[1:]
    if format not in PICTURE_FORMATS:
        raise UsageError(f"{name}: a plot's name must end in .png, .svg or .pdf.")
    require("matplotlib", "plot")
    from wikiflow.analysis.plots import drawing

    with _reading(patterns, values, progress) as (flow, inputs), closing(open_output(name)) as output:
        existing = output.existing()
        checks.check_not_an_input(output, inputs)
        checks.check_replaceable(output, existing, None, settings)
        with drawing(output.open(), format, options.title) as figure:
            _draw(figure, flow, inputs, options)
        current_tally().check_bad()
        output.finish()
        checks.check_untouched(output, existing)
        output.publish(b"")


def _draw(figure: Figure, flow: Flow, inputs: Inputs, options: PlotOptions) -> None:
    """The columns say which job's output this is."""
    from wikiflow.analysis import plots

    first = inputs.readers[0]
    if first.find_column(options.column) or options.column != FitOptions.column:
        plots.draw_intertimes(figure, _fit_each_type(flow, inputs, options))
    elif first.find_column("duration") and first.find_column("events"):
        plots.draw_sessions(figure, summaries.sessions(flow, inputs))
    elif first.find_column("ip") and first.find_column("count"):
        plots.draw_clients(figure, summaries.clients(flow, inputs, first.find_column("hour", "day")))
    else:
        raise UsageError(
            f"{first.name} is not the output of intertime, sessions or ipcount: its columns are "
            f"{', '.join(first.schema)}. Run one of those first, or name a column of gaps with --column."
        )


def _fit_each_type(flow: Flow, inputs: Inputs, options: FitOptions) -> dict[str, tuple[Durations, Mixture]]:
    for reader in inputs.readers:
        if not reader.find_column(options.column):
            raise UsageError(
                f"{reader.name} has no column {options.column!r}, only {', '.join(reader.schema)}. "
                "Run `wikiflow run intertime` on it first, or name the column of gaps with --column."
            )
    types = histograms.intertimes(flow, inputs, options.column)
    return {label: (gaps, fit_mixture(gaps, options.components)) for label, gaps in types.items()}


@contextmanager
def _reading(
    patterns: Sequence[str], values: Mapping[str, Any], progress: Progress
) -> Iterator[tuple[Flow, Inputs]]:
    settings = build_options(RunOptions, values)
    inputs = Inputs.find(patterns, build_options(ReadOptions, values))
    with (
        Tally(settings.max_bad).active() as tally,
        closing(LocalRunner(settings.budget(), progress)) as runner,
    ):
        yield runner, inputs
        tally.check_bad()
