"""The command that runs one job: its flags, its config, and its summary."""

import os
import re
from collections.abc import Sequence
from contextlib import closing
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import click

from wikiflow.cli.flags import DATE, QUIET, SectionedCommand, flag_of, given_flags
from wikiflow.cli.report import TerminalProgress, show_summary
from wikiflow.core.errors import UsageError
from wikiflow.core.options import declared_options
from wikiflow.core.records.script import Definition
from wikiflow.jobs import BUILT_IN
from wikiflow.launch.catalog import JobDefinition, find_job, program_job
from wikiflow.launch.dates import Dates
from wikiflow.launch.execute import execute
from wikiflow.launch.request import Request, libraries_in, read_config, read_settings


def job_command(name: str, arguments: Sequence[str] = ()) -> click.Command:
    libraries = _libraries(name, arguments) if name.lower() not in BUILT_IN else []
    return command_for(find_job(name, libraries=libraries), name)


def _libraries(program: str, arguments: Sequence[str]) -> list[str]:
    """A program may need its --libegg to be read at all, so its arguments are first parsed as any one's."""
    any_program = command_for(
        program_job(Definition(lambda job: None, starter=lambda program: None)), program
    )
    given = any_program.make_context(program, list(arguments), resilient_parsing=True).params
    config = given["config"] or (None if given["inputs"] else _default_config(Path(program).stem))
    if given["libegg"] or not (config and config.is_file()):
        return list(given["libegg"] or ())
    return libraries_in(read_settings(config), config.parent)


def _default_config(job: str) -> Path:
    return Path("conf", f"{job}.yaml")


class _ProgramCommand(SectionedCommand):
    """A program's starter sees the flags that wikiflow doesn't know."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        takes_value = {
            flag: not getattr(each, "is_flag", 0) for each in self.get_params(ctx) for flag in each.opts
        }
        words, kept = iter(args), []
        for word in words:
            flag, equals, value = word.partition("=")
            if flag in takes_value or not re.match(r"--?[A-Za-z]\w", flag):
                kept += [word, *islice(words, takes_value.get(word, 0))]
            else:
                kept += ["--opt", f"{flag.lstrip('-')}={value if equals else next(words, 'yes')}"]
        return super().parse_args(ctx, kept)


def command_for(job: JobDefinition, name: str) -> click.Command:
    sections: dict[str, list[click.Parameter]] = {
        "Options": [
            click.Option(
                ["-o", "--output"], type=click.Path(), help="Where to write; its extension picks the format."
            ),
            click.Option(
                ["-c", "--config"], type=click.Path(path_type=Path), help="A YAML file; flags override it."
            ),
            QUIET,
            DATE,
        ]
    }
    options = dict(job.all_options)
    for heading, holder in job.option_groups.items():
        names = [option.name for option in declared_options(holder) if option.name in options]
        sections[heading] = [flag_of(options.pop(name)) for name in names]
    parameters = [click.Argument(["inputs"], nargs=-1, type=click.Path(readable=False), metavar="[INPUT]...")]
    command = (_ProgramCommand if job.has_starter else SectionedCommand)(
        name,
        params=[*parameters, *(flag for flags in sections.values() for flag in flags)],
        callback=partial(_run, job),
        help=job.help.replace("\nExample", "\n\b\nExample"),
    )
    command.sections = sections
    return command


def _run(
    job: JobDefinition,
    /,
    inputs: tuple[str, ...],
    output: str | None,
    config: Path | None,
    quiet: bool,
    date: datetime | None,
    **_: Any,
) -> None:
    request = Request(job, inputs, output, given_flags(job.all_options))
    if not inputs and not config:
        config = _default_config(job.name)
        if not config.exists():
            raise UsageError(
                f"{job.name} needs an INPUT or -c CONFIG, since there is no {config} here. "
                "`wikiflow init .` writes starter configs and sample data."
            )
        if not quiet:
            click.echo(f"Using {config}", err=True)
    if config:
        request = read_config(job, config).overridden_by(request)
    run_and_report(request.on(Dates.of(date and date.date())), quiet)


def run_and_report(request: Request, quiet: bool, title: str | None = None) -> None:
    if "workers" in request.values and str(request.values["workers"]).isdigit():
        # Polars sizes its own pool of threads when it first works.
        os.environ.setdefault("POLARS_MAX_THREADS", str(max(int(request.values["workers"]), 1)))
    with closing(TerminalProgress(quiet, request.output)) as progress:
        outcome = execute(request, progress)
    if outcome.commands is not None:
        click.echo(outcome.commands)
    elif not quiet:
        show_summary(title or request.job.name, outcome.counters, outcome.seconds, outcome.skipped)
