"""Finding what a program would run, by running it up to its call of `run` or `main`.

Each task does so again, as in Dumbo. So its globals may hold files and connections, which no pickle can.
"""

import ast
import linecache
import symtable
import sys
import traceback
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from dataclasses import dataclass, replace
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from wikiflow.core.errors import UsageError, user_code
from wikiflow.core.printing import printing_to_stderr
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
    script: "Script | None" = None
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


# How many of the program's launches to pass over, while it is run to find one.
_to_skip: ContextVar[list[int] | None] = ContextVar("to_skip", default=None)


def intercepted(definition: Definition) -> bool:
    """Whether the program is only being read, so that it must not launch anything."""
    if (remaining := _to_skip.get()) is None:
        return False
    if not remaining[0]:
        raise _Found(definition)
    remaining[0] -= 1
    return True


@dataclass(frozen=True)
class Script:
    """A program's text, so that it travels to other machines and can't change during a run."""

    path: str
    source: str
    arguments: Sequence[str] = ()
    launch: int = 0  # which of its calls of `run` or `main` is meant

    @classmethod
    def at(cls, file: Path, arguments: Sequence[str] = (), launch: int = 0) -> "Script":
        with user_code(str(file)):
            return cls(str(file.absolute()), decode_source(file.read_bytes()), arguments, launch)

    def is_batch_job(self) -> bool:
        """Whether it defines, assigns or imports `build`, and launches nothing. It is not run to find out."""
        tree = self._tree()
        names = symtable.symtable(self.source, self.path, "exec").get_identifiers()
        own = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
        return "build" in names and not (_called(tree) - own) & _LAUNCHES

    def definition(self) -> Definition:
        """The program is stopped at its launch, so one that would go on to another is refused."""
        definition, lines = self._find()
        if _launches_again(self._tree(), lines):
            raise UsageError(
                f"{self.path} launches again after line {lines[-1]}, and only its first job would be run. "
                "Make them steps of one job, with main(runner) and job.additer, or launch it with `python`."
            )
        return definition

    def _tree(self) -> ast.Module:
        with user_code(self.path):
            return ast.parse(self.source, self.path)

    def _find(self) -> tuple[Definition, list[int]]:
        """The launch, and the program's lines that were under way at it, the innermost last."""
        token = _to_skip.set([self.launch])
        try:
            with self._as_main() as names, user_code(self.path), printing_to_stderr():
                self._execute(names)
                _launch_pydoop_module(names)
        except _Found as found:
            definition: Definition = found.args[0]
            frames = traceback.walk_tb(found.__traceback__)
            lines = [line for frame, line in frames if frame.f_code.co_filename == self.path]
            return replace(definition, script=self, doc=names.get("__doc__")), lines
        finally:
            _to_skip.reset(token)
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


def _launches_again(tree: ast.Module, lines: Sequence[int]) -> bool:
    """Whether the launch on these lines is in a loop, or a later statement of its block is a launch too."""
    blocks = [getattr(node, part, None) for node in ast.walk(tree) for part in ("body", "orelse")]
    for block in (block for block in blocks if isinstance(block, list)):
        for place, statement in enumerate(block):
            if not any(statement.lineno <= line <= statement.end_lineno for line in lines):
                continue
            if isinstance(statement, ast.For | ast.While):
                return True
            if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
                launches = {ast.unparse(statement.value.func), "wikiflow.run", "wikiflow.main"}
                if any(launches & _called(later) for later in block[place + 1 :]):
                    return True
    return False


def _called(code: ast.AST) -> set[str]:
    return {ast.unparse(node.func) for node in ast.walk(code) if isinstance(node, ast.Call)}


def _launch_pydoop_module(names: Mapping[str, Any]) -> None:
    """Pydoop's modules don't launch themselves: they have a `__main__` function, or just a `mapper`."""
    from wikiflow.core.records.pydoop import is_script_function, script_runner

    if callable(names.get("__main__")):
        names["__main__"]()
    elif is_script_function(names.get("mapper")):
        intercepted(Definition(script_runner(names["mapper"], names.get("reducer"), names.get("combiner"))))
