"""A job's inputs, recognised by their content."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from wikiflow.core.errors import InputError
from wikiflow.core.source import Concatenation, Source
from wikiflow.formats.compression import Content, contents
from wikiflow.formats.dump.reader import recognise_dump
from wikiflow.formats.reader import Reader, ReadOptions, Select
from wikiflow.storage.files import File

HEAD_BYTES = 1 << 16

# Each gets a content and its first bytes, and returns None if the format is not its own.
Recogniser = Callable[[Content, bytes, ReadOptions], Reader | None]
RECOGNISERS: list[Recogniser] = [recognise_dump]


def recognise(content: Content, options: ReadOptions) -> Reader:
    head = content.head(HEAD_BYTES)
    for recogniser in RECOGNISERS:
        if reader := recogniser(content, head, options):
            return reader
    raise InputError(f"{content.name}: not a MediaWiki dump, a table or an access log")


def source_of(readers: Sequence[Reader], select: Callable[[Reader], Mapping[str, Select]]) -> Source:
    """One source over all the readers. `select` is asked once for each stretch of like inputs."""
    stretches = (list(like) for _, like in groupby(readers, lambda r: (type(r), list(r.schema.items()))))
    return Concatenation([like[0].source(like, select(like[0])) for like in stretches])


@dataclass(frozen=True)
class Inputs:
    """The files that each INPUT argument named."""

    arguments: Sequence[Sequence[File]]
    options: ReadOptions

    @property
    def files(self) -> list[File]:
        """All the files, each once."""
        return list({file.identity: file for files in self.arguments for file in files}.values())

    def argument(self, position: int) -> "Inputs":
        return Inputs([self.arguments[position]], self.options)

    @cached_property
    def contents(self) -> list[Content]:
        return [content for file in self.files for content in contents(file)]

    @cached_property
    def readers(self) -> list[Reader]:
        return [recognise(content, self.options) for content in self.contents]

    def source(self, *columns: str, times: Sequence[str] = ()) -> Source:
        """The named columns, or else all those of the first input; `times` are parsed as times."""
        names = [*columns, *times] or self.readers[0].usual_columns
        return source_of(
            self.readers, lambda r: {name: Select(r.column(name), name in times) for name in names}
        )
