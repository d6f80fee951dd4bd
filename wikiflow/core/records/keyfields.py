"""Hadoop Streaming's key fields: the specs of KeyFieldBasedComparator and KeyFieldBasedPartitioner."""

import re
from dataclasses import dataclass, replace

_SPEC = re.compile(r"-k([1-9]\d*)(?:\.([1-9]\d*))?([nr]*)(?:,([1-9]\d*)(?:\.(\d+))?([nr]*))?")


@dataclass(frozen=True)
class FieldSpec:
    """One `-k`. Fields and characters count from 1; an end of 0 is that of the key, or of the field."""

    field: int = 1
    character: int = 1
    end_field: int = 0
    end_character: int = 0
    flags: str = ""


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


@dataclass(frozen=True)
class KeyFields:
    """How a line's key is found, sorted and partitioned."""

    count: int = 1
    sort_by: tuple[FieldSpec, ...] = ()
    partition_by: tuple[FieldSpec, ...] = ()
