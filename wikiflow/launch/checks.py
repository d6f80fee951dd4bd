"""What must hold before a run starts, and before its output is published."""

import os
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

from wikiflow.core.counters import RECORDS_READ, ROWS_WRITTEN, Tally
from wikiflow.core.errors import UsageError, WikiflowError
from wikiflow.formats.inputs import Inputs
from wikiflow.launch.counter_names import value_of
from wikiflow.launch.recording import described, window_of
from wikiflow.launch.request import Request
from wikiflow.launch.settings import RunOptions
from wikiflow.launch.side_files import SideFiles
from wikiflow.storage.publish import Output, Stamp
from wikiflow.storage.run_records import Record


def check_not_an_input(output: Output, inputs: Inputs) -> None:
    if any(map(output.holds, inputs.files)):
        raise _also_an_input(output)


def check_not_a_side_file(output: Output, files: SideFiles, ours: bool) -> None:
    """An output that is `ours` may lie in a --libegg folder, or share its name with a word of a command."""
    target = Path(os.path.realpath(output.name))
    for path in files.certain if ours else files.certain | files.likely:
        used = Path(os.path.realpath(path))
        if used.is_relative_to(target) or (not ours and target.is_relative_to(used)):
            raise _also_an_input(output)


def _also_an_input(output: Output) -> UsageError:
    return UsageError(f"{output.name} is also an input. Write the output somewhere else.")


def check_replaceable(
    output: Output, existing: Stamp | None, earlier: Record | None, settings: RunOptions
) -> None:
    if not existing:
        return
    if existing.folder and not earlier and existing.modified_ns:
        raise UsageError(
            f"{output.name} is a folder with files that wikiflow didn't write, so it is never replaced. "
            "Name a file in it, or remove it."
        )
    if settings.overwrite or (settings.if_changed and earlier):
        return
    foreign = ", and wikiflow didn't write it as it is now" if settings.if_changed else ""
    raise UsageError(f"{output.name} exists{foreign}. Give --overwrite to replace it.")


def check_untouched(output: Output, before: Stamp | None) -> None:
    if output.existing() not in (before, None):
        raise WikiflowError(f"Something else wrote {output.name} during the run, so it was left alone.")


def check_counters(counters: Mapping[str, int], request: Request) -> None:
    settings = request.options(RunOptions)
    if counters[ROWS_WRITTEN] < settings.min_rows:
        raise WikiflowError(
            f"There are {counters[ROWS_WRITTEN]:,} rows, but min_rows is {settings.min_rows:,}."
        )
    for name, limit in settings.max_counter:
        if (found := value_of(name, counters, request.job.built_in)) > limit:
            raise WikiflowError(f"The counter {name!r} is {found:,}, but max_counter allows {limit:,}.")


def check_complete(
    request: Request, inputs: Inputs, tally: Tally, events: Record | None, earlier: Record | None
) -> None:
    """Refuse a result that lacks its data, as when the logs have been rotated away."""
    settings = request.options(RunOptions)
    window = window_of(request)
    empty = not tally.counters[RECORDS_READ] and not tally.counters[ROWS_WRITTEN]
    if empty and not settings.allow_empty and not (window and settings.allow_partial):
        raise WikiflowError(
            "The inputs hold no records, so nothing was published. --allow-empty permits that."
        )
    if not window or settings.allow_partial:
        return
    if earlier and (not earlier["events"] or earlier["window"] != window):
        earlier = None  # it has nothing of this window to lose
    if empty and not earlier:
        return
    advice = "Nothing was published. If that is as it should be, give --allow-partial."
    if not events:
        bounds = " and ".join(f"{name} {moment}" for name, moment in window.items())
        raise WikiflowError(f"The window is empty: no event is {bounds}. {advice}")
    if not earlier:
        return
    # Other filters let other events through, so then only inputs that lost something are suspect.
    alike = events["selection"] == earlier["events"].get("selection")
    if (alike or _shrank(inputs, earlier)) and (loss := _loss(events, earlier["events"], alike)):
        raise WikiflowError(f"{loss}. Have logs been rotated away? {advice}")


def _shrank(inputs: Inputs, earlier: Record) -> bool:
    """Whether one of the earlier files has neither been renamed nor kept its size or grown."""
    files = described(inputs.files)
    renamed = {(file["size"], file["modified"]) for file in files}
    sizes = {file["name"]: file["size"] for file in files}
    return any(
        (old["size"], old["modified"]) not in renamed and sizes.get(old["name"], 0) < old["size"]
        for old in earlier["inputs"]
    )


def _loss(now: Record, before: Record, alike: bool) -> str | None:
    moment, theirs = datetime.fromisoformat, "those of the existing output"
    if moment(now["earliest"]) > moment(before["earliest"]):
        return f"The inputs now start at {now['earliest']}, but {theirs} started at {before['earliest']}"
    if moment(now["latest"]) < moment(before["latest"]):
        return f"The inputs now end at {now['latest']}, but {theirs} ended at {before['latest']}"
    if alike and now["number"] < before["number"]:
        return (
            f"The window now has {now['number']:,} events, but the existing output's had {before['number']:,}"
        )
    return None
