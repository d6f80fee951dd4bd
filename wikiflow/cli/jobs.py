"""wikiflow jobs"""

import click

from wikiflow.jobs import BUILT_IN


@click.command("jobs")
def command() -> None:
    """List the built-in jobs. `wikiflow run JOB --help` describes one."""
    for name, summary in BUILT_IN.items():
        click.echo(f"{name:<11}{summary}")
