"""Hadoop Streaming's key fields: KeyFieldBasedComparator's order, and KeyFieldBasedPartitioner's hash."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import chain
from typing import Any

from wikiflow.core.records.batches import Pair
from wikiflow.core.records.context import PARTITIONS, MapRedBase
from wikiflow.core.records.shell import in_blocks, piped_through, value_lines

_SPEC = re.compile(r"-k([1-9]\d*)(?:\.([1-9]\d*))?([nr]*)(?:,([1-9]\d*)(?:\.(\d+))?([nr]*))?")
_NUMBER = re.compile(rb"(-?)(\d*)(?:\.(\d*))?")
_INVERTED = bytes(range(255, -1, -1))
_LAST = ()  # a tuple sorts after numbers and bytes


@dataclass(frozen=True)
class FieldSpec:
    """One `-k`. Fields and characters count from 1; an end of 0 is that of the key, or of the field."""

    field: int = 1
    character: int = 1
    end_field: int = 0
    end_character: int = 0
    flags: str = ""

    def cut(self, fields: list[bytes]) -> bytes | None:
        """Its bytes of a key; None where the key is too short."""
        if len(fields) < self.field:
            return None
        if self.field == self.end_field and self.character == 1 and not self.end_character and fields[-1]:
            return fields[self.field - 1]
        key = b"\t".join(fields)
        start, end = _offset(fields, self.field) + self.character - 1, len(key)
        if 0 < self.end_field <= len(fields):
            end = _offset(fields, self.end_field) + (self.end_character or len(fields[self.end_field - 1]))
        return key[start:end] if start < len(key) else None

    def rank(self, fields: list[bytes]) -> Any:
        """A key whose natural order is this spec's."""
        part, reverse = self.cut(fields), "r" in self.flags
        if part is None:
            return _LAST if reverse else None
        if "n" in self.flags:
            return _number(part, reverse)
        return (part.replace(b"\0", b"\0\1") + b"\0\0").translate(_INVERTED) if reverse else part


def _offset(fields: list[bytes], field: int) -> int:
    return sum(map(len, fields[: field - 1])) + field - 1


def _number(text: bytes, negate: bool) -> int | Decimal:
    """What the text starts with: a minus, digits and a fraction, each optional. So a name is 0."""
    if text.isdigit() and len(text) < 100:
        return -int(text) if negate else int(text)
    minus, whole, fraction = _NUMBER.match(text).groups(b"")  # type: ignore[union-attr]
    return Decimal(f"{'-' if bool(minus) != negate else ''}0{whole.decode()}.{fraction.decode()}")


def parse_specs(text: str) -> tuple[FieldSpec, ...]:
    """Options such as `-k1,1 -k2,2nr`. Where Hadoop would ignore a word, this raises ValueError."""
    specs, common = [], ""
    for word in re.sub(r"-k\s+", "-k", text).split():
        if word in ("-n", "-r", "-nr"):
            common += word[1:]
        elif match := _SPEC.fullmatch(word):
            field, character, flags, end_field, end_character, more_flags = match.groups("")
            numbers = int(field), int(character or 1), int(end_field or 0), int(end_character or 0)
            specs.append(FieldSpec(*numbers, flags + more_flags))
        else:
            raise ValueError(f"{word} is not -kF[.C][nr][,F[.C][nr]], -n, -r or -nr")
    return tuple(replace(spec, flags=spec.flags or common) for spec in specs or [FieldSpec()])


def _hash(data: bytes, value: int) -> int:
    for byte in memoryview(data).cast("b"):
        value = (31 * value + byte) & 0x7FFFFFFF
    return value


@dataclass(frozen=True)
class KeyFields:
    """How a line's key is found, sorted and partitioned."""

    count: int = 1
    sort_by: tuple[FieldSpec, ...] = ()
    partition_by: tuple[FieldSpec, ...] = ()

    def partition(self, fields: list[bytes], partitions: int) -> int:
        if not self.partition_by:
            return _hash(b"\t".join(fields), 1) % partitions
        return _hash(b"".join(spec.cut(fields) or b"" for spec in self.partition_by), 0) % partitions

    def keyed(self, lines: Iterable[bytes], partitions: int) -> Iterator[Pair]:
        """Each line under a key: its partition, and then what it sorts by."""
        count = self.count
        ranks: list[Any] = [spec.rank for spec in self.sort_by] or [b"\t".join]
        for line in lines:
            fields = line.split(b"\t", count)[:count]
            key = [self.partition(fields, partitions) if partitions > 1 else None]
            for rank in ranks:
                key.append(rank(fields))
            yield tuple(key), line


def chosen_partition(key: tuple[Any, ...], partitions: int) -> int:
    return int(key[0])


class StreamCommand(MapRedBase):
    """A command of `wikiflow stream`. Lines pass as they are, under keys if they go on to a shuffle."""

    def __init__(self, command: str | None, keys: KeyFields | None) -> None:
        self._command, self._keys = command, keys

    def map(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        return self._through(in_blocks(pairs, value_lines))

    def reduce(self, groups: Iterable[Pair]) -> Iterator[Pair]:
        lines = chain.from_iterable(values for _, values in groups)
        return self._through(in_blocks(lines, lambda some: b"\n".join([*some, b""])))

    def _through(self, blocks: Iterator[bytes]) -> Iterator[Pair]:
        lines: Iterable[bytes] = chain.from_iterable(map(bytes.splitlines, blocks))
        if self._command:
            lines = piped_through(self._command, blocks)
        if self._keys:
            return self._keys.keyed(lines, self.params.get_int(PARTITIONS, 1))
        return ((line, ()) for line in lines)
