"""What goes into a run record, and the fingerprint that tells whether a run would change anything."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import wikiflow
from wikiflow.core.counters import EVENTS_IN_WINDOW, ROWS_WRITTEN, Tally
from wikiflow.core.options import declared_options
from wikiflow.formats.inputs import Inputs
from wikiflow.formats.reader import ReadOptions
from wikiflow.jobs.shared.window import Window, WindowOptions
from wikiflow.launch.meter import Meter
from wikiflow.launch.request import Request
from wikiflow.launch.settings import ResourceOptions
from wikiflow.launch.side_files import SideFiles
from wikiflow.storage.files import RUN_RECORD_SUFFIX, File, is_remote
from wikiflow.storage.publish import Stamp, stamp_of
from wikiflow.storage.redaction import (
    harmless_settings,
    if_harmless,
    program_only,
    without_credentials,
    without_url_credentials,
)
from wikiflow.storage.run_records import Record

_NO_EFFECT_ON_ROWS = {
    *(option.name for option in declared_options(ResourceOptions)),
    *("overwrite", "if_changed", "min_rows", "max_counter", "allow_empty", "allow_partial"),
}


def window_of(request: Request) -> dict[str, str]:
    """The bounds that were given, in UTC."""
    if not issubclass(request.job.options, WindowOptions):
        return {}
    window = Window.of(request.options(request.job.options), request.options(ReadOptions))
    return {name: moment.isoformat() for name, moment in vars(window).items() if moment}


def selection(request: Request) -> str:
    """A digest of the options that decide which events reach the window."""
    own = request.job.options
    groups = [ReadOptions] if getattr(own, "window_comes_first", False) else [ReadOptions, own]
    names = {option.name for group in groups for option in declared_options(group)} - {"since", "until"}
    values = [value for name, value in _deciding_options(request).items() if name in names]
    return _digest((request.job.name, values))


def _deciding_options(request: Request) -> dict[str, Any]:
    return {name: value for name, value in request.option_values().items() if name not in _NO_EFFECT_ON_ROWS}


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def fingerprint(request: Request, inputs: Inputs, side_files: SideFiles) -> str | None:
    """A digest of the inputs, options and code; None if an input is a pipe, or the code is in no file."""
    if not all(file.seekable for file in inputs.files) or not (request.job.file or request.job.is_ours):
        return None
    named = side_files.without(request.output)
    options = [
        *_deciding_options(request).items(),
        sorted(version_of(path, request.output) for path in named),
    ]
    if not request.job.built_in:
        options.append(_variables([repr(request.values), *_programs_among(named)]))
    files = [
        [(_anywhere(file.name), file.size, file.modified_ns) for file in files] for files in inputs.arguments
    ]
    digest = hashlib.sha256(repr((request.job.name, files, _with_full_paths(options))).encode())
    for source in _code_files(request):
        digest.update(source.read_bytes())
    return digest.hexdigest()


def _programs_among(paths: Iterable[Path]) -> Iterator[str]:
    scripts = (path for path in paths if path.suffix in (".py", ".sh") and path.is_file())
    return (path.read_text(errors="replace") for path in scripts)


def _variables(texts: Iterable[str]) -> list[tuple[str, str]]:
    """Those of the environment that code names as "NAME" or $NAME. Tasks can't be asked before they run."""
    names = {name for text in texts for name in re.findall(r"""(?:["']|\$\{?)(\w\w+)""", text)}
    return sorted(item for item in os.environ.items() if item[0] in names)


def version_of(path: Path, output: str | None) -> str:
    stamp = sorted(_stamps_within(path, os.path.realpath(output or ""))) if path.is_dir() else stamp_of(path)
    return _digest((_anywhere(path), stamp))


def _stamps_within(folder: Path, output: str) -> Iterator[tuple[str, Stamp | None]]:
    """Less what the run itself writes there."""
    for place, folders, names in os.walk(folder.resolve()):
        for entries in (folders, names):
            entries[:] = [
                name
                for name in entries
                if not name.startswith((".wikiflow-", "__pycache__"))
                and os.path.join(place, name.removesuffix(RUN_RECORD_SUFFIX)) != output
            ]
        paths = (Path(place, name) for name in names)
        yield from ((str(path), stamp_of(path)) for path in paths)


def is_current(record: Record, fingerprint: str | None, output: str | None) -> bool:
    """The files that only building the job reveals are those that the record lists."""
    return record["fingerprint"] == (fingerprint or "") and all(
        version_of(Path(name), output) == version for name, version in record.get("step_files", {}).items()
    )


def _anywhere(name: str | Path) -> str:
    """The same name from any working folder."""
    return str(name) if is_remote(str(name)) else os.path.abspath(name)


def _with_full_paths(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_with_full_paths, value))
    return _anywhere(value) if isinstance(value, Path) else value


def _code_files(request: Request) -> Iterator[Path]:
    for place, folders, names in os.walk(os.path.dirname(wikiflow.__file__)):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        yield from (Path(place, name) for name in sorted(names) if name.endswith((".py", ".so")))
    if request.job.file:
        folder = request.job.file.resolve().parent
        yield request.job.file
        yield from sorted(folder.glob("*.py"))
        for marker in sorted(folder.glob("*/__init__.py")):
            yield from sorted(marker.parent.rglob("*.py"))


def _iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def described(files: Iterable[File]) -> list[Record]:
    return [
        {
            "name": without_url_credentials(file.name),
            "size": file.size,
            "modified": _iso(file.modified_ns / 1e9),
        }
        for file in files
    ]


def take_events(request: Request, tally: Tally) -> Record | None:
    """What lay in the window. Their number leaves the counters, where each record counts only once."""
    number = tally.counters.pop(EVENTS_IN_WINDOW, 0)
    if not tally.time_span:
        return None
    earliest, latest = (_iso(moment / 1e6) for moment in tally.time_span)
    return {"earliest": earliest, "latest": latest, "number": number, "selection": selection(request)}


def _recorded(request: Request, name: str, value: Any) -> Any:
    job = request.job
    if not job.options.__module__.startswith("wikiflow.") and hasattr(request.options(job.options), name):
        return if_harmless(name, value)
    if name in ("param", "opt", "define"):
        return harmless_settings(value)
    return program_only(value) if value and name in job.commands else without_credentials(value)


def describe(
    request: Request,
    inputs: Inputs,
    tally: Tally,
    meter: Meter,
    events: Record | None,
    fingerprint: str | None,
    step_files: dict[str, str],
    stamp: Stamp,
    schema: dict[str, str],
) -> Record:
    return {
        "wikiflow_version": wikiflow.__version__,
        "job": request.job.name,
        "options": {name: _recorded(request, name, value) for name, value in request.option_values().items()},
        "inputs": described(inputs.files),
        "output": {"size": stamp.size, "modified_ns": stamp.modified_ns, "schema": schema},
        "rows": tally.counters[ROWS_WRITTEN],
        "counters": dict(sorted(tally.counters.items())),
        "window": window_of(request),
        "events": events,
        "started": _iso(meter.started),
        **meter.read(),
        "fingerprint": fingerprint,
        "step_files": step_files,
    }
