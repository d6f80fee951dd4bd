"""What goes into a run record, and the fingerprint that tells whether a run would change anything."""

import dataclasses
import hashlib
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import wikiflow
from wikiflow.core.counters import ROWS_WRITTEN, Tally
from wikiflow.core.options import declared_options
from wikiflow.formats.inputs import Inputs
from wikiflow.formats.reader import ReadOptions
from wikiflow.jobs.shared.window import Window, WindowOptions
from wikiflow.launch.meter import Meter
from wikiflow.launch.request import Request
from wikiflow.launch.settings import ResourceOptions
from wikiflow.storage.files import is_remote
from wikiflow.storage.publish import Stamp, stamp_of
from wikiflow.storage.redaction import without_credentials, without_url_credentials
from wikiflow.storage.run_records import Record

_NO_EFFECT_ON_ROWS = {
    *(option.name for option in declared_options(ResourceOptions)),
    *("overwrite", "if_changed", "min_rows", "max_counter", "allow_empty", "allow_partial"),
}


def option_values(request: Request) -> dict[str, Any]:
    holders: list[Any] = [request.options(group) for group in request.job.option_groups.values()]
    return {
        field.name: getattr(holder, field.name) for holder in holders for field in dataclasses.fields(holder)
    }


def window_of(request: Request) -> dict[str, str]:
    """The bounds that were given, in UTC."""
    if not issubclass(request.job.options, WindowOptions):
        return {}
    window = Window.of(request.options(request.job.options), request.options(ReadOptions))
    return {name: moment.isoformat() for name, moment in vars(window).items() if moment}


def fingerprint(request: Request, inputs: Inputs) -> str | None:
    """A digest of the inputs, options and code; None if an input is a pipe, which can't be compared."""
    if not all(file.seekable for file in inputs.files):
        return None
    options = {
        name: value for name, value in option_values(request).items() if name not in _NO_EFFECT_ON_ROWS
    }
    files = [
        [(_anywhere(file.name), file.size, file.modified_ns) for file in files] for files in inputs.arguments
    ]
    digest = hashlib.sha256(repr((request.job.name, files, _with_stamps(list(options.items())))).encode())
    for source in _code_files(request):
        digest.update(source.read_bytes())
    return digest.hexdigest()


def _anywhere(name: str | Path) -> str:
    """The same name from any working folder."""
    return str(name) if is_remote(str(name)) else os.path.abspath(name)


def _with_stamps(value: Any) -> Any:
    """Files that options name, such as an excludes file, are inputs too."""
    if isinstance(value, list | tuple):
        return list(map(_with_stamps, value))
    return (_anywhere(value), stamp_of(value)) if isinstance(value, Path) else value


def _code_files(request: Request) -> Iterator[Path]:
    for place, folders, names in os.walk(os.path.dirname(wikiflow.__file__)):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        yield from (Path(place, name) for name in sorted(names) if name.endswith((".py", ".so")))
    if request.job.file:
        folder = request.job.file.parent
        yield request.job.file
        yield from sorted(folder.glob("*.py"))
        for marker in sorted(folder.glob("*/__init__.py")):
            yield from sorted(marker.parent.rglob("*.py"))


def _iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def describe(
    request: Request,
    inputs: Inputs,
    tally: Tally,
    meter: Meter,
    fingerprint: str | None,
    stamp: Stamp,
    schema: dict[str, str],
) -> Record:
    span = tally.time_span
    return {
        "wikiflow_version": wikiflow.__version__,
        "job": request.job.name,
        "options": without_credentials(option_values(request)),
        "inputs": [
            {
                "name": without_url_credentials(file.name),
                "size": file.size,
                "modified": _iso(file.modified_ns / 1e9),
            }
            for file in inputs.files
        ],
        "output": {"size": stamp.size, "modified_ns": stamp.modified_ns, "schema": schema},
        "rows": tally.counters[ROWS_WRITTEN],
        "counters": dict(sorted(tally.counters.items())),
        "window": window_of(request),
        "events": span and {"earliest": _iso(span[0] / 1e6), "latest": _iso(span[1] / 1e6)},
        "started": _iso(meter.started),
        **meter.read(),
        "fingerprint": fingerprint,
    }
