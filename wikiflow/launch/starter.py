"""Dumbo's command-line options: the `Program` that a starter edits, and the request that they make."""

import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from wikiflow.core.errors import UsageError, user_code
from wikiflow.core.options import nearest
from wikiflow.core.records.context import Error
from wikiflow.core.records.script import Definition

if TYPE_CHECKING:
    from wikiflow.launch.request import Request

Opts = list[tuple[str, str]]

# Dumbo's names for options that have another here.
_RENAMED = {
    "o": "output",
    "cmdenv": "param",
    "pypath": "libegg",
    "numreducetasks": "reducers",
    "numReduceTasks": "reducers",
    "sorttmpdir": "tmp_dir",
    "name": "job_name",
    "jobconf": "define",
    "hadoopconf": "define",
    "D": "define",
    "cachearchive": "archive",
    "fake": "dry_run",
}
_FOR_STEPS = (
    "addpath",
    "getpath",
    "joinkeys",
    "inputformat",
    "outputformat",
    "parser",
    "record",
    "partitioner",
)
_WITHOUT_EFFECT = (
    "memlimit",
    "debug",
    "pv",
    "sortbufsize",
    "codewritable",
    "nummaptasks",
    "hadooplib",
    "q",
    "quiet",
)
_ONLY_IF_NO = ("delinputs", "preoutputs")
_SEEN_BY_STARTER = ("param", "file", "libegg")
# These stay wikiflow's when a starter reads them. Any other that it reads is its own.
DUMBOS_OWN = {
    *(
        "input",
        "output",
        "overwrite",
        "checkoutput",
        "hadoop",
        "python",
        "libjar",
        "queue",
        "priority",
        "opt",
    ),
    *_SEEN_BY_STARTER,
    *_RENAMED,
    *_FOR_STEPS,
    *_ONLY_IF_NO,
}
_FLAG = re.compile(r"--?([A-Za-z][\w.-]*)(?:=(.*))?", re.DOTALL)


def parse_flags(arguments: Sequence[str]) -> Opts:
    """`-name value`. Several words are one value, or several files; with none, the value is yes."""
    flags: list[tuple[str, list[str]]] = [("input", [])]
    for argument in arguments:
        if flag := _FLAG.fullmatch(argument):
            flags.append((flag[1], [] if flag[2] is None else [flag[2]]))
        else:
            flags[-1][1].append(argument)
    opts = []
    for name, words in flags:
        if name in ("input", "file"):
            opts += [(name, word) for word in words]
        elif name in ("o", "output") and len(words) != 1:
            raise UsageError(f"-{name} takes one path.")
        else:
            opts.append(("output" if name == "o" else name, " ".join(words) if words else "yes"))
    return opts


class Program:
    """A launch that a starter may still change."""

    def __init__(
        self,
        prog: str,
        opts: Iterable[tuple[str, str]] = (),
        launch: Callable[[Program], None] | None = None,
    ) -> None:
        self.prog, self.opts, self.started = prog, list(opts), False
        self.asked: set[str] = set()  # the options that the starter looked at, and so knows
        self.offered: dict[str, list[str]] = {}  # options of `wikiflow run`, in case they are the starter's
        self._launch = launch

    def addopt(self, name: str, value: object) -> None:
        self.opts.append((name, str(value)))

    def addparam(self, name: str, value: object) -> None:
        self.addopt("param", f"{name}={value}")

    def getopts(self, name: str) -> list[str]:
        self.asked.add(name)
        return [value for own, value in self.opts if own == name] or self.offered.get(_field(name), [])

    def getopt(self, name: str) -> str | None:
        return next(iter(self.getopts(name)), None)

    def delopts(self, name: str) -> list[str]:
        values = self.getopts(name)
        self.opts = [opt for opt in self.opts if opt[0] != name]
        self.offered.pop(_field(name), None)
        return values

    def delopt(self, name: str) -> str | None:
        return next(iter(self.delopts(name)), None)

    def clone(self) -> Program:
        twin = Program(self.prog, self.opts, self._launch)
        twin.asked, twin.offered = self.asked, dict(self.offered)
        return twin

    def start(self) -> int:
        """Run it, once. A failure ends the whole launch, so the status is always 0."""
        if self._launch is None:
            raise UsageError("Only the Program that a starter or variator is given, or its clone, can start.")
        if not self.started:
            self.started = True
            self._launch(self)
        return 0


def start(
    definition: Definition,
    opts: Opts,
    launch: Callable[[Program], None],
    offered: Mapping[str, Any] | None = None,
) -> None:
    """Let the variator and the starter have their say, and launch each program."""
    stdout = sys.stdout

    def launch_with_stdout(program: Program) -> None:
        with redirect_stdout(stdout):
            launch(program)

    first = Program(definition.script.path if definition.script else "", opts, launch_with_stdout)
    first.offered = {
        name: ["yes" if item is True else str(item) for item in _listed(value) if item is not False]
        for name, value in (offered or {}).items()
    }
    with user_code("The starter"), redirect_stdout(sys.stderr):
        for program in definition.variator(first) if definition.variator else [first]:
            message = definition.starter and definition.starter(program)
            if isinstance(message, str) and message:
                raise Error(message)
            program.start()


def request_of(program: Program, base: Request) -> Request:
    """`base`, with the program's inputs, output and other options."""
    known = base.job.all_options
    taken = set(map(_field, program.asked)) - DUMBOS_OWN
    values = {name: value for name, value in base.values.items() if name not in taken}
    inputs, output = [], None
    for given, value in program.opts:
        if _field(given) in taken:
            continue
        name, value = _translated(given, value)
        if name == "input":
            inputs.append(value)
        elif name == "output":
            output = value
        elif name in known:
            values[name] = [*_listed(values.get(name)), value] if known[name].repeatable else value
        elif name in _ONLY_IF_NO and value != "no":
            raise UsageError(
                f"-{name} is not supported: a run never deletes its inputs, nor keeps intermediates."
            )
        elif name not in (*_WITHOUT_EFFECT, *_ONLY_IF_NO) and given not in program.asked:
            names = ["input", "output", *known, *_RENAMED, *_FOR_STEPS, *program.asked]
            raise UsageError(
                f"Neither wikiflow nor the program's starter knows -{given}. {nearest(given, names)}"
            )
    return replace(base, job=replace(base.job, prepare=None), inputs=inputs, output=output, values=values)


def _translated(name: str, value: str) -> tuple[str, str]:
    if name in _FOR_STEPS:
        return "opt", f"{name}={value}"
    if name == "priority":
        return "define", f"mapreduce.job.priority={value}"
    if name == "checkoutput":
        return ("overwrite", "yes") if value == "no" else ("debug", "")
    return _RENAMED.get(name, _field(name)), value


def _field(flag: str) -> str:
    return flag.replace("-", "_")


def _listed(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [f"{name}={item}" for name, item in value.items()]
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def through_starter(definition: Definition, request: Request) -> Request:
    """A request from `wikiflow run`, YAML or Python, as the program's starter leaves it."""
    options: Any = request.options(request.job.options)
    opts = [("input", path) for path in request.inputs] + (
        [("output", request.output)] if request.output else []
    )
    opts += [("param", "=".join(param)) for param in options.param]
    opts += [(name, str(path)) for name in ("file", "libegg") for path in getattr(options, name)]
    rest = {name: value for name, value in request.values.items() if name not in (*_SEEN_BY_STARTER, "opt")}
    offered = {name: value for name, value in rest.items() if name not in DUMBOS_OWN}
    if request.dates and request.dates.chosen:
        offered["date"] = request.dates.day
    started: list[Program] = []
    start(definition, [*opts, *options.opt], lambda program: started.append(program.clone()), offered)
    if len(started) != 1:
        raise UsageError(f"{request.job.name} starts {len(started)} runs. Launch it with `wikiflow start`.")
    return request_of(started[0], replace(request, values=rest))
