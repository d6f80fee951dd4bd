"""`run` and `main`, with which a program launches itself: python prog.py -input a -output b"""

import itertools
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from wikiflow.core.errors import UsageError
from wikiflow.core.records.job import Job
from wikiflow.core.records.script import Definition, Script, intercepted

_launches = itertools.count()


def run(*arguments: Any, **keywords: Any) -> None:
    """Launch a job of one step, from the arguments that `Job.additer` takes."""
    main(lambda job: job.additer(*arguments, **keywords))


def main(
    runner: Callable[[Job], Any],
    starter: Callable[[Any], Any] | None = None,
    variator: Callable[[Any], Any] | None = None,
) -> None:
    """Launch the job whose steps `runner(job)` adds, with the command line's options. Exits if it fails.

    `starter(program)` may edit the options first, and `variator(program)` may yield several programs.
    """
    definition = Definition(runner, starter, variator)
    if intercepted(definition):
        return
    # Each task imports this module, and needs neither of these.
    from wikiflow.cli.main import run_command
    from wikiflow.cli.start import running_program

    file = Path(getattr(sys.modules["__main__"], "__file__", ""))
    if not file.is_file():
        raise UsageError(
            "run and main launch a program's file. In a notebook, call wikiflow.run_job(mapper, ...)."
        )
    script = Script.at(file, sys.argv[1:], next(_launches))
    if status := run_command(running_program(replace(definition, script=script)), sys.argv[1:]):
        sys.exit(status)
