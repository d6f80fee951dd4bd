"""A Dumbo program as a job: its options, and the record steps that its iterations become."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wikiflow.core.errors import UsageError
from wikiflow.core.options import at_least, option
from wikiflow.core.records.context import parameters_set
from wikiflow.core.records.job import ROOT, Iteration, Job
from wikiflow.core.records.script import Definition
from wikiflow.core.records.step import InputFormat, OutputFormat, RecordStep
from wikiflow.core.step import Flow, Node
from wikiflow.runners.hadoop.options import parse_setting
from wikiflow.runners.hadoop.properties import as_parameters, check_properties, reducers_in

if TYPE_CHECKING:
    from wikiflow.formats.inputs import Inputs

_FOR_FIRST_STEPS = ("addpath", "inputformat", "parser", "record")
_FOR_LAST_STEP = ("getpath", "outputformat")


def name_and_value(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise ValueError("expected NAME=VALUE")
    return name, value


@dataclass(frozen=True, kw_only=True)
class TaskOptions:
    """What programs and shell commands both take."""

    param: tuple[tuple[str, str], ...] = option(
        (),
        "A parameter, and a variable of the tasks' environment.",
        metavar="NAME=VALUE",
        parse=name_and_value,
    )
    define: tuple[tuple[str, str], ...] = option(
        (), "A Hadoop property, which is a parameter too.", metavar="NAME=VALUE", parse=parse_setting
    )
    file: tuple[Path, ...] = option((), "A file that tasks can open by its base name.", metavar="FILE")
    reducers: int | None = option(
        None, "How many reducers; 0 only maps. [default: 1, locally]", metavar="N", parse=at_least(0)
    )

    @property
    def parameters(self) -> dict[str, str]:
        return as_parameters(self.define) | dict(self.param)


@dataclass(frozen=True, kw_only=True)
class ProgramOptions(TaskOptions):
    input_format: InputFormat | None = option(
        None, "What the first mappers get. [default: lines, or stored pairs]"
    )
    output_format: OutputFormat | None = option(None, "How to write pairs, whatever OUTPUT's extension.")
    libegg: tuple[Path, ...] = option((), "A folder, egg or zip that tasks can import from.", metavar="PATH")
    opt: tuple[tuple[str, str], ...] = option(
        (),
        "One of Dumbo's options, or one for the program's starter.",
        metavar="NAME=VALUE",
        parse=name_and_value,
    )


def check_files(files: Sequence[Path]) -> list[Path]:
    files = list(dict.fromkeys(Path(os.path.abspath(file)) for file in files))
    for file in files:
        if not file.exists():
            raise UsageError(f"--file {file}: there is no such file.")
    for name, number in Counter(file.name for file in files).items():
        if number > 1:
            raise UsageError(f"Two files are named {name}, so tasks couldn't tell them apart. Rename one.")
    return files


def build_program(definition: Definition, flow: Flow, inputs: Inputs, options: Any) -> Node:
    with parameters_set(options.parameters):
        job = definition.job()
    if not job.iterations:
        raise UsageError("The program has no steps. Its runner should call job.additer(mapper, reducer).")
    steps: list[RecordStep] = []
    for iteration in job.iterations:
        step = _step(job, len(steps), options)
        origin = partial(definition.script.code_of, len(steps)) if definition.script else None
        sources = [
            _source(step, inputs) if earlier == ROOT else steps[earlier] for earlier in iteration.inputs
        ]
        path = f"output_pre{len(steps) + 1}"
        steps.append(replace(step, inputs=sources, origin=origin, result_path=path))
    check_properties(options.define, for_java=any(step.java_classes for step in steps))
    return steps[-1]


def _source(step: RecordStep, inputs: Inputs) -> Node:
    named = step.option("inputformat") or "auto"
    return inputs.pairs("files" if step.reader or named in step.java_classes else named)


def _step(job: Job, number: int, options: ProgramOptions) -> RecordStep:
    iteration = job.iterations[number]
    first, last = ROOT in iteration.inputs, number == len(job.iterations) - 1
    formats = {"inputformat": options.input_format, "outputformat": options.output_format}
    given = [*options.opt, *((name, value) for name, value in formats.items() if value)]
    given = [
        (n, v) for n, v in given if (first or n not in _FOR_FIRST_STEPS) and (last or n not in _FOR_LAST_STEP)
    ]
    step = RecordStep((), **iteration.code, **iteration.settings, opts=[*iteration.opts, *given])
    if step.has("getpath") and not last:
        step = replace(step, opts=[*step.opts, ("getpath", "no")])

    def own(*names: str) -> list[str]:
        return [value for name, value in step.opts if name in names]

    def settings(*names: str) -> list[tuple[str, str]]:
        return list(map(name_and_value, own(*names)))

    check_properties(properties := settings("jobconf", "hadoopconf"))
    return replace(
        step,
        name=step.name or _name(iteration, number, len(job.iterations)),
        partitioner=step.partitioner or step.option("partitioner"),
        reducers=_reducers(step, step.option("numreducetasks") or reducers_in(properties), options),
        params=as_parameters(properties) | dict(settings("param", "cmdenv")) | options.parameters,
        files=check_files([*map(Path, own("file")), *options.file]),
        libraries=[*own("libegg", "pypath"), *options.libegg],
    )


def _reducers(step: RecordStep, own: str | None, options: ProgramOptions) -> int | None:
    """A step that names its own number needs it, as a final top-N needs 1."""
    return step.reducers if step.reducers is not None else options.reducers if own is None else int(own)


def _name(iteration: Iteration, number: int, steps: int) -> str:
    parts = (iteration.code[role] for role in ("mapper", "reducer") if iteration.code[role] is not None)
    names = (
        part if isinstance(part, str) else getattr(part, "__name__", type(part).__name__) for part in parts
    )
    return f"{number + 1} of {steps}: {', '.join(names)}"
