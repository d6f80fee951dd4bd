"""Running jobs from Python and notebooks."""

import inspect
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

import wikiflow
from wikiflow.core.extras import require
from wikiflow.core.records.calling import parameters_of
from wikiflow.core.records.job import STEP_KEYWORDS, Job
from wikiflow.core.records.script import Definition
from wikiflow.launch.catalog import Build, JobDefinition, NoOptions, find_job, program_job
from wikiflow.launch.dates import Dates
from wikiflow.launch.execute import execute
from wikiflow.launch.request import Request, libraries_in, read_config, read_settings

AnyPath = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Result:
    """A finished run. With no `output`, `path` is a temporary file that lasts as long as this object."""

    path: str
    counters: dict[str, int]
    seconds: float
    skipped: bool

    def to_polars(self) -> pl.DataFrame:
        return wikiflow.read(self.path)

    def to_pandas(self) -> Any:
        """Whole numbers stay whole where some are missing, as pandas' Int64."""
        require("pandas", "pandas")
        rows = self.to_polars()
        table = rows.to_pandas()
        for column in rows:
            if column.dtype.is_integer() and column.has_nulls():
                table[column.name] = column.to_pandas(use_pyarrow_extension_array=True).astype(
                    str(column.dtype)
                )
        return table


def _definition_of(job: Any, options: dict[str, Any], config: AnyPath | None) -> JobDefinition:
    """Takes a mapper's own keywords out of the options."""
    if isinstance(job, str | os.PathLike):
        configured = libraries_in(read_settings(Path(config)), Path(config).parent) if config else []
        return find_job(os.fspath(job), libraries=libraries_in(options) or configured)
    if isinstance(job, Job):
        return program_job(Definition(job.copy_to))
    if not isinstance(job, type) and len(parameters_of(job)) == 3 and not inspect.isgeneratorfunction(job):
        return JobDefinition(getattr(job, "__name__", "job"), "", NoOptions, job)
    own = [
        name
        for name in STEP_KEYWORDS
        if name in options and not (name == "columns" and isinstance(options[name], str))
    ]
    keywords = {name: options.pop(name) for name in own}
    return program_job(Definition(lambda steps: steps.additer(job, **keywords)))


def run_job(
    job: AnyPath | Build | Job | Callable[..., Any],
    inputs: AnyPath | Iterable[AnyPath] = (),
    output: AnyPath | None = None,
    *,
    config: AnyPath | None = None,
    **options: Any,
) -> Result:
    """Run a built-in job, a Python file, a function `build(flow, inputs, options)`, a `Job`, or a mapper.

    A mapper goes with `reducer=`, `combiner=` and the other keywords of `Job.additer`.

    Options are the command line's, with underscores: `run_job("intertime", "dump.xml.gz", dim="user")`.
    Raises WikiflowError where the command would fail.
    """
    definition = _definition_of(job, options, config)
    paths = [
        os.path.expanduser(path) for path in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)
    ]
    given = {name: value for name, value in options.items() if value is not None}
    request = Request(definition, paths, output and os.path.expanduser(output) or None, given)
    if config:
        request = read_config(definition, Path(config)).overridden_by(request)
    request = request.on(Dates.of())
    if request.output:
        outcome = execute(request)
        return Result(request.output, outcome.counters, outcome.seconds, outcome.skipped)

    folder = tempfile.mkdtemp(prefix="wikiflow-", dir=request.values.get("tmp_dir"))
    try:
        path = os.path.join(folder, "result.parquet")
        outcome = execute(replace(request, output=path), keep=False)
    except BaseException:
        shutil.rmtree(folder)
        raise
    result = Result(path, outcome.counters, outcome.seconds, outcome.skipped)
    weakref.finalize(result, shutil.rmtree, folder, ignore_errors=True)
    return result
