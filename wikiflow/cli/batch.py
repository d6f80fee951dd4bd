"""wikiflow batch CONFIG"""

from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

import click

from wikiflow.cli.flags import DATE, DAY, QUIET, flag_of, given_flags
from wikiflow.cli.job_command import run_and_report
from wikiflow.core.errors import OutputBusyError, WikiflowError, describe_failure
from wikiflow.core.options import declared_options
from wikiflow.launch.batch import Batch, Entry
from wikiflow.launch.rehearsal import rehearse
from wikiflow.launch.settings import RunOptions

MAX_DAYS = 3660

_SHARED = ("allow_partial", "allow_empty", "overwrite", "workers", "memory", "tmp_dir")
_FLAGS = [flag_of(option) for option in declared_options(RunOptions) if option.name in _SHARED]


@click.command("batch", params=[QUIET, DATE, *_FLAGS])
@click.argument("config", type=click.Path(path_type=Path))
@click.option("--from", "first", type=DAY, metavar="DAY", help="Backfill from this day.")
@click.option("--to", "last", type=DAY, metavar="DAY", help="Backfill up to and including this day.")
@click.option("--check", is_flag=True, help="Validate the configs and inputs, and run nothing.")
def command(
    config: Path,
    date: datetime | None,
    first: datetime | None,
    last: datetime | None,
    check: bool,
    quiet: bool,
    **_: Any,
) -> int:
    """Run the jobs of a config, skipping those that are up to date.

    A job runs after those whose outputs it reads. A failure skips only the jobs that depend on it.

    \b
    Example:
      wikiflow batch -q /srv/stats/conf/nightly.yaml
    """
    flags = given_flags(_SHARED)
    batch = Batch.read(config)
    requests = {
        name: replace(request, values={**request.values, **flags}) for name, request in batch.requests.items()
    }
    failures: dict[str, BaseException | None] = {}
    for entry in replace(batch, requests=requests).plan(_days(date, first, last)):
        if (blockers := entry.needs & failures.keys()) and not check:
            click.echo(
                f"wikiflow: {entry.name}: skipped, since it needs {', '.join(sorted(blockers))}", err=True
            )
            failures[entry.name] = None
            continue
        try:
            if check:
                _check(entry, quiet)
            else:
                run_and_report(entry.loaded(), quiet, entry.name)
        except (WikiflowError, OSError, MemoryError) as error:
            click.echo(f"wikiflow: {entry.name}: {describe_failure(error)}", err=True)
            failures[entry.name] = error.with_traceback(None)
    if failures and all(isinstance(error, OutputBusyError | None) for error in failures.values()):
        return OutputBusyError.exit_status
    return 1 if failures else 0


def _check(entry: Entry, quiet: bool) -> None:
    rehearse(entry.loaded(), entry.outputs_read)
    if not quiet:
        click.echo(f"{entry.name}: ready to write {entry.request.output}", err=True)


def _days(day: datetime | None, first: datetime | None, last: datetime | None) -> list[date] | None:
    if not first and not last:
        return [day.date()] if day else None
    if day or not first or not last or not 0 <= (last - first).days < MAX_DAYS:
        raise click.UsageError("Give either --date, or --from and a --to that is up to ten years later.")
    return [first.date() + timedelta(days) for days in range((last - first).days + 1)]
