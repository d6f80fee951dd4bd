"""wikiflow run JOB [INPUT]..."""

import click

from wikiflow.jobs import BUILT_IN

_ARGUMENTS = "wikiflow.arguments"


class Jobs(click.Group):
    """Each job is a command with flags of its own, made only when that job is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(BUILT_IN)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        from wikiflow.cli.job_command import job_command  # --help needn't wait for Polars

        return job_command(cmd_name, ctx.meta.get(_ARGUMENTS, ()))

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        ctx.meta[_ARGUMENTS] = args[1:]
        return super().resolve_command(ctx, args)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if (
            args
            and args[0].startswith("-")
            and args[0] not in ctx.help_option_names
            and not ctx.resilient_parsing
        ):
            ctx.fail("Name the job first: wikiflow run JOB [INPUT]... [OPTIONS]")
        return super().parse_args(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Jobs"):
            formatter.write_dl(BUILT_IN.items())


@click.group(
    "run", cls=Jobs, options_metavar="", subcommand_metavar="JOB [INPUT]... [-o OUTPUT] [-c CONFIG] [OPTIONS]"
)
def command() -> None:
    """Run a built-in job, or a Python file of your own.

    INPUT is a file, folder, glob, URL, or - for standard input. With no INPUT and no -c, conf/JOB.yaml
    is used. `wikiflow run JOB --help` lists a job's options.

    \b
    Examples:
      wikiflow run intertime stub-meta-history.xml.gz --dim user -o gaps.tsv
      wikiflow run ipcount 'access.log*' --top 10
      wikiflow run wordcount.py books/ -o counts.tsv
    """
