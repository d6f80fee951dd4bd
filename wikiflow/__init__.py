"""Wikipedia and log analytics on an embedded MapReduce core."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Each name is imported when it is first used, so that `import wikiflow` doesn't wait for Polars.
_MODULES = {
    "wikiflow.api": ("run_job", "Result"),
    "wikiflow.core.counters": ("count", "total"),
    "wikiflow.core.errors": ("WikiflowError",),
    "wikiflow.core.groups": ("group_starts", "whole_groups", "with_previous"),
    "wikiflow.core.join": ("join",),
    "wikiflow.core.options": ("option",),
    "wikiflow.core.step": ("Flow", "Key", "Step"),
    "wikiflow.formats.inputs": ("Inputs",),
    "wikiflow.reading": ("read",),
}
# Dumbo's names. With those of `lib`, they are all that `from wikiflow import *` gives.
_DUMBO_MODULES = {
    "wikiflow.cli.direct": ("run", "main"),
    "wikiflow.core.records.context": ("Counter", "Error", "MapRedBase", "incrcounter", "setstatus"),
    "wikiflow.core.records.job": ("Job",),
    "wikiflow.core.records.memory": ("itermap", "itermapred", "iterreduce"),
    "wikiflow.core.records.step": ("RecordStep",),
    "wikiflow.decor": ("opt", "primary", "secondary"),
    "wikiflow.launch.starter": ("Program",),
}
_SUBMODULES = ("decor", "hdfs", "lib", "mapredtest", "pydoop", "typedbytes")

if TYPE_CHECKING:
    from wikiflow.api import Result as Result
    from wikiflow.api import run_job as run_job
    from wikiflow.cli.direct import main as main
    from wikiflow.cli.direct import run as run
    from wikiflow.core.counters import count as count
    from wikiflow.core.counters import total as total
    from wikiflow.core.errors import WikiflowError as WikiflowError
    from wikiflow.core.groups import group_starts as group_starts
    from wikiflow.core.groups import whole_groups as whole_groups
    from wikiflow.core.groups import with_previous as with_previous
    from wikiflow.core.join import join as join
    from wikiflow.core.options import option as option
    from wikiflow.core.records.context import Counter as Counter
    from wikiflow.core.records.context import Error as Error
    from wikiflow.core.records.context import MapRedBase as MapRedBase
    from wikiflow.core.records.context import incrcounter as incrcounter
    from wikiflow.core.records.context import setstatus as setstatus
    from wikiflow.core.records.job import Job as Job
    from wikiflow.core.records.memory import itermap as itermap
    from wikiflow.core.records.memory import itermapred as itermapred
    from wikiflow.core.records.memory import iterreduce as iterreduce
    from wikiflow.core.records.step import RecordStep as RecordStep
    from wikiflow.core.step import Flow as Flow
    from wikiflow.core.step import Key as Key
    from wikiflow.core.step import Step as Step
    from wikiflow.decor import opt as opt
    from wikiflow.decor import primary as primary
    from wikiflow.decor import secondary as secondary
    from wikiflow.formats.inputs import Inputs as Inputs
    from wikiflow.launch.starter import Program as Program
    from wikiflow.lib import *  # noqa: F403
    from wikiflow.reading import read as read


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"wikiflow.{name}")
    for module, names in (_MODULES | _DUMBO_MODULES).items():
        if name in names:
            return getattr(importlib.import_module(module), name)
    lib = importlib.import_module("wikiflow.lib")
    if name == "__all__":
        return [*(own for names in _DUMBO_MODULES.values() for own in names), *lib.__all__]
    if name in lib.__all__:
        return getattr(lib, name)
    raise AttributeError(f"module 'wikiflow' has no attribute {name!r}")
