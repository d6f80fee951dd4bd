"""The Hadoop properties that would change a job's rows, and that only Java classes heed."""

import re
from collections.abc import Iterable

from wikiflow.core.errors import UsageError

_REDUCERS = ("mapreduce.job.reduces", "mapred.reduce.tasks")

# Patterns of their names, old and new, and what to do instead.
_INSTEAD = {
    r"stream\.num\.\w+\.output\.key\.fields": "Give `wikiflow stream` --key-fields, or yield tuple keys",
    r".*\.(keycomparator\.options|key\.comparator\.(options|class))": (
        "Give `wikiflow stream` --sort-by, or a program's step group_by="
    ),
    r".*\.(keypartitioner\.options|key\.partitioner\.options)|num\.key\.fields\.for\.partition"
    r"|mapred(uce\.job)?\.partitioner\.class|mapreduce\.partition\.binarypartitioner\..*": (
        "Give `wikiflow stream` --partition-by, or a program's step partitioner="
    ),
    r"mapreduce\.job\.(output|combiner)\.group\.comparator\.class|mapred\.output\.value\.groupfn\.class": (
        "Give a program's step group_by="
    ),
    r"(stream|map|mapred|mapreduce)\..*\.separator|key\.value\.separator\.in\.input\.line": (
        "Fields end at tabs: have the mapper put tabs between them, and give `wikiflow stream` --key-fields. "
        "For commas in the output, name it .csv"
    ),
    r"textinputformat\.record\.delimiter": "Give a program's step reader=",
    r"stream\.(map|reduce)\.(input|output)(\.ignoreKey)?": "Commands read and print lines. Leave it out",
}


def check_properties(properties: Iterable[tuple[str, str]], for_java: bool = False) -> None:
    for name, _ in properties:
        advice = (text for names, text in _INSTEAD.items() if not for_java and re.fullmatch(names, name))
        if instead := next(advice, None):
            raise UsageError(f"wikiflow's own steps don't heed the Hadoop property {name}. {instead}.")


def reducers_in(properties: Iterable[tuple[str, str]]) -> str | None:
    """The one such property that every step heeds."""
    return next((value for name, value in reversed(list(properties)) if name in _REDUCERS), None)


def as_parameters(properties: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Each under its name, as Pydoop has it, and under the variable's name that Streaming makes of that."""
    return {key: value for name, value in properties for key in (name, re.sub(r"[^A-Za-z0-9]", "_", name))}
