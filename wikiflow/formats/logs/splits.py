"""Cutting a log into splits and chunks."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import polars as pl

from wikiflow.core.errors import InputError, UsageError
from wikiflow.core.source import Chunk, Source, Split, gathered, small_ones_gathered
from wikiflow.formats.blocks import GATHERED_BYTES, SMALL_FILE_BYTES, Block, after_last_line, read_blocks
from wikiflow.formats.compression import Content
from wikiflow.formats.logs._scan import count_newlines
from wikiflow.formats.logs.clock import placed_in_zone
from wikiflow.formats.logs.known import best_fit, is_first_choice
from wikiflow.formats.logs.layout import TEXT_COLUMNS, Layout
from wikiflow.formats.logs.lines import Lines
from wikiflow.formats.logs.numbering import Ranges, Stretch
from wikiflow.formats.logs.w3c import W3CLayout
from wikiflow.formats.reader import ReadOptions, refuse_tar

SAMPLE_BYTES = 1 << 16
_NUL_RUN = bytes(16)  # the scanner ends a line at this many
_SEARCH_BYTES = 1 << 20
_CACHED_BYTES = 2 << 20  # a larger block leaves the processor's cache between reading and scanning
_ROW_BYTES = 24  # of a client and a time
_MOST_BLOCKS_A_RANGE, _MOST_BLOCKS_HELD = 10, 4


class Start(NamedTuple):
    """What the first bytes of a log show."""

    layout: Layout | None  # None while no request has been seen
    line_bytes: int  # the mean

    @classmethod
    def of(cls, name: str, head: bytes, options: ReadOptions) -> Start:
        refuse_tar(name, head)
        fit, newlines = best_fit(head, options), count_newlines(head)
        if fit and not newlines and b"\r" in head.rstrip():
            raise InputError(f"{name}: its lines end in CR alone. Convert it with: tr '\\r' '\\n'")
        return cls(fit.layout if fit else None, len(head.lstrip(b"\0")) // (newlines + 1))


@dataclass(frozen=True)
class LogFile:
    content: Content
    options: ReadOptions
    known: Start | None = None  # otherwise it is looked at if the need arises

    @cached_property
    def start(self) -> Start:
        return self.known or Start.of(self.content.name, self.content.head(SAMPLE_BYTES), self.options)

    @property
    def layout(self) -> Layout | None:
        return self.start.layout

    @property
    def steady(self) -> bool:
        """Whether any of its lines can be read without those before."""
        return self.content.seekable and self.layout is not None and not isinstance(self.layout, W3CLayout)


@dataclass(frozen=True)
class Wanted:
    """What a job asks of each line."""

    columns: Mapping[str, str]
    trusted: bytes
    timezone: str | None

    @property
    def scanned(self) -> list[str]:
        zoned = ["zoned"] if self.timezone and "timestamp" in self.columns.values() else []
        return [*dict.fromkeys(self.columns.values()), *zoned]

    def scan(self, lines: Lines) -> tuple[pl.DataFrame, int]:
        return lines.requests(self.scanned, self.trusted)

    def batch(self, scanned: Sequence[pl.DataFrame]) -> pl.DataFrame:
        rows = pl.concat(scanned, rechunk=len(scanned) > 32)
        if self.timezone and "zoned" in rows and rows["zoned"].min() == 0:
            rows = rows.with_columns(placed_in_zone(rows["timestamp"], rows["zoned"], self.timezone))
        return pl.DataFrame({name: rows[column] for name, column in self.columns.items()})

    def parse(self, sections: Sequence[Lines]) -> pl.DataFrame:
        return self.batch([self.scan(lines)[0] for lines in sections])


@dataclass(frozen=True)
class LogSplit:
    file: LogFile  # its layout is the one in force at `start`
    wanted: Wanted
    start: int = 0
    end: int | None = None

    @property
    def size(self) -> int:
        return (self.file.content.size if self.end is None else self.end) - self.start

    @property
    def shrinkage(self) -> int:
        """A line is long and its row short, so a batch of the usual size takes this many blocks."""
        narrow = TEXT_COLUMNS.keys().isdisjoint(self.wanted.columns.values())
        return self.file.start.line_bytes // _ROW_BYTES + 1 if narrow else 1

    def chunks(self, chunk_bytes: int) -> Iterator[Chunk]:
        if self.file.steady and self.size > chunk_bytes:
            return self._ranges(chunk_bytes)
        return _Streamed([self]).chunks(chunk_bytes)

    def _ranges(self, block_bytes: int) -> Iterator[Chunk]:
        """Chunks that do their own reading. Each holds one block at a time."""
        self.check_forwards(self.file.layout)
        numbers = None if self.start else Ranges(self.file.content)
        for part in self.cut(min(self.shrinkage, _MOST_BLOCKS_A_RANGE) * block_bytes):
            yield Chunk(partial(part._read_and_parse, min(block_bytes, _CACHED_BYTES), numbers), part.size)

    def _read_and_parse(self, block_bytes: int, numbers: Ranges | None) -> pl.DataFrame:
        scanned, newlines = [], 0
        for block in self._blocks(block_bytes):
            first_line = partial(numbers.line_after, self.start, newlines) if numbers else _known(0)
            lines = Lines(
                block.data, self.file.layout or Layout(""), self.file.content.name, block.offset, first_line
            )
            requests, more = self.wanted.scan(lines)
            scanned.append(requests)
            newlines += more
            del block, lines  # so that the buffer can be used again
        if numbers:
            numbers.scanned[self.start] = self.start + self.size, newlines
        return self.wanted.batch(scanned)

    def read(self, block_bytes: int) -> Iterator[tuple[list[Lines], int]]:
        """Each block in turn, as its stretches of one layout, and its bytes as stored."""
        layout, name = self.file.layout, self.file.content.name
        before: Stretch | int = 0 if self.start else 1
        for block in self._blocks(block_bytes if layout else max(block_bytes, SAMPLE_BYTES)):
            layout = layout or self._layout_in(block, Stretch(b"", before).first_line())
            sections = []
            for data, offset, in_force in _sections(block, layout or Layout(""), name):
                whole_file = block.last and self.end is None and not offset and data is block.data
                before = Stretch(data, before)
                sections.append(
                    Lines(data, in_force, name, offset, before.first_line, whole_file, before.counted)
                )
            layout = layout and sections[-1].layout
            self.check_forwards(layout)
            yield sections, block.stored_bytes
            del block, data, sections

    def cut(self, split_bytes: int) -> Iterator[LogSplit]:
        """For a plain file."""
        start, file = self.start, self.file
        for end, layout in self._cuts(split_bytes):
            if end < self.start + self.size:
                yield replace(self, file=file, start=start, end=end)
                start, file = end, replace(file, known=file.start._replace(layout=layout))
        yield replace(self, file=file, start=start)

    def _cuts(self, split_bytes: int) -> Iterator[tuple[int, Layout | None]]:
        """Starts of lines, with the layout in force there."""
        layout, content, start = self.file.layout, self.file.content, self.start
        if isinstance(layout, W3CLayout):  # only reading it all shows its headers
            for block in self._blocks(min(split_bytes, _SEARCH_BYTES)):
                if block.offset - start >= split_bytes:
                    yield (start := block.offset), layout
                layout = _sections(block, layout, content.name)[-1][2]
        elif layout:
            with content.open() as stream:
                while (start := start + split_bytes) < self.start + self.size:
                    stream.seek(start)
                    rest_of_line = stream.readline(_SEARCH_BYTES)
                    start += len(rest_of_line)
                    if rest_of_line.endswith(b"\n"):
                        yield start, layout

    def _blocks(self, block_bytes: int) -> Iterator[Block]:
        return read_blocks(self.file.content, block_bytes, _after_last_record, self.start, self.end)

    def _layout_in(self, block: Block, line: int) -> Layout | None:
        if fit := best_fit(block.data, self.file.options):
            return fit.layout
        unknown = Layout(self.file.options.format or "")
        lines = Lines(block.data, unknown, self.file.content.name, block.offset, _known(line))
        if (malformed := lines.malformed()).height:
            raise lines.unknown_format(malformed)
        return None

    def check_forwards(self, layout: Layout | None) -> None:
        if self.wanted.trusted and layout and layout.fields and not layout.forwards:
            raise UsageError(
                f"{self.file.content.name}: --trusted-proxy needs X-Forwarded-For, and this log "
                f"(format {layout.name}) shows none. If it has one, give its format string with --format."
            )


def _known(line: int) -> Callable[[], int]:
    return partial(int, line)


def _after_last_record(data: bytearray) -> int:
    """The NULs that copytruncate leaves can be as long as the old log, so they are passed on in blocks."""
    return len(data) if data.endswith(_NUL_RUN) else after_last_line(data)


def _sections(block: Block, layout: Layout, name: str) -> list[tuple[bytearray, int, Layout]]:
    """Each stretch of one layout, with its offset. The last one's layout holds for the next block."""
    changes = [(0, layout), *(layout.changes(block.data, name) if isinstance(layout, W3CLayout) else ())]
    if len(changes) == 1:
        return [(block.data, block.offset, layout)]
    ends = [start for start, _ in changes[1:]] + [len(block.data)]
    return [
        (block.data[start:end], block.offset + start, in_force)
        for (start, in_force), end in zip(changes, ends, strict=True)
    ]


@dataclass(frozen=True)
class _Streamed:
    """Logs that are read from start to end. Small ones share a chunk, since each batch has a fixed cost."""

    logs: Sequence[LogSplit]

    @property
    def size(self) -> int:
        return sum(log.size for log in self.logs)

    def chunks(self, chunk_bytes: int) -> Iterator[Chunk]:
        parse = self.logs[0].wanted.parse
        enough = (min(self.logs[0].shrinkage, _MOST_BLOCKS_HELD) - 0.5) * chunk_bytes
        held: list[Lines] = []
        size = stored = 0
        for sections, stored_bytes in itertools.chain.from_iterable(
            log.read(chunk_bytes) for log in self.logs
        ):
            held += sections
            size, stored = size + sum(len(lines.data) for lines in sections), stored + stored_bytes
            del sections  # so that the buffer can be used again
            if size >= enough:
                yield Chunk(partial(parse, held), stored)
                held, size, stored = [], 0, 0
        if held:
            yield Chunk(partial(parse, held), stored)


@dataclass(frozen=True)
class _SmallFiles:
    """Plain logs. Each chunk reads its own, and scans many as one text, since each scan has a fixed cost."""

    logs: Sequence[LogSplit]

    @property
    def size(self) -> int:
        return sum(log.size for log in self.logs)

    def chunks(self, chunk_bytes: int) -> Iterator[Chunk]:
        for logs in gathered(self.logs, min(self.logs[0].shrinkage, _MOST_BLOCKS_A_RANGE) * chunk_bytes):
            some = _SmallFiles(logs)
            yield Chunk(partial(some._read_and_parse, min(chunk_bytes, _CACHED_BYTES)), some.size)

    def _read_and_parse(self, block_bytes: int) -> pl.DataFrame:
        wanted, scanned = self.logs[0].wanted, []
        for logs in gathered([log for log in self.logs if log.size] or self.logs, block_bytes):
            if (together := _scanned_together(logs)) is not None:
                scanned.append(together)
                continue
            blocks = (sections for log in logs for sections, _ in log.read(block_bytes))
            scanned += (wanted.scan(lines)[0] for sections in blocks for lines in sections)
        return wanted.batch(scanned)


def _scanned_together(logs: Sequence[LogSplit]) -> pl.DataFrame | None:
    """None where it matters which file a line is in: layouts differ, or a line is rejected or has no end."""
    file, wanted = logs[0].file, logs[0].wanted
    if not (file.layout and file.steady and len(logs) > 1):
        return None
    logs[0].check_forwards(file.layout)
    data, end = bytearray(sum(log.size for log in logs)), 0
    for log in logs:
        with log.file.content.open() as stream:
            end += stream.readinto(memoryview(data)[end : end + log.size])  # type: ignore[attr-defined]
        if data[end - 1] != ord("\n"):
            return None
    if not is_first_choice(file.layout, data, file.options) and any(
        log.file.layout != file.layout for log in logs
    ):
        return None
    return Lines(data, file.layout, "", 0).requests_if_sound(wanted.scanned, wanted.trusted)


@dataclass(frozen=True, eq=False)
class LogSource(Source):
    wholes: Sequence[LogSplit]

    @property
    def size(self) -> int:
        return sum(whole.size for whole in self.wholes)

    def splits(self, split_bytes: int | None) -> Sequence[Split]:
        splits: list[Split] = []
        for logs in small_ones_gathered(self.wholes, SMALL_FILE_BYTES, split_bytes or GATHERED_BYTES):
            first = logs[0]
            if first.size < min(SMALL_FILE_BYTES, split_bytes or GATHERED_BYTES):
                plain = all(log.file.content.seekable for log in logs)
                splits.append(_SmallFiles(logs) if plain else _Streamed(logs))
            else:
                splits += first.cut(split_bytes) if split_bytes and first.file.content.seekable else logs
        return splits
