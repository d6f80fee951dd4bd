"""wikiflow fit INPUT..."""

import json
from contextlib import closing
from typing import Any

import click

from wikiflow.analysis.histograms import Durations
from wikiflow.analysis.mixture import MIN_GAPS, Mixture
from wikiflow.analysis.units import spoken
from wikiflow.cli.report import TerminalProgress
from wikiflow.cli.result_command import result_command
from wikiflow.launch import looking


def fit(inputs: tuple[str, ...], as_json: bool, quiet: bool, values: dict[str, Any]) -> None:
    """Fit a Gaussian mixture to log2 intertimes, and find the session threshold in its valley.

    \b
    Example:
      wikiflow fit gaps.tsv --json
    """
    with closing(TerminalProgress(quiet, output="at the end")) as progress:
        whole, types = looking.fit(inputs, values, progress)
    if as_json:
        each = {"types": {label: _as_record(*fitted) for label, fitted in types.items()}} if types else {}
        click.echo(json.dumps(_as_record(*whole) | each, indent=2))
    else:
        parts = [f"Type {label!r}: {_as_text(*fitted)}" for label, fitted in types.items()]
        pooled = [("All types: " if types else "") + _as_text(*whole)] if len(types) != 1 else []
        click.echo("\n\n".join(parts + pooled))


def _as_record(gaps: Durations, mixture: Mixture) -> dict[str, Any]:
    named = zip(mixture.names, mixture.components, strict=True)
    return {
        "gaps": gaps.positive,
        "zero_gaps": gaps.zeros,
        "components": [{"name": name, **component._asdict()} for name, component in named],
        "threshold_seconds": mixture.threshold_seconds,
    }


def _as_text(gaps: Durations, mixture: Mixture) -> str:
    lines = [f"{gaps.positive:,} gaps" + (f", and {gaps.zeros:,} of zero left out" if gaps.zeros else "")]
    if not mixture.components:
        return f"{lines[0]}\nNo valley: a fit needs at least {MIN_GAPS} gaps."
    lines.append("component  weight  mean (log2 s)  deviation  typical gap")
    for name, (weight, mean, deviation) in zip(mixture.names, mixture.components, strict=True):
        lines.append(f"{name:9}  {weight:6.3f}  {mean:13.2f}  {deviation:9.2f}  {spoken(2**mean)}")
    if seconds := mixture.threshold_seconds:
        lines.append(f"Session threshold: {spoken(seconds)} ({seconds:.0f} s)")
    else:
        lines.append("There is no valley between two kinds of gap, so these data give no session threshold.")
    return "\n".join(lines)


command = result_command(
    fit, [click.Option(["--json", "as_json"], is_flag=True, help="Print JSON.")], looking.FitOptions
)
