"""Reduce-side joins: a key's primary values reach the reducer before its secondary ones."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from wikiflow.core.counters import count
from wikiflow.core.errors import UsageError
from wikiflow.core.records.batches import Pair
from wikiflow.core.records.calling import Callee, Role

NO_PRIMARY = "secondaries with no primary"


@dataclass(slots=True)
class JoinKey:
    """A key in a step that has the option `joinkeys`."""

    body: Any
    isprimary: bool = False


def to_shuffle(pairs: Iterable[Pair]) -> Iterator[Pair]:
    """Keys that group by their first item, with primaries first. A plain key is secondary."""
    for key, value in pairs:
        yield ((key.body, 0 if key.isprimary else 1) if isinstance(key, JoinKey) else (key, 1)), value


def from_shuffle(groups: Iterable[Pair]) -> Iterator[Pair]:
    return ((JoinKey(body, not side), values) for (body, side), values in groups)


def bodies(pairs: Iterable[Pair]) -> Iterator[Pair]:
    return ((key.body if isinstance(key, JoinKey) else key, value) for key, value in pairs)


def _tagged(pairs: Iterable[Pair] | None, isprimary: bool) -> Iterator[Pair]:
    return ((JoinKey(key, isprimary), value) for key, value in pairs or ())


def options_of(code: Any) -> list[tuple[str, str]]:
    """What `@opt` and the join helpers have attached to a mapper, combiner or reducer."""
    opts = getattr(code, "opts", ())  # which may be the user's own data
    listed = opts if isinstance(opts, Iterable) else ()
    return [(each[0], each[1]) for each in listed if isinstance(each, tuple | list) and len(each) == 2]


def inner_mapper(mapper: Any) -> Callee:
    callee = Callee(mapper, "mapper")
    if callee.takes_stream:
        raise UsageError("A mapper within MultiMapper, primary or secondary must take a key and a value.")
    return callee


class JoinMapper:
    """Marks all that a mapper yields as primary, or as secondary."""

    def __init__(self, mapper: Any, isprimary: bool = False) -> None:
        self.mapper, self.isprimary = mapper, isprimary
        self.opts = [("joinkeys", "yes"), *options_of(mapper)]

    def configure(self) -> None:
        self._callee = inner_mapper(self.mapper)

    def __call__(self, key: Any, value: Any) -> Iterator[Pair]:
        return _tagged(
            self._callee.function(key.body if isinstance(key, JoinKey) else key, value), self.isprimary
        )

    def cleanup(self) -> Iterator[Pair]:
        return _tagged(self._callee.cleanup(), self.isprimary)

    def close(self) -> None:
        self._callee.close()


class PrimaryMapper(JoinMapper):
    def __init__(self, mapper: Any) -> None:
        super().__init__(mapper, True)


class SecondaryMapper(JoinMapper):
    def __init__(self, mapper: Any) -> None:
        super().__init__(mapper, False)


class JoinCombiner:
    """Calls `primary` and then `secondary` for each key. By default each passes its values on."""

    opts = (("joinkeys", "yes"),)

    # Set on the class, as a subclass's __init__ seldom calls ours.
    _key: Any = object()
    _role: Role = "reducer"

    def take_role(self, role: Role) -> None:
        self._role = role

    def __call__(self, key: JoinKey, values: Iterator[Any]) -> Iterable[Pair]:
        if key.isprimary:
            self._key = key.body
            return _tagged(self.primary(key.body, values), True)
        if not self.secondary_blocked(key.body):
            return _tagged(self.secondary(key.body, values), False)
        count(NO_PRIMARY, sum(1 for _ in values))
        return ()

    def secondary_blocked(self, key: Any) -> bool:
        return False

    def primary(self, key: Any, values: Iterator[Any]) -> Iterable[Pair] | None:
        return ((key, value) for value in values)

    def secondary(self, key: Any, values: Iterator[Any]) -> Iterable[Pair] | None:
        return ((key, value) for value in values)


class JoinReducer(JoinCombiner):
    """Drops and counts the secondaries that have no primary. As a combiner it can't know, and keeps them."""

    def secondary_blocked(self, key: Any) -> bool:
        return self._role == "reducer" and bool(self._key != key)
