"""wikiflow start PROGRAM [-option value]..."""

from collections.abc import Sequence
from pathlib import Path

import click

from wikiflow.cli.job_command import run_and_report
from wikiflow.core.records.script import Definition, Script
from wikiflow.launch.catalog import program_job
from wikiflow.launch.dates import Dates
from wikiflow.launch.modules import import_beside
from wikiflow.launch.request import Request
from wikiflow.launch.starter import Program, parse_flags, request_of, start

_ANY_FLAGS = {"ignore_unknown_options": True, "help_option_names": ["--help"]}


@click.command("start", context_settings=_ANY_FLAGS, options_metavar="")
@click.argument("program", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("flags", nargs=-1, type=click.UNPROCESSED, metavar="[-OPTION VALUE]...")
def command(program: Path, flags: tuple[str, ...]) -> None:
    """Run a Dumbo program with Dumbo's options, as `python PROGRAM` also does.

    It takes -input, -output, -param, -file, -libegg, -overwrite yes, -numreducetasks, -hadoop and the rest in
    docs/porting.md; each option of `wikiflow run PROGRAM`; and any that the program's starter reads.

    \b
    Example:
      wikiflow start ipcount.py -input access.log -output counts -param excludes=bots.txt -file bots.txt
    """
    import_beside(program, [path for name, path in parse_flags(flags) if name in ("libegg", "pypath")])
    _launch(Script.at(program, flags).definition(), flags)


def running_program(definition: Definition) -> click.Command:
    """The command for `python PROGRAM`, which has been read already."""

    @click.command(context_settings=_ANY_FLAGS, options_metavar="", help=command.help)
    @click.argument("flags", nargs=-1, type=click.UNPROCESSED, metavar="[-OPTION VALUE]...")
    def direct(flags: tuple[str, ...]) -> None:
        _launch(definition, flags)

    return direct


def _launch(definition: Definition, flags: Sequence[str]) -> None:
    def run(program: Program) -> None:
        request = request_of(program, Request(program_job(definition)))
        run_and_report(request.on(Dates.of()), quiet=bool(program.getopt("q") or program.getopt("quiet")))

    start(definition, parse_flags(flags), run)
