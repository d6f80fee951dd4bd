"""What the readers of delimited text and JSON lines share."""

import itertools
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from wikiflow.core.counters import BadLimit, Tally
from wikiflow.core.source import Source
from wikiflow.formats.missing import holds_numeric_ids
from wikiflow.formats.reader import Reader, ReadOptions, Select
from wikiflow.formats.tables.lines import Lines, LineSource, Origin, Parser, Part, Text
from wikiflow.formats.tables.spellings import TimeStyle, choose_style

_PEEK_BYTES = 1 << 20
_TEXT = pl.String()


@dataclass(frozen=True)
class Field:
    """A selected column: its name in the batch, and its place in the file."""

    name: str
    place: int
    time: TimeStyle | None = None
    numeric_ids: bool = False  # so that a word such as NA is no name


class TextTable(Reader):
    kind = "table"

    def __init__(
        self, lines: Lines, names: Iterable[str], options: ReadOptions, head: bytes, start: int
    ) -> None:
        """`start` is where in the `head` its first record lies."""
        self.name, self.schema = lines.content.name, dict.fromkeys(names, _TEXT)
        self._lines, self._options = lines, options
        self._origin = Origin(lines, start, head.count(b"\n", 0, start) + 1)
        self._piped = None if lines.content.file.seekable else head[start:]

    @abstractmethod
    def parser(self, fields: tuple[Field, ...], peeking: bool = False) -> Parser: ...

    @abstractmethod
    def first_values(self, place: int) -> Iterable[str]:
        """A column's text in the first few rows."""

    @classmethod
    def source(cls, readers: Sequence[Self], select: Mapping[str, Select]) -> Source:
        return LineSource([reader._part(reader.parser(tuple(reader._fields(select)))) for reader in readers])

    def _part(self, parser: Parser) -> Part:
        return Part(self._lines, parser, self._origin.offset, self._origin.number)

    def _fields(self, select: Mapping[str, Select]) -> Iterator[Field]:
        places = {column: place for place, column in enumerate(self.schema)}
        for name, selected in select.items():
            place = places[selected.column]
            if selected.is_key:
                self.require_plain(selected.column)
            if selected.as_time:
                where = f"{self.name}, column {selected.column!r}"
                style = choose_style(where, self.first_values(place), self.peek(place), self._options)
                yield Field(name, place, replace(style, may_be_empty=True) if selected.is_key else style)
            else:
                ids = selected.is_key and holds_numeric_ids(selected.column, self.first_values(place))
                yield Field(name, place, numeric_ids=ids)

    def peek(self, place: int) -> Iterator[pl.Series]:
        """A look ahead at one column, counting nothing. Of a pipe, only the head can be read twice."""
        parser = self.parser((Field("text", place),), peeking=True)
        texts: Iterable[Text] = itertools.starmap(Text.of, self._part(parser).blocks(_PEEK_BYTES))
        if self._piped is not None:
            texts = [Text(bytearray(self._piped), [self._origin], [0])]
        for text in texts:
            with Tally(BadLimit(share=1)).active():
                batch = parser(text)
            yield batch["text"]
