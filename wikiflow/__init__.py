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

if TYPE_CHECKING:
    from wikiflow.api import Result as Result
    from wikiflow.api import run_job as run_job
    from wikiflow.core.counters import count as count
    from wikiflow.core.counters import total as total
    from wikiflow.core.errors import WikiflowError as WikiflowError
    from wikiflow.core.groups import group_starts as group_starts
    from wikiflow.core.groups import whole_groups as whole_groups
    from wikiflow.core.groups import with_previous as with_previous
    from wikiflow.core.join import join as join
    from wikiflow.core.options import option as option
    from wikiflow.core.step import Flow as Flow
    from wikiflow.core.step import Key as Key
    from wikiflow.core.step import Step as Step
    from wikiflow.formats.inputs import Inputs as Inputs
    from wikiflow.reading import read as read


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(module), name)
    raise AttributeError(f"module 'wikiflow' has no attribute {name!r}")
