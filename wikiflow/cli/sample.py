"""wikiflow sample INPUT... -n N"""

from typing import Any

import click

from wikiflow.cli.job_command import run_and_report
from wikiflow.cli.result_command import result_command
from wikiflow.jobs import sample as job
from wikiflow.launch.catalog import JobDefinition
from wikiflow.launch.request import Request


def sample(
    inputs: tuple[str, ...], size: int, output: str | None, quiet: bool, values: dict[str, Any]
) -> None:
    """Draw a uniform, repeatable sample of rows, and keep their order.

    \b
    Examples:
      wikiflow sample gaps.tsv -n 100000 -o sample.tsv
      wikiflow sample gaps.tsv -n 500 --whole user_text
    """
    definition = JobDefinition("sample", "", job.SizedOptions, job.build)
    run_and_report(Request(definition, inputs, output, {**values, "size": size}), quiet)


_OWN = [
    click.Option(
        ["-n", "--size"], type=click.IntRange(1), required=True, metavar="N", help="How many to draw."
    ),
    click.Option(
        ["-o", "--output"], type=click.Path(), help="Where to write; its extension picks the format."
    ),
]

command = result_command(
    sample, _OWN, job.Options, run_options=["overwrite", "no_header", "label", "allow_empty"]
)
