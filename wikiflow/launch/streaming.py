"""Run shell commands as mapper, combiner and reducer, as Hadoop Streaming does.

Each reads and prints lines. A line's first --key-fields tab-separated fields are its key. With no --reducer
the job only maps, unless an option asks for an order.

Example:
  wikiflow stream edits.tsv -o gaps.tsv --mapper cat --reducer ./intertime.py \\
    --key-fields 2 --partition-by=-k1,1n --sort-by='-k1,1n -k2,2n'
"""

import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from wikiflow.core.errors import UsageError
from wikiflow.core.options import at_least, option
from wikiflow.core.records.keyfields import FieldSpec, KeyFields, parse_specs
from wikiflow.core.records.step import RecordStep, is_java_class
from wikiflow.core.records.stream import CAT, StreamStep
from wikiflow.core.step import Flow
from wikiflow.launch.programs import TaskOptions, check_files
from wikiflow.runners.hadoop.properties import check_properties

if TYPE_CHECKING:
    from wikiflow.formats.inputs import Inputs


def _specs(text: str) -> str:
    parse_specs(text)
    return text


@dataclass(frozen=True, kw_only=True)
class Options(TaskOptions):
    mapper: str | None = option(None, "Turns input lines into lines. [default: as cat]", metavar="COMMAND")
    combiner: str | None = option(None, "Shrinks each sorted buffer of a mapper's lines.", metavar="COMMAND")
    reducer: str | None = option(None, "Gets its share of the lines, sorted by key.", metavar="COMMAND")
    key_fields: int = option(1, "How many fields make the key.", metavar="N", parse=at_least(1))
    sort_by: str | None = option(
        None, "The keys' order, as in '-k1,1 -k2,2nr'. [default: their bytes]", metavar="SPECS", parse=_specs
    )
    partition_by: str | None = option(
        None, "What picks a key's reducer, as in -k1,1. [default: all of it]", metavar="SPECS", parse=_specs
    )

    def __post_init__(self) -> None:
        for flag, text in (("--sort-by", self.sort_by), ("--partition-by", self.partition_by)):
            if (needed := max((spec.field for spec in _parsed(text)), default=0)) > self.key_fields:
                raise UsageError(
                    f"{flag} names field {needed}, which is past the key. Give --key-fields {needed}."
                )


def _parsed(text: str | None) -> tuple[FieldSpec, ...]:
    return parse_specs(text) if text else ()


def build(flow: Flow, inputs: Inputs, options: Options) -> RecordStep:
    check_properties(options.define, for_java=is_java_class(options.mapper))
    keys = KeyFields(options.key_fields, _parsed(options.sort_by), _parsed(options.partition_by))
    ordered = options.reducer or options.combiner or options.reducers or keys != KeyFields()
    shuffles = bool(ordered) and options.reducers != 0
    if shuffles and any(map(is_java_class, (options.mapper, options.combiner, options.reducer))):
        raise UsageError("`stream` sorts lines, and Java classes don't give lines. Name them in a program.")
    commands = [options.mapper, *([options.combiner, options.reducer] if shuffles else [])]
    step: Callable[..., RecordStep] = (
        RecordStep if is_java_class(options.mapper) else partial(StreamStep, keys=keys)
    )
    given = {file.name for file in options.file}
    scripts = [file for file in chain.from_iterable(map(_scripts, commands)) if file.name not in given]
    return step(
        inputs.pairs("auto"),
        mapper=options.mapper or CAT,
        combiner=options.combiner if shuffles else None,
        reducer=(options.reducer or CAT) if shuffles else None,
        reducers=options.reducers,
        params=options.parameters,
        files=check_files([*options.file, *scripts]),
        name="stream",
    )


def _scripts(command: str | None) -> list[Path]:
    """The files that a command names in the working folder, since on a cluster they must go along."""
    try:
        words = shlex.split(command or "")
    except ValueError:  # the shell will say what is wrong with its quotes
        return []
    return [Path(word) for word in words if len(Path(word).parts) == 1 and os.path.isfile(word)]
