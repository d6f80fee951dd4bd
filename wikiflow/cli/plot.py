"""wikiflow plot INPUT... -o PICTURE"""

from contextlib import closing
from typing import Any

import click

from wikiflow.cli.report import TerminalProgress
from wikiflow.cli.result_command import result_command
from wikiflow.launch import looking


def plot(inputs: tuple[str, ...], output: str, quiet: bool, values: dict[str, Any]) -> None:
    """Plot the output of intertime, sessions or ipcount.

    \b
    Example:
      wikiflow plot gaps.tsv -o gaps.pdf
    """
    with closing(TerminalProgress(quiet, output)) as progress:
        looking.plot(inputs, output, values, progress)


_OUTPUT = click.Option(
    ["-o", "--output"], required=True, type=click.Path(), help="A .png, .svg or .pdf file."
)

command = result_command(plot, [_OUTPUT], looking.PlotOptions, run_options=["overwrite"])
