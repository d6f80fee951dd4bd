"""Options are declared once, as dataclass fields. Flags, YAML keys and help all come from them."""

import dataclasses
import difflib
import functools
import re
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from wikiflow.core.errors import UsageError

TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_SIZE_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}


def option[T](
    default: T, help: str, *, metavar: str | None = None, parse: Callable[[str], Any] | None = None
) -> T:
    """Declare a field as an option.

    Its annotation may be str, int, float, bool, Path, a Literal, or any type that `parse` makes from
    text (raising ValueError); each also as `X | None`, or as `tuple[X, ...]` for a repeatable option.
    """
    return dataclasses.field(default=default, metadata={"help": help, "metavar": metavar, "parse": parse})


@dataclass(frozen=True)
class Option:
    """One declared option."""

    name: str
    help: str
    default: Any
    item_type: Any
    repeatable: bool
    metavar: str | None
    parse: Callable[[str], Any] | None

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def choices(self) -> tuple[str, ...]:
        return typing.get_args(self.item_type) if typing.get_origin(self.item_type) is Literal else ()

    def convert(self, given: Any) -> Any:
        """The value for text from a flag or YAML, or for a value from Python."""
        if isinstance(given, Mapping) and "=" in (self.metavar or ""):
            given = [f"{name}={value}" for name, value in given.items()]
        several = isinstance(given, list | tuple)
        try:
            if self.repeatable:
                return tuple(map(self._convert_item, given if several else [given]))
            if several and "," in (self.metavar or ""):
                return self._convert_item(",".join(map(str, given)))
            if several:
                raise ValueError("expected one value")
            return None if given is None else self._convert_item(given)
        except ValueError as error:
            raise UsageError(f"{self.flag} {given!r}: {error}") from None

    def _convert_item(self, given: Any) -> Any:
        if isinstance(given, Mapping | list):
            raise ValueError("expected a plain value; in YAML, put it in quotes")
        if self.parse and type(given) is self.item_type and not isinstance(given, str | int | float):
            return given
        text = str(given)
        if self.parse:
            return self.parse(text)
        if self.choices:
            if text.lower() not in self.choices:
                raise ValueError(f"expected one of {', '.join(self.choices)}")
            return text.lower()
        if self.item_type is bool:
            if text.lower() not in TRUTH:
                raise ValueError("expected true or false")
            return TRUTH[text.lower()]
        try:
            return Path(text).expanduser() if self.item_type is Path else self.item_type(text)
        except ValueError:
            raise ValueError(
                "expected a whole number" if self.item_type is int else "expected a number"
            ) from None


_type_hints = functools.lru_cache(64)(typing.get_type_hints)


def declared_options(holder: type) -> list[Option]:
    """The options of a dataclass, in their order."""
    hints = _type_hints(holder)
    options = []
    for field in dataclasses.fields(holder):
        hint = hints[field.name]
        if typing.get_origin(hint) in (types.UnionType, typing.Union):
            hint = next(member for member in typing.get_args(hint) if member is not type(None))
        repeatable = typing.get_origin(hint) is tuple
        item_type = typing.get_args(hint)[0] if repeatable else hint
        help, metavar, parse = map(field.metadata.get, ("help", "metavar", "parse"))
        options.append(Option(field.name, help or "", field.default, item_type, repeatable, metavar, parse))
    return options


def build_options[T](holder: type[T], given: Mapping[str, Any]) -> T:
    """Make a `holder` from those of the `given` values that it declares."""
    declared = (option for option in declared_options(holder) if option.name in given)
    return holder(**{option.name: option.convert(given[option.name]) for option in declared})


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests the closest known word, or lists them all."""
    known = list(known)
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known)}."


def parse_size(text: str) -> int:
    """Bytes from `512M`, `2G` or `1.5GB`, in powers of 1024."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([kmgt]?)i?b?", text.strip().lower())
    if not match:
        raise ValueError("expected a size such as 512M or 2G")
    return int(float(match[1]) * _SIZE_UNITS[match[2]])


def at_least(minimum: int) -> Callable[[str], int]:
    """A parser of whole numbers from `minimum` up."""

    def parse(text: str) -> int:
        if not re.fullmatch(r"-?\d+", text.strip()) or int(text) < minimum:
            raise ValueError(f"expected a whole number of {minimum} or more")
        return int(text)

    return parse
