"""A job's inputs, recognised by their content."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby

import polars as pl

from wikiflow.core.arrow import TIME
from wikiflow.core.errors import InputError
from wikiflow.core.source import Concatenation, Converted, Source
from wikiflow.formats.as_text import as_text
from wikiflow.formats.compression import Content, contents
from wikiflow.formats.compression.copies import without_copies
from wikiflow.formats.dump.reader import recognise_dump
from wikiflow.formats.logs.reader import recognise_log
from wikiflow.formats.reader import HEAD_BYTES, Reader, ReadOptions, Select, is_parquet, refuse_tar
from wikiflow.formats.records.typed_files import recognise_typed_bytes
from wikiflow.formats.sequencefile.reader import recognise_sequence_file
from wikiflow.formats.tables.empty import EmptyReader
from wikiflow.formats.tables.partitions import with_partitions
from wikiflow.formats.tables.recognise import recognise_like, recognise_table, recorded_schema
from wikiflow.storage.files import File, find_files

# Each gets a content and its first bytes, and returns None if the format is not its own.
Recogniser = Callable[[Content, bytes, ReadOptions], Reader | None]
RECOGNISERS: list[Recogniser] = [
    recognise_sequence_file,
    recognise_dump,
    recognise_typed_bytes,
    recognise_log,
    recognise_table,
]


def recognise(content: Content, options: ReadOptions, earlier: Reader | None = None) -> Reader:
    head = content.head(HEAD_BYTES)
    refuse_tar(content.name, head)
    reader = earlier and recognise_like(earlier, content, head, options) or _by_head(content, head, options)
    may_be_part = reader.kind == "table" and "=" in content.file.name and not recorded_schema(content)
    return with_partitions(reader, content.file.name) if may_be_part else reader


def _by_head(content: Content, head: bytes, options: ReadOptions) -> Reader:
    for recogniser in [recognise_table] if is_parquet(head) else RECOGNISERS:
        if reader := recogniser(content, head, options):
            return reader
    raise InputError(f"{content.name}: not a MediaWiki dump, a table or an access log")


def source_of(readers: Sequence[Reader], select: Callable[[Reader], Mapping[str, Select]]) -> Source:
    """One source over all the readers. `select` is asked once for each stretch of like inputs.

    Where inputs give a column different types, it is text; where one lacks it, it is empty.
    """
    parts = []
    types: dict[str, set[pl.DataType]] = {}
    for _, stretch in groupby(readers, lambda reader: (type(reader), list(reader.schema.items()))):
        like = list(stretch)
        chosen = select(like[0])
        own = {name: TIME if one.as_time else like[0].schema[one.column] for name, one in chosen.items()}
        parts.append((like[0].source(like, chosen), list(own.items())))
        for name, dtype in own.items():
            types.setdefault(name, set()).add(dtype)
    schema = {name: dtypes.pop() if len(dtypes) == 1 else pl.String() for name, dtypes in types.items()}
    align = partial(_with_schema, schema=schema)
    aligned = [part if own == list(schema.items()) else Converted(part, align) for part, own in parts]
    return Concatenation(aligned, schema)


def columns_as_text(source: Source, names: Collection[str]) -> Source:
    schema = {**(source.known_schema or {}), **dict.fromkeys(names, pl.String())}
    return (
        Concatenation([Converted(source, partial(_with_schema, schema=schema))], schema) if names else source
    )


def _with_schema(batch: pl.DataFrame, schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
    def column(name: str, dtype: pl.DataType) -> pl.Series:
        if name not in batch:
            return pl.Series(name, dtype=dtype).clear(batch.height)
        if batch[name].dtype == TIME and dtype != TIME:
            return batch[name].dt.strftime("%Y-%m-%dT%H:%M:%S%.fZ")
        return batch[name] if batch[name].dtype == dtype else as_text(batch[name])

    return pl.DataFrame([column(name, dtype) for name, dtype in schema.items()])


@dataclass(frozen=True)
class Inputs:
    """The files that each INPUT argument named."""

    arguments: Sequence[Sequence[File]]
    options: ReadOptions

    @classmethod
    def find(cls, patterns: Iterable[str], options: ReadOptions) -> Inputs:
        return cls([find_files(pattern) for pattern in patterns], options)

    @property
    def files(self) -> list[File]:
        """All the files, each once."""
        return list({file.identity: file for files in self.arguments for file in files}.values())

    def argument(self, position: int) -> Inputs:
        return Inputs([self.arguments[position]], self.options)

    @cached_property
    def contents(self) -> list[Content]:
        return list(without_copies([content for file in self.files for content in contents(file)]))

    @cached_property
    def readers(self) -> list[Reader]:
        """Empty inputs are left out, unless all are empty."""
        readers: list[Reader] = []
        for content in self.contents:
            readers.append(recognise(content, self.options, readers[-1] if readers else None))
        return [reader for reader in readers if not isinstance(reader, EmptyReader)] or readers

    def pairs(self, format: str = "auto") -> Source:
        """For a record step: lines, rows, revisions, pages, code, or files for its `reader`."""
        from wikiflow.formats.records.sources import pair_source

        return pair_source(self.contents, format, self.options, recognise)

    def source(self, *columns: str, times: Collection[str] = (), keys: Collection[str] = ()) -> Source:
        """The named columns, or else all; `times` are parsed as times, and `keys` may be missing.

        Every input must have the first one's columns. One that only later inputs have is empty elsewhere.
        """
        names = [*(columns or self.readers[0].usual_columns), *times]

        def select(reader: Reader) -> dict[str, Select]:
            chosen = {name: Select(reader.column(name), name in times, name in keys) for name in names}
            taken = {one.column for one in chosen.values()}
            added = [] if columns else [name for name in reader.usual_columns if name not in taken]
            return chosen | {name: Select(name) for name in added}

        return source_of(self.readers, select)
