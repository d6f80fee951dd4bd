"""Dumbo's decorators."""

from collections.abc import Callable
from typing import Any

from wikiflow.core.records.joins import PrimaryMapper, SecondaryMapper, options_of

__all__ = ["opt", "primary", "secondary"]


def opt[Code](name: str, value: object) -> Callable[[Code], Code]:
    """Give an option, such as addpath or getpath, to the step that uses this mapper or reducer."""

    def attach(code: Any) -> Any:
        code.opts = [*options_of(code), (name, str(value))]
        return code

    return attach


def primary(mapper: Any) -> PrimaryMapper:
    """Its values reach a JoinReducer first."""
    return PrimaryMapper(mapper)


def secondary(mapper: Any) -> SecondaryMapper:
    return SecondaryMapper(mapper)
