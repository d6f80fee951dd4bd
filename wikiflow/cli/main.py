"""The `wikiflow` command: finds each subcommand, and turns errors and signals into exit statuses."""

import atexit
import gc
import importlib
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

import click

import wikiflow
from wikiflow.cli.signals import Signalled, check_signals, die_of, unwind_on_signals
from wikiflow.core.errors import OutputClosedError, WikiflowError, describe_failure
from wikiflow.jobs import BUILT_IN
from wikiflow.runners.allocator import share_one_pool

_HUGE_PAGES = os.path.exists("/sys/kernel/mm/transparent_hugepage")

# Each is the `command` of the module of its name. The summaries stand here so that --help imports none.
COMMANDS = {
    "run": "Run a built-in job, or a Python file of your own.",
    "jobs": "List the built-in jobs.",
    "start": "Run a Dumbo program with Dumbo's own options.",
    "stream": "Run shell commands as mapper and reducer.",
    "cat": "Print any output as TSV.",
    "ls": "List files on HDFS, S3 or disk.",
    "put": "Copy files to HDFS or S3.",
    "get": "Copy files from HDFS or S3.",
    "rm": "Delete files on HDFS, S3 or disk.",
    "exists": "Tell by the exit status whether a path exists.",
    "sample": "Draw a uniform sample of a table's rows.",
    "fit": "Find the session threshold in intertimes.",
    "plot": "Plot intertimes, sessions or IP counts.",
    "batch": "Run the jobs of a config, skipping those that are up to date.",
    "init": "Write starter configs, sample data and a crontab line.",
    "show": "Print the record of the run that made an output.",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            command: click.Command = importlib.import_module(f"wikiflow.cli.{cmd_name}").command
            return command
        if not ctx.resilient_parsing:
            ctx.fail(f"No such command {cmd_name!r}. {_suggestion(cmd_name)}")
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(COMMANDS.items())


def _suggestion(word: str) -> str:
    from wikiflow.core.options import nearest  # --help needn't wait for it

    if word in BUILT_IN or word.endswith(".py"):
        return f"Did you mean `wikiflow run {word}`?"
    return nearest(word, COMMANDS)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(wikiflow.__version__, prog_name="wikiflow", message="%(prog)s %(version)s")
def wikiflow_command() -> None:
    """Wikipedia and log analytics, on a laptop or on Hadoop.

    \b
    Example:
      wikiflow run intertime stub-meta-history.xml.gz --dim user -o gaps.tsv
    """


def exit_status_of(command: click.Command, arguments: list[str] | None = None) -> int:
    try:
        status = command.main(arguments, prog_name="wikiflow", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort:
        raise Signalled(signal.SIGINT) from None
    except OutputClosedError:
        return 0
    except (WikiflowError, OSError, MemoryError) as error:
        click.echo(f"wikiflow: {describe_failure(error)}", err=True)
        return getattr(error, "exit_status", 1)
    return status if isinstance(status, int) else 0


def run_command(command: click.Command, arguments: list[str] | None = None) -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads only slow the start
    # Polars reuses its buffers, in huge pages where there are any.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "oversize_threshold:0,narenas:1" + ",thp:always" * _HUGE_PAGES)
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # pyarrow shares our freed buffers
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    share_one_pool()
    unwind_on_signals()
    try:
        status = exit_status_of(command, arguments)
        check_signals()  # user code may have swallowed one
    except Signalled as signalled:
        (number,) = signalled.args
        die_of(number)
        status = 128 + number
    return status


def main(command: click.Command = wikiflow_command, arguments: list[str] | None = None) -> NoReturn:
    status = run_command(command, arguments)
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)  # a worker may still be waiting on a pipe, and tearing down Polars takes time
