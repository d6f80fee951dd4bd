"""Libraries that only some users need."""

import importlib
from types import ModuleType

from wikiflow.core.errors import WikiflowError


def require(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise WikiflowError(
            f"This needs {error.name}. Install it from wikiflow's source folder: pip install '.[{extra}]'"
        ) from None
