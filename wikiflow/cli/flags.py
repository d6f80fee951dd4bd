"""Declared options as command-line flags."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from wikiflow.core.options import Option

QUIET = click.Option(["-q", "--quiet"], is_flag=True, help="Print nothing unless something is wrong.")
SHORT_FLAGS = {"define": ["-D"]}
DAY = click.DateTime(["%Y-%m-%d", "%Y%m%d"])
DATE = click.Option(["--date"], type=DAY, metavar="DAY", help="The day for {date}. [default: yesterday]")


def flag_of(option: Option) -> click.Option:
    """Its value stays text, so that flags and configs are converted by the same code."""
    if option.item_type is bool:
        return click.Option([option.flag, option.name], is_flag=True, help=option.help)
    shown_default = option.default not in (None, (), 0, "") and "[default" not in option.help
    kind: Any = click.Choice(option.choices, case_sensitive=False) if option.choices else str
    return click.Option(
        [*SHORT_FLAGS.get(option.name, ()), option.flag, option.name],
        type=click.Path() if option.item_type is Path else kind,
        metavar=option.metavar,
        multiple=option.repeatable,
        help=option.help
        + (" Repeatable." if option.repeatable else "")
        + (f" [default: {option.default}]" if shown_default else ""),
    )


def given_flags(names: Iterable[str]) -> dict[str, Any]:
    """The values of those of these options that the command line gave."""
    context = click.get_current_context()
    given = (name for name in names if context.get_parameter_source(name) is ParameterSource.COMMANDLINE)
    return {name: context.params[name] for name in given}


class SectionedCommand(click.Command):
    """A command whose help lists its options under headings."""

    sections: Mapping[str, list[click.Parameter]] = {}

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, parameters in self.sections.items():
            if rows := [row for parameter in parameters if (row := parameter.get_help_record(ctx))]:
                with formatter.section(heading):
                    formatter.write_dl(rows)
