"""A batch: several jobs in one config, ordered by which reads whose output."""

import graphlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, tzinfo
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from wikiflow.core.errors import UsageError
from wikiflow.core.options import nearest
from wikiflow.formats.moments import parse_moment
from wikiflow.launch.beside import named_beside_configs
from wikiflow.launch.catalog import find_job
from wikiflow.launch.dates import Dates
from wikiflow.launch.recording import window_of
from wikiflow.launch.request import (
    Request,
    blaming,
    configured,
    libraries_in,
    normal_keys,
    read_config,
    read_settings,
)
from wikiflow.storage.files import is_remote

_KEYS = ("jobs", "defaults", "timezone")


@dataclass(frozen=True)
class Entry:
    """One job on one day."""

    name: str
    request: Request
    needs: frozenset[str]  # the entries whose outputs it reads
    outputs_read: frozenset[str]  # those of its inputs that they write

    def loaded(self) -> Request:
        """With its program loaded afresh, since another's modules may have taken the place of its own."""
        file = self.request.job.file
        libraries = libraries_in(self.request.values)
        return (
            replace(self.request, job=find_job(file.name, file.parent, libraries)) if file else self.request
        )


@dataclass(frozen=True)
class Batch:
    path: Path
    timezone: str
    requests: Mapping[str, Request]

    @classmethod
    def read(cls, path: Path) -> Batch:
        settings = read_settings(path)
        with blaming(path):
            if not settings.get("jobs"):
                raise UsageError(
                    "a batch lists its jobs under `jobs:`. One job's config is for `wikiflow run JOB -c`."
                )
            for key in settings.keys() - _KEYS:
                raise UsageError(f"a batch has no setting {key!r}. {nearest(key, _KEYS)}")
            defaults = normal_keys(settings.get("defaults"), "defaults")
            requests: dict[str, Request] = {}
            for name, entry in _named(settings["jobs"]):
                with blaming(f"job {name}"):
                    if name in requests:
                        raise UsageError("two jobs have this name. Give each its own `name`.")
                    request = _request(name, entry, defaults, path.parent)
                    requests[name] = replace(request, configs=[path, *request.configs])
            known = {name for request in requests.values() for name in request.job.all_options} | {"input"}
            for key in defaults.keys() - known:
                raise UsageError(f"defaults: no job has an option {key!r}. {nearest(key, known)}")
        return cls(path, str(settings.get("timezone", "UTC")), requests)

    @property
    def zone(self) -> tzinfo:
        try:
            return UTC if self.timezone.upper() == "UTC" else ZoneInfo(self.timezone)
        except ZoneInfoNotFoundError, ValueError, OSError:
            raise UsageError(
                f"{self.path}: {self.timezone!r} is no time zone. Name one like Europe/Berlin."
            ) from None

    def plan(self, days: list[date] | None) -> list[Entry]:
        """Every job on each of these days, or else on yesterday, each after those whose outputs it reads."""
        now = Dates.of(zone=self.zone)
        requests: dict[str, Request] = {}
        writers: dict[str, str] = {}
        for day in days or [now.day]:
            for name, undated in self.requests.items():
                title = f"{name} {day}" if days and len(days) > 1 else name
                with blaming(f"{self.path}: job {title}"):
                    request = self._with_days_in_zone(undated.on(replace(now, day=day, chosen=bool(days))))
                    request.check_options()
                    window_of(request)
                    writer = writers.setdefault(_absolute(request.output or ""), title)
                    if writer == title:
                        requests[title] = request
                    elif requests[writer] != request:
                        raise UsageError(f"{writer} writes {request.output} too. Each needs its own output.")
        return _in_order(self.path, requests, writers)

    def _with_days_in_zone(self, request: Request) -> Request:
        """The batch's zone says where its days begin, but not how the inputs' times are read."""
        values = dict(request.values)
        if "timezone" in values:
            return request
        if "by" in values and "by_timezone" in request.job.all_options and self.zone is not UTC:
            values.setdefault("by_timezone", self.timezone)
        for bound in {"since", "until"} & values.keys():
            try:
                values[bound] = parse_moment(str(values[bound]), self.timezone).isoformat()
            except ValueError as error:
                raise UsageError(f"{bound} {values[bound]!r}: {error}") from None
        return replace(request, values=values)


def _named(jobs: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """Jobs are a mapping by name, or a list in which each may have a `name`."""
    if not isinstance(jobs, dict | list):
        raise UsageError("`jobs` takes a mapping from names to jobs.")
    for name, given in jobs.items() if isinstance(jobs, dict) else ((None, job) for job in jobs):
        entry = normal_keys({"config": given} if isinstance(given, str) else given, f"job {name or ''}")
        own_name = entry.pop("name", None) or entry.get("job") or Path(str(entry.get("config", ""))).stem
        yield str(name or own_name), entry


def _request(name: str, entry: dict[str, Any], defaults: Mapping[str, Any], folder: Path) -> Request:
    config = folder / str(entry.pop("config")) if "config" in entry else None
    in_config, beside_config = (read_settings(config), config.parent) if config else ({}, folder)
    libraries = (
        libraries_in(entry, folder)
        or libraries_in(in_config, beside_config)
        or libraries_in(defaults, folder)
    )
    if in_config.get("job") and "job" not in entry:
        job = find_job(str(in_config["job"]), beside_config, libraries)
    else:
        job = find_job(str(entry.get("job") or (config.stem if config else name)), folder, libraries)
    shared = {key: value for key, value in defaults.items() if key in job.all_options or key == "input"}
    request = configured(job, {"if_changed": True, **shared}, folder)
    if config:
        request = request.overridden_by(read_config(job, config))
    request = request.overridden_by(configured(job, entry, folder))
    if not request.inputs or not request.output:
        raise UsageError("each job of a batch needs an `input` and an `output`.")
    return request


def _absolute(path: str) -> str:
    return path.rstrip("/") if is_remote(path) else os.path.realpath(path)


def _reads(pattern: str, output: str) -> bool:
    """Whether an input, as a path, glob or folder, takes in this output or a part of it."""
    wanted, written = pattern.split("/"), output.split("/")
    if "**" in wanted:
        return fnmatchcase(output, pattern.replace("**/", "*"))
    return all(part == name or fnmatchcase(name, part) for part, name in zip(wanted, written, strict=False))


def _in_order(path: Path, requests: Mapping[str, Request], writers: Mapping[str, str]) -> list[Entry]:
    entries = {}
    for title, request in requests.items():
        values = (
            value if isinstance(value, tuple) else [value] for value in request.option_values().values()
        )
        named_files = [str(item) for items in values for item in items if isinstance(item, Path)]
        patterns = {given: _absolute(given) for given in (*request.inputs, *named_files)}
        read = [
            (given, writer)
            for given, full in patterns.items()
            for out, writer in writers.items()
            if _reads(full, out)
        ]
        read += [
            (given, writer)
            for given in map(_absolute, named_beside_configs(request))
            for out, writer in writers.items()
            if writer != title and f"{given}/".startswith(f"{out}/")
        ]
        entries[title] = Entry(title, request, frozenset(w for _, w in read), frozenset(g for g, _ in read))
    try:
        order = graphlib.TopologicalSorter({title: sorted(entry.needs) for title, entry in entries.items()})
        order.prepare()
    except graphlib.CycleError as cycle:
        raise UsageError(f"{path}: a job would read its own output: {' -> '.join(cycle.args[1])}.") from None
    ordered: dict[str, Entry] = {}

    def place(title: str) -> None:
        if title not in ordered:
            for needed in sorted(entries[title].needs):
                place(needed)
            ordered[title] = entries[title]

    for title in entries:
        place(title)
    return list(ordered.values())
