"""Text as pairs of byte offset and line."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, repeat
from operator import add

from wikiflow.core.counters import RECORDS_READ, count, report_bad
from wikiflow.core.records.batches import SLICE_BYTES, Pair, Pairs
from wikiflow.formats.blocks import after_last_line
from wikiflow.formats.tables.lines import Text

NOT_UTF8 = "lines with bytes that aren't UTF-8"


@dataclass(frozen=True)
class LineParser:
    path: str
    as_code: bool = False  # each line is Dumbo's `repr(key)<TAB>repr(value)`

    one_line_each, reads_few = True, False

    def cut(self, data: bytearray) -> int:
        return after_last_line(data)

    def __call__(self, text: Text) -> LinePairs:
        count(RECORDS_READ, text.data.count(b"\n"))
        return (CodePairs if self.as_code else LinePairs)(text, self.path)


@dataclass
class LinePairs(Pairs):
    text: Text
    path: str = ""

    def slices(self) -> Iterator[list[Pair]]:
        data, start = self.text.data, 0
        while (
            end := data.find(b"\n", min(start + SLICE_BYTES, len(data) - 1)) + 1 if start < len(data) else 0
        ):
            some = bytes(data[start:end])
            sizes = map(add, map(len, some.split(b"\n")), repeat(1))
            offsets = accumulate(sizes, initial=self.text.origins[0].offset + start)
            yield list(zip(offsets, _decoded(some).split("\n")[:-1], strict=False))
            start = end

    def as_lines(self) -> bytes | None:
        return _decoded(bytes(self.text.data)).encode(errors="surrogateescape")

    def locate(self, index: int) -> str:
        position = 0
        for _ in range(index):
            position = self.text.data.index(b"\n", position) + 1
        return self.text.where(position)


def _decoded(lines: bytes) -> str:
    """A stray byte in a log must not end the run. Escaped, it is written back as it came."""
    lines = lines.replace(b"\r\n", b"\n") if b"\r" in lines else lines
    try:
        return lines.decode()
    except UnicodeDecodeError:
        count(NOT_UTF8, sum(line.decode(errors="ignore").encode() != line for line in lines.split(b"\n")))
        return lines.decode(errors="surrogateescape")


class CodePairs(LinePairs):
    """Only literals are read: nothing is evaluated."""

    _line = 0

    as_lines = Pairs.as_lines

    def slices(self) -> Iterator[list[Pair]]:
        for self._line, (_, line) in enumerate(LinePairs(self.text)):  # noqa: B020
            try:
                key, value = map(ast.literal_eval, line.split("\t", 1))
            except ValueError, TypeError, SyntaxError, RecursionError, MemoryError:
                why = "expected two Python literals with a tab between them"
                report_bad(1, (f"{self.locate(index)}: {why}" for index in [self._line]))
            else:
                yield [(key, value)]

    def locate(self, index: int) -> str:
        return super().locate(self._line)
