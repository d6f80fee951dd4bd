"""Calling a mapper, combiner or reducer, whichever of Dumbo's forms it has."""

import inspect
import reprlib
from annotationlib import Format
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from typing import Any, Literal

from wikiflow.core.errors import UsageError, UserCodeError, user_code
from wikiflow.core.records.batches import Pair
from wikiflow.core.records.context import MapRedBase
from wikiflow.core.records.custom import TypedBytesError

Role = Literal["mapper", "combiner", "reducer"]

_METHODS = {"mapper": "map", "combiner": "reduce", "reducer": "reduce"}


def with_context(code: Any, *arguments: Any) -> Any:
    """An instance of a class, or the instance itself, with `params`, `counters` and `status`."""
    kind: Any = code if isinstance(code, type) else type(code)
    if not issubclass(kind, MapRedBase):
        with suppress(TypeError):  # a function, or another type that can't be extended
            kind = type(kind.__name__, (kind, MapRedBase), {"__slots__": (), "__module__": kind.__module__})
            if not isinstance(code, type):
                object.__setattr__(code, "__class__", kind)
    return kind(*arguments) if isinstance(code, type) else code


def method_of(code: Any, name: str) -> Any:
    """None if there is none. An attribute of that name may be the user's data."""
    method = getattr(code, name, None)
    return method if callable(method) else None


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Annotations stay text: they may name what only a type checker imports."""
    return list(inspect.signature(function, annotation_format=Format.STRING).parameters.values())


def call_hook(code: Any, name: str, *arguments: Any) -> Any:
    return method(*arguments) if (method := method_of(code, name)) else None


def expect_no_pairs(result: Any, hook: str, instead: str = "Yield them from cleanup()") -> None:
    """Runs a hook that is a generator, and lets no pairs of it be lost."""
    if inspect.isgenerator(result) or (hook == "close" and isinstance(result, Iterator | list | tuple)):
        for pair in result:
            raise UserCodeError(f"{hook}() gave {reprlib.repr(pair)}, but it can't give pairs. {instead}.")


def takes_stream(code: Any, role: Role) -> bool:
    """Whether it has one argument, for all the pairs, and not two. A class is not instantiated."""
    if isinstance(code, str):
        return True
    name = _METHODS[role] if method_of(code, _METHODS[role]) or not isinstance(code, type) else "__call__"
    function = method_of(code, name) or code
    if isinstance(code, type) and inspect.isfunction(inspect.getattr_static(code, name, None)):
        function = partial(function, None)
    if not callable(function):
        raise UsageError(f"A {role} must be a function, a class or a command, not {code!r}.")
    parameters = parameters_of(function)
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    required = sum(parameter.default is parameter.empty for parameter in positional)
    if any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters):
        return False
    if required > 2 or not positional:
        raise UsageError(
            f"A {role} takes a key and its value{'s' * (role != 'mapper')}, or one stream of them, "
            f"but {getattr(code, '__name__', code)} takes {required} arguments. "
            "For Pydoop's styles, see wikiflow.pydoop."
        )
    return required == 1 or len(positional) == 1


class Callee:
    """A mapper, combiner or reducer that has been made and configured."""

    def __init__(self, code: Any, role: Role) -> None:
        self.instance = with_context(code)
        self.function = method_of(self.instance, _METHODS[role]) or self.instance
        self.takes_stream = takes_stream(self.instance, role)
        call_hook(self.instance, "take_role", role)
        expect_no_pairs(call_hook(self.instance, "configure"), "configure")

    def apply(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        function = self.function
        if self.takes_stream:
            return iter(function(iter(pairs)) or ())
        # In a generator, a stray StopIteration is an error. In `starmap` it would quietly end the input.
        return chain.from_iterable(function(key, value) or () for key, value in pairs)

    def cleanup(self) -> Iterator[Pair]:
        yield from call_hook(self.instance, "cleanup") or ()

    def close(self) -> None:
        expect_no_pairs(call_hook(self.instance, "close"), "close")

    def run(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        yield from self.apply(pairs)
        yield from self.cleanup()
        self.close()


class Hooked:
    """Code with more hooks, which `run` takes as `mapconf`, `redclose` and so on."""

    def __init__(self, code: Any, role: Role, hooks: dict[str, Callable[[], Any]]) -> None:
        self._code, self._role, self._hooks = code, role, hooks
        self.opts, self.__name__ = getattr(code, "opts", ()), getattr(code, "__name__", type(code).__name__)
        setattr(self, _METHODS[role], self._stream if takes_stream(code, role) else self._one)

    def configure(self) -> None:
        self._callee = Callee(self._code, self._role)
        expect_no_pairs(self._hooks.get("conf", tuple)(), "configure")

    def _stream(self, pairs: Iterable[Pair]) -> Any:
        return self._callee.apply(pairs)

    def _one(self, key: Any, value: Any) -> Any:
        return self._callee.function(key, value)

    def cleanup(self) -> Iterator[Pair]:
        yield from self._callee.cleanup()
        yield from self._hooks.get("cleanup", tuple)() or ()

    def close(self) -> None:
        self._callee.close()
        expect_no_pairs(self._hooks.get("close", tuple)(), "close")


@contextmanager
def blaming(who: str, where: Callable[[], str] = str) -> Iterator[None]:
    """Turn user code's failure into a message that names it, and the record or key that it had."""
    try:
        yield
    except TypedBytesError as error:
        raise UserCodeError(f"{who}{where()} failed: {error}.") from None
    except SystemExit as error:
        raise UserCodeError(f"{who}{where()} called sys.exit({error.code!r}).") from error
    except Exception:
        with user_code(who + where()):
            raise
