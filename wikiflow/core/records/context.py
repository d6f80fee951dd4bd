"""What user code sees of its run: parameters, counters and status."""

import json
import operator
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

from wikiflow.core.counters import current_tally
from wikiflow.core.errors import UsageError, WikiflowError
from wikiflow.core.options import TRUTH

DEFAULT_GROUP = "Program"
PARTITIONS = "mapreduce_job_reduces"  # the parameter that has the number of reducers
MAX_VARIABLE_LENGTH = 16 << 10  # a longer environment variable could stop commands from starting

_TRUTH = TRUTH | {"1": True, "0": False}
_given: dict[str, Any] = {}


class Error(WikiflowError):
    """Raise it from a starter, a runner or a mapper to end the run with a message and no traceback."""


def set_parameters(parameters: Mapping[str, Any]) -> None:
    """They are also environment variables, where Dumbo programs and shell commands look for them."""
    _given.update(parameters)
    for name, value in parameters.items():
        variable = f"{name}={value}" if isinstance(value, str | int | float) else ""
        if name and 0 < len(variable) < MAX_VARIABLE_LENGTH and "\0" not in variable and "=" not in name:
            os.environ[name] = str(value)


@contextmanager
def parameters_set(parameters: Mapping[str, Any]) -> Iterator[None]:
    given, environment = dict(_given), dict(os.environ)
    set_parameters(parameters)
    try:
        yield
    finally:
        for name in _given.keys() & os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update({name: environment[name] for name in _given.keys() & environment.keys()})
        _given.clear()
        _given.update(given)


def given_parameters() -> Mapping[str, Any]:
    return _given


class TypedGetters:
    """Parameters as numbers, truth values and JSON."""

    get: Callable[..., Any]

    def get_int(self, name: str, default: int | None = None) -> Any:
        return self._typed(name, default, int, "a whole number")

    def get_float(self, name: str, default: float | None = None) -> Any:
        return self._typed(name, default, float, "a number")

    def get_bool(self, name: str, default: bool | None = None) -> Any:
        return self._typed(name, default, lambda text: _TRUTH[text.lower()], "true or false")

    def get_json(self, name: str, default: Any = None) -> Any:
        value = self.get(name)
        return value if not isinstance(value, str | None) else self._typed(name, default, json.loads, "JSON")

    def _typed(self, name: str, default: Any, parse: Callable[[str], Any], expected: str) -> Any:
        try:
            return default if self.get(name) is None else parse(str(self.get(name)))
        except ValueError, KeyError:
            raise UsageError(f"--param {name}={self.get(name)}: expected {expected}.") from None


class Params(TypedGetters):
    """The run's parameters, and then the environment. A missing one is None."""

    def get(self, name: str, default: Any = None) -> Any:
        return _given[name] if name in _given else os.environ.get(name, default)

    def __getitem__(self, name: str) -> Any:
        return self.get(str(name))

    def __contains__(self, name: str) -> bool:
        return self[name] is not None


def incrcounter(group: str, name: str, amount: int) -> None:
    Counter(name, group).incr(amount)


def setstatus(message: object) -> None:
    current_tally().status = str(message)


class Counter:
    """A line of the run's summary."""

    def __init__(self, name: str, group: str = DEFAULT_GROUP) -> None:
        self.name, self.group = name, group
        self._shown = str(name) if group == DEFAULT_GROUP else f"{group}: {name}"

    def incr(self, amount: int = 1) -> Self:
        current_tally().counters[self._shown] += operator.index(amount)
        return self

    __iadd__ = incr


class Counters(dict[str, Counter]):
    """Lets `counters[name] += n` work for any name."""

    def __missing__(self, name: str) -> Counter:
        return Counter(name)

    def __setitem__(self, name: str, counter: Counter) -> None:
        if not isinstance(counter, Counter):
            raise TypeError(f"a counter can only be added to, as in counters[{name!r}] += 1")
        super().__setitem__(name, counter)


class MapRedBase:
    """Mapper, combiner and reducer classes are given these, whether or not they inherit them."""

    __slots__ = ()

    params = Params()
    counters = Counters()
    getparam = params.get
    setstatus = staticmethod(setstatus)

    @property
    def status(self) -> Any:
        return getattr(self, "__dict__", {}).get("status", current_tally().status)

    @status.setter
    def status(self, message: Any) -> None:
        getattr(self, "__dict__", {})["status"] = message
        setstatus(message)
