"""The line numbers of a log. Only a message needs one, and scanning counts the lines anyway."""

from dataclasses import dataclass, field
from typing import Any

from wikiflow.formats.blocks import read_blocks
from wikiflow.formats.compression import Content
from wikiflow.formats.logs._scan import count_newlines

_READ_BYTES = 1 << 20


@dataclass(frozen=True)
class Ranges:
    """For a file whose ranges are scanned in any order."""

    content: Content
    scanned: dict[int, tuple[int, int]] = field(default_factory=dict)  # by start: the end, and the newlines

    def line_after(self, start: int, newlines: int) -> int:
        """The number of the line that many after the one at `start`. Unscanned ranges are read for it."""
        known = [(first, *rest) for first, rest in sorted(self.scanned.copy().items()) if first < start]
        at, number = 0, 1 + newlines
        for first, end, within in [*known, (start, start, 0)]:
            if at < first:
                blocks = read_blocks(self.content, _READ_BYTES, len, at, first)
                number += sum(count_newlines(block.data) for block in blocks)
            at, number = end, number + within
        return number


class Stretch:
    """For a file that is read once, in order. It holds its data until any thread has counted its lines."""

    def __init__(self, data: bytes | bytearray, before: Stretch | int) -> None:
        """`before` is the stretch before it, or the number of its first line; 0 if that is unknown."""
        self._newlines: bytes | bytearray | int = data
        self._before = before

    def counted(self, newlines: int) -> None:
        self._newlines = newlines

    def _count(self) -> int:
        held = self._newlines
        self._newlines = number = held if isinstance(held, int) else count_newlines(held)
        return number

    def first_line(self) -> int:
        before, newlines = self._before, 0
        while isinstance(before, Stretch):
            newlines += before._count()
            before = before._before
        self._before = first = before and before + newlines
        return first

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process can't report its count."""
        self._count()
        return Stretch, (b"", self.first_line())
