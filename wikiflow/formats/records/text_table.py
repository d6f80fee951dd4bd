"""A record job's text output as a table. It has no header, and no quotes or escapes."""

from collections.abc import Iterator, Sequence

from wikiflow.core.errors import InputError
from wikiflow.formats.reader import ReadOptions
from wikiflow.formats.tables.delimited import DelimitedParser, Layout
from wikiflow.formats.tables.dialects import NAMED
from wikiflow.formats.tables.lines import Lines
from wikiflow.formats.tables.spellings import FIRST_VALUES
from wikiflow.formats.tables.text_table import Field, TextTable


class PairTextReader(TextTable):
    def __init__(self, lines: Lines, head: bytes, options: ReadOptions, names: Sequence[str]) -> None:
        """A first line that spells the given `names` is a header, which a command may have printed."""
        header = "\t".join(names).encode() + b"\n"
        start = len(header) if names and head.startswith(header) else 0
        rows = head[start:].split(b"\n")[:-1]
        super().__init__(lines, names or _names(lines.content.name, rows), options, head, start)
        self._first = [row.decode(errors="replace").split("\t") for row in rows[:FIRST_VALUES]]

    def parser(self, fields: tuple[Field, ...], peeking: bool = False) -> DelimitedParser:
        return DelimitedParser(Layout(b"\t", tuple(self.schema), NAMED["plain"], exact=True), fields)

    def first_values(self, place: int) -> Iterator[str]:
        return (row[place] for row in self._first if place < len(row))


def _names(name: str, rows: Sequence[bytes]) -> list[str]:
    """Text doesn't show where a tuple key ends, so the key is the first field."""
    tabs = rows[0].count(b"\t")
    for number, row in enumerate(rows, 1):
        if (own := row.count(b"\t")) != tabs:
            raise InputError(
                f"{name} is a record job's text output, and no table: line 1 has {tabs + 1} fields and line "
                f"{number} has {own + 1}. Read it as lines, or have the job write .tb, or declare columns=."
            )
    return ["key", "value"] if tabs == 1 else ["key", *(f"value_{place + 1}" for place in range(tabs))]
