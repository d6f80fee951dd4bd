"""Dumbo's `Job`: iterations, each of which reads the job's input or earlier iterations."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from wikiflow.core.errors import UsageError
from wikiflow.core.options import nearest
from wikiflow.core.records.calling import Hooked, Role
from wikiflow.core.records.context import MapRedBase
from wikiflow.core.records.step import CODE_FIELDS

ROOT = -1

_PREFIXES: dict[Role, str] = {"mapper": "map", "combiner": "comb", "reducer": "red"}
_HOOKS = [prefix + hook for prefix in _PREFIXES.values() for hook in ("conf", "cleanup", "close")]
_SETTINGS = ("group_by", "reducers", "columns", "name")

STEP_KEYWORDS = (*CODE_FIELDS, *_SETTINGS, *_HOOKS, "buffersize", "opts")


@dataclass(frozen=True)
class Iteration:
    inputs: Sequence[int]
    code: Mapping[str, Any]  # by RecordStep's field
    settings: Mapping[str, Any]  # likewise
    opts: Sequence[tuple[str, str]]


class Job:
    """The last iteration's result is the job's output."""

    root = ROOT
    params = MapRedBase.params
    getparam = params.get

    def __init__(self) -> None:
        self.iterations: list[Iteration] = []
        self.initializer: Callable[[], Any] | None = None  # called in each task, before all else

    def additer(
        self,
        mapper: Any,
        reducer: Any = None,
        combiner: Any = None,
        buffersize: int | None = None,
        *,
        input: int | Sequence[int] | None = None,
        opts: Iterable[tuple[str, Any]] | Mapping[str, Any] | None = None,
        **more: Any,
    ) -> int:
        """Add a step, and return its id. `input` is an id or a list of ids; by default, the step before.

        `more` takes RecordStep's group_by, reducers, partitioner, reader, writer, columns and name, and
        Dumbo's initializer and hooks, such as mapconf and redcleanup.
        """
        for name in more.keys() - STEP_KEYWORDS:
            raise UsageError(f"A step has no argument {name!r}. {nearest(name, STEP_KEYWORDS)}")
        code = dict.fromkeys(CODE_FIELDS) | {name: more[name] for name in CODE_FIELDS if name in more}
        roles: dict[Role, Any] = {"mapper": mapper, "combiner": combiner, "reducer": reducer}
        code |= {role: _hooked(given, role, more) for role, given in roles.items()}
        settings = {name: more[name] for name in _SETTINGS if name in more} | {"buffersize": buffersize}
        listed = opts.items() if isinstance(opts, Mapping) else opts or ()
        options = [(name, str(value)) for name, value in listed]
        self.iterations.append(Iteration(self._inputs(input), code, settings, options))
        return len(self.iterations) - 1

    def _inputs(self, given: int | Sequence[int] | None) -> list[int]:
        previous = len(self.iterations) - 1
        ids = [previous] if given is None else list(given) if isinstance(given, list | tuple) else [given]
        if not ids or not all(isinstance(id, int) and ROOT <= id <= previous for id in ids):
            raise UsageError(
                f"input={given!r}: expected job.root, or the ids that earlier calls of additer gave."
            )
        return ids  # type: ignore[return-value]

    def finished(self) -> Job:
        for iteration in self.iterations:
            if not iteration.code["initializer"]:
                iteration.code["initializer"] = self.initializer  # type: ignore[index]
        return self

    def run(self) -> None:
        """Launch it with the command line's options, as `wikiflow.main` does."""
        import wikiflow

        wikiflow.main(self.copy_to)

    def copy_to(self, job: Job) -> None:
        """Serves as a runner."""
        vars(job).update(vars(self))


def _hooked(code: Any, role: Role, arguments: Mapping[str, Any]) -> Any:
    prefix = _PREFIXES[role]
    hooks = {
        name.removeprefix(prefix): arguments[name]
        for name in _HOOKS
        if name.startswith(prefix) and arguments.get(name)
    }
    return Hooked(code, role, hooks) if hooks and code is not None else code
