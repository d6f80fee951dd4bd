"""What sample, fit and plot share: inputs, and some of a run's options."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import click

from wikiflow.cli.flags import QUIET, SectionedCommand, flag_of, given_flags
from wikiflow.core.options import declared_options
from wikiflow.formats.reader import ReadOptions
from wikiflow.launch.settings import RunOptions

_ALWAYS = {"workers", "memory", "tmp_dir", "max_bad"}


def result_command(
    run: Callable[..., None], own: Sequence[click.Option], options: type, run_options: Collection[str] = ()
) -> click.Command:
    """`run` gets `inputs`, `quiet`, its `own` flags, and as `values` the declared options that were given."""
    declared = {
        "Options": declared_options(options),
        "Input options": declared_options(ReadOptions),
        "Run options": [
            option for option in declared_options(RunOptions) if option.name in {*_ALWAYS, *run_options}
        ],
    }
    names = [option.name for group in declared.values() for option in group]

    def callback(**parameters: Any) -> None:
        run(
            values=given_flags(names),
            **{name: value for name, value in parameters.items() if name not in names},
        )

    sections: dict[str, list[click.Parameter]] = {
        heading: list(map(flag_of, group)) for heading, group in declared.items()
    }
    sections["Options"] = [*own, *sections["Options"], QUIET]
    inputs = click.Argument(
        ["inputs"], nargs=-1, required=True, type=click.Path(readable=False), metavar="INPUT..."
    )
    parameters = [inputs, *(flag for flags in sections.values() for flag in flags)]
    command = SectionedCommand(run.__name__, params=parameters, callback=callback, help=run.__doc__)
    command.sections = sections
    return command
