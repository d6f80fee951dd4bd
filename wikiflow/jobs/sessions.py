"""Each user's or page's bursts of activity.

A gap of the cutoff or more starts a new session. Gives the key columns, then session (from 0 for each
key), start, end, events and duration in seconds. --since and --until select sessions by their start.

Example:
  wikiflow run sessions stub-meta-history.xml.gz --cutoff 1h -o sessions.tsv
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import numpy.typing as npt
import polars as pl

from wikiflow.core.counters import count
from wikiflow.core.errors import UsageError
from wikiflow.core.options import option
from wikiflow.core.step import Batches, Flow, Step
from wikiflow.formats.inputs import Inputs
from wikiflow.jobs.shared.events import MICROSECONDS, EventOptions, Events, Timeline
from wikiflow.jobs.shared.window import Window

_SECONDS_IN = {
    "second": 1,
    "sec": 1,
    "s": 1,
    "minute": 60,
    "min": 60,
    "m": 60,
    "hour": 3600,
    "hr": 3600,
    "h": 3600,
}
_SECONDS_IN |= {"day": 86400, "d": 86400, "week": 604800, "w": 604800}
_PART = re.compile(rf"(\d+(?:\.\d+)?) *(?:({'|'.join(_SECONDS_IN)})s?|$) *")


def _parse_duration(text: str) -> float:
    text = text.strip().lower()
    seconds = sum(float(number) * _SECONDS_IN[unit or "s"] for number, unit in _PART.findall(text))
    if _PART.sub("", text) or not 0 < seconds < 1e12 or re.search(r"\d *ms|[a-z] *[\d.]+$", text):
        raise ValueError("expected a duration such as 90s, 30m, 1h, 1h30m or 2d")
    return seconds


@dataclass(frozen=True, kw_only=True)
class Options(EventOptions):
    cutoff: float = option(
        3600.0, "The gap that starts a new session. [default: 1h]", metavar="DURATION", parse=_parse_duration
    )


def build(flow: Flow, inputs: Inputs, options: Options) -> Step:
    if clash := {"session", "start", "end", "events", "duration"}.intersection(options.key):
        raise UsageError(f"The output has its own column {clash.pop()!r}, so --key can't name one.")
    window = Window.of(options, inputs.options)
    events = Events(flow, inputs, options)
    cutoff = round(options.cutoff * MICROSECONDS)
    return events.step("sessions", partial(_sessions, keys=events.keys.shown, cutoff=cutoff, window=window))


def _sessions(timelines: Iterator[Timeline], keys: Sequence[str], cutoff: int, window: Window) -> Batches:
    """A batch's last session is held back, since the next batch may carry it on."""

    def finished(sessions: pl.DataFrame) -> pl.DataFrame:
        start, end = (sessions[name].to_physical().to_numpy() for name in ("start", "end"))
        return window.select(sessions.hstack([timeline.seconds("duration", end - start)]), "start", "events")

    held = None
    for timeline in timelines:
        (starts,) = np.nonzero(timeline.first | (timeline.gaps >= cutoff))
        count("events that continue a session", timeline.events.height - starts.size)
        carried_on = int(starts[0]) if starts.size else timeline.events.height
        if held is not None and carried_on:
            end = timeline.events["timestamp"].slice(carried_on - 1, 1)
            held = held.with_columns(end=end, events=pl.col("events") + carried_on)
        if held is None or starts.size:
            begun = _begun(
                timeline, starts, keys, held["session"][0] + 1 if held is not None and held.height else 0
            )
            yield finished(begun.head(-1) if held is None else pl.concat([held, begun.head(-1)]))
            held = begun.tail(1)
    if held is not None:
        yield finished(held)


def _begun(
    timeline: Timeline, starts: npt.NDArray[np.intp], keys: Sequence[str], next_session: int
) -> pl.DataFrame:
    """The sessions that begin at these rows, as far as the batch has them."""
    events = np.diff(starts, append=timeline.events.height)
    position = np.arange(starts.size)
    first_of_key = np.maximum.accumulate(np.where(timeline.first[starts], position, -next_session))
    times = timeline.events["timestamp"]
    return timeline.events[list(keys)][starts].hstack(
        [
            pl.Series("session", position - first_of_key),
            times.gather(starts).alias("start"),
            times.gather(starts + events - 1).alias("end"),
            pl.Series("events", events),
        ]
    )
