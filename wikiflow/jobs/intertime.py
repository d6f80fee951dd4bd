"""The time between consecutive events of each user or page.

Reads MediaWiki history dumps, tables and access logs. Gives a row for each event that has an earlier one
under the same key, ordered by key, time and revision id, with the gap in seconds.

Example:
  wikiflow run intertime stub-meta-history.xml.gz --dim user -o gaps.tsv
"""

from collections.abc import Iterator
from dataclasses import dataclass

from wikiflow.core.errors import UsageError
from wikiflow.core.groups import only, where
from wikiflow.core.options import option
from wikiflow.core.step import Batches, Flow, Step
from wikiflow.formats.inputs import Inputs
from wikiflow.jobs.shared.events import EventOptions, Events, Timeline
from wikiflow.jobs.shared.window import Window


@dataclass(frozen=True, kw_only=True)
class Options(EventOptions):
    keep: tuple[str, ...] = option((), "A column to carry along.", metavar="COL")


def build(flow: Flow, inputs: Inputs, options: Options) -> Step:
    if "intertime" in (*options.keep, *options.key):
        raise UsageError("The output has its own column `intertime`, so --keep and --key can't name one.")
    window = Window.of(options, inputs.options)
    events = Events(flow, inputs, options, options.keep)
    columns = list(
        dict.fromkeys([*events.keys.shown, *events.rev_id, "timestamp", "intertime", *events.kept])
    )

    def intertimes(timelines: Iterator[Timeline]) -> Batches:
        for timeline in timelines:
            gaps = only(timeline.events.hstack([timeline.seconds("intertime", timeline.gaps)]), columns)
            # The window comes last, so that a day's first gap reaches back to the night before.
            yield window.select(where(gaps, ~timeline.first, "first events"))

    return events.step("intertime", intertimes)
