"""The batches of record steps: what a chunk parses to, and what a step hands on."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from operator import length_hint
from typing import Any, TypeAlias

from wikiflow.core.errors import InputError
from wikiflow.core.records._typedbytes import load_block
from wikiflow.core.records.custom import TypedBytesError

Pair: TypeAlias = tuple[Any, Any]

# Objects take many times the room of their bytes, so few are alive at once.
SLICE_BYTES = 1 << 16


class Pairs(ABC):
    """A batch of pairs that knows where each came from."""

    path: str = ""  # of the input file; empty for a step's result

    _before = 0
    _slice: list[Pair] | None = None
    _remaining: Iterator[Pair]

    @abstractmethod
    def slices(self) -> Iterator[list[Pair]]:
        """The pairs, a few at a time."""

    def locate(self, index: int) -> str:
        """Where its pair number `index` is in the input, as in "access.log, line 7"."""
        return self.path

    def __iter__(self) -> Iterator[Pair]:
        self._before, self._slice = 0, None
        return chain.from_iterable(map(self._enter, self.slices()))

    def _enter(self, pairs: list[Pair]) -> Iterator[Pair]:
        self._before, self._slice, self._remaining = self.taken, pairs, iter(pairs)
        return self._remaining

    @property
    def taken(self) -> int:
        """How many pairs have been iterated over. Asking the list's iterator costs nothing per pair."""
        return self._before + len(self._slice) - length_hint(self._remaining) if self._slice else self._before

    @property
    def latest(self) -> Pair | None:
        return self._slice[self.taken - self._before - 1] if self._slice else None


@dataclass
class TypedPairs(Pairs):
    """Whole pairs as typed bytes: key, value, key, value. A step's own pickles are trusted."""

    data: bytes
    path: str = ""
    offset: int | None = None  # of `data` in its file, where that has a meaning
    allow_pickle: bool = True

    def slices(self) -> Iterator[list[Pair]]:
        offset = 0
        while offset < len(self.data):
            try:
                pairs, offset = load_block(self.data, offset, SLICE_BYTES, True, self.allow_pickle)
            except TypedBytesError as error:
                raise InputError(f"{self._at(error.offset) or 'an earlier step'}: {error}.") from None
            yield pairs

    def locate(self, index: int) -> str:
        offset = 0
        for _ in range(index):
            offset = load_block(self.data, offset, 1, True, self.allow_pickle)[1]
        return self._at(offset)

    def _at(self, offset: int) -> str:
        return self.path if self.offset is None else f"{self.path}, byte {self.offset + offset:,}"
