"""Access logs as an input: recognising them, and cutting them into splits and chunks."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import polars as pl

from wikiflow.core.arrow import TIME
from wikiflow.core.counters import count
from wikiflow.core.errors import InputError, UsageError
from wikiflow.core.source import Chunk, Source, Split
from wikiflow.formats.blocks import MAX_LINE_BYTES, Block, after_last_line, read_blocks
from wikiflow.formats.compression import Content
from wikiflow.formats.logs._scan import count_newlines
from wikiflow.formats.logs.clock import placed_in_zone
from wikiflow.formats.logs.known import SYSLOG_PREFIX, Fit, best_fit
from wikiflow.formats.logs.layout import TEXT_COLUMNS, Layout, Role
from wikiflow.formats.logs.lines import Lines
from wikiflow.formats.logs.networks import packed_ranges
from wikiflow.formats.logs.w3c import W3CLayout
from wikiflow.formats.reader import Reader, ReadOptions, Select

SAMPLE_BYTES = 1 << 16
_NUL_RUN = bytes(16)  # the scanner ends a line at this many
_COMPRESSED_SUFFIX = re.compile(r"\.(gz|bz2|xz|zst)$")
_LOG_BEFORE_REQUESTS = re.compile(
    rb"\0{16}|\S+ ?\d* [\d: ]*\S+ (haproxy|newsyslog)\[\d+\]: |<\d+>" + SYSLOG_PREFIX.encode()
)
_UNKNOWN_LOG = re.compile(rb"[^\n\t{]*\[\d\d/[A-Z][a-z]{2}/\d{4}:\d\d:\d\d:\d\d")


@dataclass(frozen=True)
class LogReader(Reader):
    """Besides its schema it can give each client as `ipv4`, a number, or else as the text `not_ipv4`."""

    kind = "log"
    schema = {"ip": pl.String(), "timestamp": TIME, **dict.fromkeys(TEXT_COLUMNS, pl.String())}

    name: str
    content: Content
    options: ReadOptions
    layout: Layout | None  # None while no request has been seen

    @classmethod
    def of(cls, content: Content, options: ReadOptions) -> "LogReader":
        """Take any content for a log. If it is none, reading it says so."""
        fit = _fit(content.head(SAMPLE_BYTES), options)
        return cls(content.name, content, options, fit.layout if fit else None)

    @classmethod
    def source(cls, readers: Sequence[Self], select: Mapping[str, Select]) -> Source:
        for chosen in select.values():
            if chosen.as_time and chosen.column != "timestamp":
                raise UsageError(f"{readers[0].name}: a log's time is its column 'timestamp'")
        columns = {name: chosen.column for name, chosen in select.items()}
        trusted = packed_ranges(readers[0].options.trusted_proxy)
        return LogSource([LogSplit(reader, columns, trusted) for reader in _without_copies(readers)])


def recognise_log(content: Content, head: bytes, options: ReadOptions) -> Reader | None:
    """Claims only what can be nothing else: JSON lines with an `ip` key, say, are a table."""
    fit = _fit(head, options)
    if fit and (options.format or _is_certain(fit, head)):
        return LogReader(content.name, content, options, fit.layout)
    if options.format and (other := _fit(head, replace(options, format=None))) and _is_certain(other, head):
        return LogReader(content.name, content, options, None)
    if _LOG_BEFORE_REQUESTS.match(head) or (not options.columns and _UNKNOWN_LOG.match(head)):
        return LogReader(content.name, content, options, fit.layout if fit else None)
    return None


def _fit(sample: bytes | bytearray, options: ReadOptions) -> Fit | None:
    return best_fit(sample, options.format, proxied=bool(options.trusted_proxy))


def _is_certain(fit: Fit, head: bytes) -> bool:
    if isinstance(fit.layout, W3CLayout):
        return head.lstrip(b"\xef\xbb\xbf\0\r\n").startswith(b"#") and b"c-ip" in head.lower()
    if fit.layout.name == "json":
        return (Role.CLIENT, b"remote_addr") in ((field.role, field.text) for field in fit.layout.fields)
    if fit.layout.json or fit.read >= fit.rejected:
        return True
    return (
        fit.read >= Lines(head, fit.layout, "", 0, 1).malformed().height
    )  # a table may quote a few log lines


def _without_copies(readers: Sequence[LogReader]) -> Iterator[LogReader]:
    """While logrotate compresses access.log.2, access.log.2.gz holds its lines too."""
    plain = {reader.name: reader.content for reader in readers if not reader.content.compression}
    for reader in readers:
        twin = plain.get(_COMPRESSED_SUFFIX.sub("", reader.name)) if reader.content.compression else None
        if twin and _holds_all(twin, reader.content):
            count("compressed copies passed over")
        else:
            yield reader


def _holds_all(plain: Content, compressed: Content) -> bool:
    """A compressed file that is still being written is cut short, and holds nothing more."""
    try:
        with plain.open() as original, compressed.open() as copy:
            while piece := copy.read(1 << 20):
                if original.read(len(piece)) != piece:
                    return False
    except InputError:
        pass
    return True


def _after_last_record(data: bytearray) -> int:
    """The NULs that copytruncate leaves can be as long as the old log, so they are passed on in blocks."""
    return len(data) if data.endswith(_NUL_RUN) else after_last_line(data)


@dataclass(frozen=True)
class LogSplit:
    reader: LogReader  # its layout is the one in force at `start`
    columns: Mapping[str, str]
    trusted: bytes
    start: int = 0
    end: int | None = None

    @property
    def size(self) -> int:
        return (self.reader.content.size if self.end is None else self.end) - self.start

    def chunks(self, chunk_bytes: int) -> Iterator[Chunk]:
        layout, line = self.reader.layout, None if self.start else 1
        for block in self._blocks(chunk_bytes if layout else max(chunk_bytes, SAMPLE_BYTES)):
            layout = layout or self._layout_in(block, line)
            sections = []
            for data, offset, in_force in _sections(block, layout or Layout(""), self.reader.name):
                whole_file = (
                    block.last and not block.offset and self.end is None and len(data) == len(block.data)
                )
                sections.append(Lines(data, in_force, self.reader.name, offset, line, whole_file))
                line = line and line + count_newlines(data)
            layout = layout and sections[-1].layout
            self._check_forwards(layout)
            yield Chunk(
                partial(_parse, sections, self.columns, self.trusted, self.reader.options.timezone),
                block.stored_bytes,
            )
            del block, data, sections  # so that the buffer can be used again

    def cut(self, split_bytes: int) -> Iterator["LogSplit"]:
        start, reader = 0, self.reader
        for end, layout in self._cuts(split_bytes):
            if end < self.size:
                yield replace(self, reader=reader, start=start, end=end)
                start, reader = end, replace(reader, layout=layout)
        yield replace(self, reader=reader, start=start)

    def _cuts(self, split_bytes: int) -> Iterator[tuple[int, Layout | None]]:
        """Starts of lines, with the layout in force there."""
        layout, content, start = self.reader.layout, self.reader.content, 0
        if isinstance(layout, W3CLayout):  # only reading it all shows its headers
            for block in self._blocks(min(split_bytes, 4 << 20)):
                if block.offset - start >= split_bytes:
                    yield (start := block.offset), layout
                layout = _sections(block, layout, content.name)[-1][2]
        elif layout:
            with content.open() as stream:
                while (start := start + split_bytes) < content.size:
                    stream.seek(start)
                    rest_of_line = stream.readline(MAX_LINE_BYTES)
                    start += len(rest_of_line)
                    if rest_of_line.endswith(b"\n"):
                        yield start, layout

    def _blocks(self, block_bytes: int) -> Iterator[Block]:
        return read_blocks(self.reader.content, block_bytes, _after_last_record, self.start, self.end)

    def _layout_in(self, block: Block, line: int | None) -> Layout | None:
        if fit := _fit(block.data, self.reader.options):
            return fit.layout
        lines = Lines(
            block.data, Layout(self.reader.options.format or ""), self.reader.name, block.offset, line
        )
        if (malformed := lines.malformed()).height:
            raise lines.unknown_format(malformed)
        return None

    def _check_forwards(self, layout: Layout | None) -> None:
        if self.trusted and layout and layout.fields and not layout.forwards:
            raise UsageError(
                f"{self.reader.name}: --trusted-proxy needs X-Forwarded-For, and this log "
                f"(format {layout.name}) shows none. If it has one, give its format string with --format."
            )


def _sections(block: Block, layout: Layout, name: str) -> list[tuple[bytearray, int, Layout]]:
    """Each stretch of one layout, with its offset. The last one's layout holds for the next block."""
    changes = [(0, layout), *(layout.changes(block.data, name) if isinstance(layout, W3CLayout) else ())]
    ends = [start for start, _ in changes[1:]] + [len(block.data)]
    return [
        (
            block.data if end - start == len(block.data) else block.data[start:end],
            block.offset + start,
            in_force,
        )
        for (start, in_force), end in zip(changes, ends, strict=True)
    ]


def _parse(
    sections: list[Lines], columns: Mapping[str, str], trusted: bytes, timezone: str | None
) -> pl.DataFrame:
    scanned = list(dict.fromkeys(columns.values()))
    timezone = timezone if "timestamp" in scanned else None
    batches = [lines.requests([*scanned, "zoned"] if timezone else scanned, trusted) for lines in sections]
    batch = batches[0] if len(batches) == 1 else pl.concat(batches, rechunk=True)
    if timezone and batch["zoned"].min() == 0:
        batch = batch.with_columns(placed_in_zone(batch["timestamp"], batch["zoned"], timezone))
    return pl.DataFrame({name: batch[column] for name, column in columns.items()})


@dataclass(frozen=True, eq=False)
class LogSource(Source):
    files: Sequence[LogSplit]

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    def splits(self, split_bytes: int | None) -> Sequence[Split]:
        return [
            split
            for file in self.files
            for split in (file.cut(split_bytes) if split_bytes and file.reader.content.seekable else [file])
        ]
