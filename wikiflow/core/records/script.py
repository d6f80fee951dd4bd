"""Finding what a program would run, by running it up to its call of `run` or `main`.

Each task does so again, as in Dumbo. So its globals may hold files and connections, which no pickle can.
"""

import ast
import linecache
import symtable
import sys
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from wikiflow.core.errors import UsageError, user_code
from wikiflow.core.printing import printing_to_stderr
from wikiflow.core.records.afterwards import work_after
from wikiflow.core.records.context import Error
from wikiflow.core.records.job import Job

_STAND_INS = {
    "dumbo": "wikiflow",
    "pydoop": "wikiflow.pydoop",
    "typedbytes": "wikiflow.typedbytes",
    "ctypedbytes": "wikiflow.typedbytes",
}
_LAUNCHES = {"run", "main", "wikiflow.run", "wikiflow.main", "dumbo.run", "dumbo.main"}


@dataclass(frozen=True)
class Definition:
    """The arguments of a program's call of `main`."""

    runner: Callable[[Job], Any]
    starter: Callable[[Any], Any] | None = None
    variator: Callable[[Any], Any] | None = None
    script: Script | None = None
    doc: str | None = None

    def job(self) -> Job:
        job = Job()
        with redirect_stdout(sys.stderr):
            message = self.runner(job)
        if isinstance(message, str) and message:
            raise Error(message)
        return job.finished()


class _Found(BaseException):
    """Ends the program at its launch. No `except Exception` stops it."""


@dataclass
class _Search:
    to_skip: int  # how many of the program's launches to pass over
    found: _Found | None = None


_search: ContextVar[_Search | None] = ContextVar("search", default=None)


def intercepted(definition: Definition) -> bool:
    """Whether the program is only being read, so that it must not launch anything."""
    if (search := _search.get()) is None:
        return False
    if search.to_skip:
        search.to_skip -= 1
        return True
    found = _Found(definition)
    search.found = search.found or found  # a `finally` may launch again
    raise found


@dataclass(frozen=True)
class Script:
    """A program's text, so that it travels to other machines and can't change during a run."""

    path: str
    source: str
    arguments: Sequence[str] = ()
    launch: int = 0  # which of its calls of `run` or `main` is meant

    @classmethod
    def at(cls, file: Path, arguments: Sequence[str] = (), launch: int = 0) -> Script:
        with user_code(str(file)):
            return cls(str(file.absolute()), decode_source(file.read_bytes()), arguments, launch)

    def is_batch_job(self) -> bool:
        """Whether it defines, assigns or imports `build`, and launches nothing. It is not run to find out."""
        tree = self._tree()
        names = symtable.symtable(self.source, self.path, "exec").get_identifiers()
        own = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
        return "build" in names and not (_called(tree) - own) & _LAUNCHES

    def definition(self) -> Definition:
        """The program is stopped at its launch, so one that has more to do is refused."""
        definition, launch = self._find()
        if place := work_after(launch):
            raise UsageError(
                f"{place}: the program goes on after a launch, and this part would not be run. Make several "
                "launches the steps of one job, with main(runner) and job.additer, or branches of one "
                f"`if`. Or run the whole file: python {self.path} -input INPUT"
            )
        return definition

    def _tree(self) -> ast.Module:
        with user_code(self.path):
            return ast.parse(self.source, self.path)

    def _find(self) -> tuple[Definition, types.TracebackType | None]:
        """The launch, and the calls that were under way at it."""
        token = _search.set(search := _Search(self.launch))
        try:
            with self._as_main() as names, suppress(_Found), user_code(self.path), printing_to_stderr():
                self._execute(names)
                _launch_pydoop_module(names)
        finally:
            _search.reset(token)
        if found := search.found:
            return replace(found.args[0], script=self, doc=names.get("__doc__")), found.__traceback__
        raise UsageError(
            f"{self.path} neither calls wikiflow.run or wikiflow.main, nor has a function "
            "build(flow, inputs, options). See docs/writing-jobs.md."
        )

    def _execute(self, names: dict[str, Any]) -> None:
        try:
            exec(compile(self.source, self.path, "exec", dont_inherit=True), names)
        except ModuleNotFoundError as error:
            if error.name in _STAND_INS:
                error.add_note(f"Import {_STAND_INS[error.name]} in its place. See docs/porting.md.")
            raise

    def code_of(self, step: int) -> Mapping[str, Any]:
        definition, _ = self._find()
        with user_code(self.path):
            return definition.job().iterations[step].code

    @contextmanager
    def _as_main(self) -> Iterator[dict[str, Any]]:
        module, host, arguments = types.ModuleType("__main__"), sys.modules["__main__"], sys.argv
        module.__file__ = self.path
        linecache.cache[self.path] = len(self.source), None, self.source.splitlines(keepends=True), self.path
        sys.modules["__main__"], sys.argv = module, [self.path, *self.arguments]
        try:
            yield vars(module)
        finally:
            sys.modules["__main__"], sys.argv = host, arguments
            for name, value in vars(module).items():
                # Pickles of the program's own classes look for them there.
                if isinstance(value, type) and value.__module__ == "__main__":
                    vars(host).setdefault(name, value)


def _called(code: ast.AST) -> set[str]:
    return {ast.unparse(node.func) for node in ast.walk(code) if isinstance(node, ast.Call)}


def _launch_pydoop_module(names: Mapping[str, Any]) -> None:
    """Pydoop's modules don't launch themselves: they have a `__main__` function, or just a `mapper`."""
    from wikiflow.core.records.pydoop import is_script_function, script_runner

    if callable(names.get("__main__")):
        names["__main__"]()
    elif is_script_function(names.get("mapper")):
        intercepted(Definition(script_runner(names["mapper"], names.get("reducer"), names.get("combiner"))))
