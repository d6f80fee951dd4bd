"""Finding the job that a name or a file stands for."""

import importlib
import inspect
import runpy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wikiflow.core.errors import UsageError, user_code
from wikiflow.core.options import Option, declared_options, nearest
from wikiflow.core.printing import printing_to_stderr
from wikiflow.core.records.script import Definition, Script
from wikiflow.core.step import Flow, Node
from wikiflow.formats.reader import ReadOptions
from wikiflow.jobs import BUILT_IN
from wikiflow.launch import streaming
from wikiflow.launch.modules import import_beside
from wikiflow.launch.programs import ProgramOptions, TaskOptions, build_program
from wikiflow.launch.settings import RunOptions
from wikiflow.launch.starter import through_starter
from wikiflow.runners.hadoop.options import HadoopOptions

if TYPE_CHECKING:
    from wikiflow.formats.inputs import Inputs

Build = Callable[[Flow, "Inputs", Any], Node]


@dataclass(frozen=True)
class NoOptions:
    """For a job that declares none."""


@dataclass(frozen=True)
class JobDefinition:
    name: str
    help: str
    options: type
    build: Build
    file: Path | None = None  # a user's program
    prepare: Callable[[Any], Any] | None = None  # turns a Request into the one to carry out
    has_starter: bool = False  # which may take flags of its own

    @property
    def is_ours(self) -> bool:
        """Whether its code is all wikiflow's."""
        return getattr(self.build, "__module__", "").startswith("wikiflow.")

    @property
    def built_in(self) -> bool:
        return self.is_ours and not self.file and self.name in BUILT_IN

    @property
    def has_tasks(self) -> bool:
        """Whether it is a record program or `stream`, and so takes parameters and files for its tasks."""
        return issubclass(self.options, TaskOptions)

    @property
    def commands(self) -> tuple[str, ...]:
        """The options that hold shell commands."""
        return ("mapper", "combiner", "reducer") if self.options is streaming.Options else ()

    @property
    def option_groups(self) -> dict[str, type]:
        """The dataclasses whose options this job takes, by their heading in its help."""
        shared = {"Input options": ReadOptions, "Run options": RunOptions, "Hadoop options": HadoopOptions}
        return {"Job options": self.options, **shared}

    @property
    def all_options(self) -> dict[str, Option]:
        """An option that two groups declare has one value, and the first group's help."""
        groups = reversed(self.option_groups.values())
        return {option.name: option for group in groups for option in declared_options(group)}


def find_job(name: str, folder: Path = Path(), libraries: Sequence[str] = ()) -> JobDefinition:
    """A built-in job, or the Python file of this name in `folder`, which may import from the `libraries`."""
    if name.lower() in BUILT_IN:
        return defined_by(vars(importlib.import_module(f"wikiflow.jobs.{name.lower()}")), name.lower())
    if name.lower() == "stream":
        return defined_by(vars(streaming), "stream")
    file = folder / name
    if file.suffix.lower() in (".yaml", ".yml"):
        raise UsageError(
            f"{name} is a config, not a job. Give `wikiflow run JOB -c {name}`, "
            f"or `wikiflow batch {name}` if it lists several jobs."
        )
    if file.is_file():
        return _load_file(file, libraries)
    if name.endswith(".py"):
        raise UsageError(f"There is no program {file}.")
    raise UsageError(f"There is no job {name!r}. {nearest(name, BUILT_IN)} `wikiflow jobs` lists them.")


def _load_file(file: Path, libraries: Sequence[str]) -> JobDefinition:
    import_beside(file, libraries)
    script = Script.at(file)
    if not script.is_batch_job():
        return program_job(script.definition())
    with user_code(str(file)), printing_to_stderr():
        names = runpy.run_path(str(file), run_name="wikiflow_job")
    if "build" not in names:
        raise UsageError(f"{file} has no function build(flow, inputs, options). See docs/writing-jobs.md.")
    return defined_by(names, file.stem, file)


def program_job(definition: Definition) -> JobDefinition:
    """The job of a Dumbo program, or of record functions from a notebook."""
    file = Path(definition.script.path) if definition.script else None
    return JobDefinition(
        file.stem if file else "job",
        inspect.cleandoc(definition.doc or "A record program."),
        ProgramOptions,
        partial(build_program, definition),
        file,
        partial(through_starter, definition),
        has_starter=bool(definition.starter or definition.variator),
    )


def defined_by(names: Mapping[str, Any], name: str, file: Path | None = None) -> JobDefinition:
    help = inspect.cleandoc(names.get("__doc__") or "")
    return JobDefinition(name, help, names.get("Options", NoOptions), names["build"], file)
