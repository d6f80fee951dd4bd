"""Files that a config's parameters and commands name. Like its other paths, they are relative to it."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wikiflow.storage.files import is_remote

if TYPE_CHECKING:
    from wikiflow.launch.request import Request

_WORD = re.compile(r"""'[^']*'|"[^"]*"|[^\s;|&<>()='"`]+""")
_LIKE_A_PATH = re.compile(r"\w\.\w|\w/|/\w")  # a plain word such as `en` may name a file by chance


def with_files_beside_configs(request: Request) -> Request:
    """Ask just before the run, since an earlier job of the batch may write such a file."""
    values = dict(request.values)
    files = list(_given(request, "file"))
    by_name = {file.name for file in files}  # tasks open these by their base names, on a cluster too

    def full(folder: Path, text: str) -> str:
        path = _in(folder, text)
        found = os.path.exists(path) if "/" in text else os.path.isfile(path)
        used = found and os.path.realpath(path) != os.path.realpath(request.output or "")
        return path if used and os.path.normpath(text) not in by_name else text

    def in_command(folder: Path, word: str) -> str:
        text = word.strip("'\"")
        if (path := full(folder, text)) == text:
            return word
        if len(Path(text).parts) > 1:
            return shlex.quote(path)
        if os.path.isfile(path):  # linked, not rewritten: the word may be a pattern for grep
            values["file"] = [*map(str, _given(replace(request, values=values), "file")), path]
        return word

    for name, folder in request.folders.items():
        if name in request.job.commands:
            values[name] = _WORD.sub(lambda word: in_command(folder, word[0]), values[name])  # noqa: B023
        elif settings := _settings(request, name):
            values[name] = [f"{n}={full(folder, v) if _LIKE_A_PATH.search(v) else v}" for n, v in settings]
    return replace(request, values=values, folders={})


def named_beside_configs(request: Request) -> Iterator[str]:
    """Each path that may be meant, whether or not its file is there yet."""
    for name, folder in request.folders.items():
        if name in request.job.commands:
            yield from (_in(folder, word.strip("'\"")) for word in _WORD.findall(request.values[name]))
        yield from (_in(folder, text) for _, text in _settings(request, name) if _LIKE_A_PATH.search(text))


def _settings(request: Request, name: str) -> Any:
    return _given(request, name) if name in ("param", "opt") else ()


def _given(request: Request, name: str) -> Any:
    """The values of one of the options that programs and `stream` repeat."""
    if not request.job.has_tasks or name not in request.values:
        return ()
    return request.job.all_options[name].convert(request.values[name])


def _in(folder: Path, text: str) -> str:
    return text if is_remote(text) else os.path.join(os.path.abspath(folder), text.removeprefix("./"))
