"""The files that a run uses besides its inputs: its code, and those that options, steps and commands name."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wikiflow.core.records.step import CODE_FIELDS, RecordStep
from wikiflow.core.step import Node
from wikiflow.launch.modules import imported_by
from wikiflow.launch.request import Request
from wikiflow.runners.hadoop.options import HadoopOptions


@dataclass(frozen=True)
class SideFiles:
    certain: frozenset[Path]
    likely: frozenset[Path] = frozenset()  # named by a word, which may be by chance

    @classmethod
    def of_request(cls, request: Request) -> SideFiles:
        values = request.option_values()
        paths = list(_all_of(Path, [value for name, value in values.items() if name != "tmp_dir"]))
        own = [] if request.job.built_in else list(vars(request.options(request.job.options)).values())
        texts = _all_of(str, [own, request.options(HadoopOptions).archive])
        program = [request.job.file, *imported_by(request.job.file)] if request.job.file else []
        scripts = [str(path) for path in paths if path.suffix == ".py"]  # for what they import
        return cls(frozenset([*paths, *program]), _named_in([*texts, *scripts]))

    @classmethod
    def of_steps(cls, last: Node) -> SideFiles:
        """Their paths are relative, so that the same job in another working folder is seen to use others."""
        declared: list[str | Path] = []
        texts: list[str] = []
        for step in _record_steps(last):
            declared += [*step.files, *step.libraries]
            texts += _all_of(str, [*(getattr(step, name) for name in CODE_FIELDS), *step.params.values()])
        likely = _named_in(texts)
        return cls(frozenset(Path(os.path.relpath(path)) for path in declared) - likely, likely)

    def without(self, output: str | None) -> list[Path]:
        own = os.path.realpath(output or "")
        return sorted(path for path in self.certain | self.likely if os.path.realpath(path) != own)


def _record_steps(last: Node) -> list[RecordStep]:
    nodes = [last]
    for node in nodes:
        inputs = getattr(node, "inputs", ())
        nodes += [
            one for one in (inputs if isinstance(inputs, list | tuple) else [inputs]) if one not in nodes
        ]
    return [node for node in nodes if isinstance(node, RecordStep)]


def _all_of(kind: type, value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _all_of(kind, item)
    elif isinstance(value, kind):
        yield value


def _named_in(texts: Iterable[str]) -> frozenset[Path]:
    """The files and commands that these texts or their words name. Never folders: `/` may be a separator."""
    found = set()
    for word in {word for text in texts for word in _words(text) if word.isprintable()}:
        word = os.path.expanduser(os.path.expandvars(word))
        found |= {Path(path) for path in (word, shutil.which(word)) if path and os.path.isfile(path)}
    return frozenset(found.union(*(imported_by(path) for path in found if path.suffix == ".py")))


def _words(text: str) -> list[str]:
    words = [text, *re.split(r"""[\s;|&<>()=,#'"`]+""", text)]
    with suppress(ValueError):  # it need not be a command
        words += shlex.split(text)
    return words
