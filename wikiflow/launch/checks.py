"""What must hold before a run starts, and before its output is published."""

import difflib
from collections.abc import Mapping
from datetime import datetime

from wikiflow.core.counters import RECORDS_READ, ROWS_WRITTEN, Tally
from wikiflow.core.errors import UsageError, WikiflowError
from wikiflow.formats.inputs import Inputs
from wikiflow.launch.recording import window_of
from wikiflow.launch.request import Request
from wikiflow.launch.settings import RunOptions
from wikiflow.storage.publish import Output, Stamp
from wikiflow.storage.run_records import Record


def check_not_an_input(output: Output, inputs: Inputs) -> None:
    if any(map(output.holds, inputs.files)):
        raise UsageError(f"{output.name} is also an input. Write the output somewhere else.")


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


def check_counters(counters: Mapping[str, int], settings: RunOptions) -> None:
    if counters[ROWS_WRITTEN] < settings.min_rows:
        raise WikiflowError(
            f"There are {counters[ROWS_WRITTEN]:,} rows, but min_rows is {settings.min_rows:,}."
        )
    by_plain_name = {_plain(name): number for name, number in counters.items()}
    for name, limit in settings.max_counter:
        # A counter that never rose may be absent, so only a near miss can be called a slip.
        near = difflib.get_close_matches(_plain(name), by_plain_name, n=1, cutoff=0.85)
        if near and near[0] != _plain(name):
            raise UsageError(f"max_counter: there is no counter {name!r}. Did you mean {near[0]!r}?")
        if (found := by_plain_name.get(_plain(name), 0)) > limit:
            raise WikiflowError(f"The counter {name!r} is {found:,}, but max_counter allows {limit:,}.")


def _plain(counter: str) -> str:
    return counter.lower().replace("_", " ")


def check_complete(request: Request, tally: Tally, earlier: Record | None) -> None:
    """Refuse a result that lacks its data, as when the logs have been rotated away."""
    settings = request.options(RunOptions)
    window = window_of(request)
    empty = not tally.counters[RECORDS_READ] and not tally.counters[ROWS_WRITTEN]
    if empty and not settings.allow_empty and not (window and settings.allow_partial):
        raise WikiflowError(
            "The inputs hold no records, so nothing was published. --allow-empty permits that."
        )
    if not window or settings.allow_partial or empty:
        return
    advice = "Nothing was published. If that is as it should be, give --allow-partial."
    if not tally.time_span:
        bounds = " and ".join(f"{name} {moment}" for name, moment in window.items())
        raise WikiflowError(f"The window is empty: no event is {bounds}. {advice}")
    if earlier and earlier["events"] and earlier["window"] == window:
        first, last = (datetime.fromisoformat(earlier["events"][end]) for end in ("earliest", "latest"))
        start, end = (datetime.fromtimestamp(moment / 1e6, first.tzinfo) for moment in tally.time_span)
        if start > first or end < last:
            verb, now, before = ("start", start, first) if start > first else ("end", end, last)
            raise WikiflowError(
                f"The inputs now {verb} at {now.isoformat()}, but those of the existing output {verb}ed at "
                f"{before.isoformat()}. Have logs been rotated away? {advice}"
            )
