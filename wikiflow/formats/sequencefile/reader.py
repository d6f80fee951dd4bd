"""A SequenceFile as pairs of typed bytes. Its sync marks let a large one be read in parallel."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import BinaryIO

from wikiflow.core.counters import RECORDS_READ, check_cancelled, count
from wikiflow.core.errors import InputError
from wikiflow.core.records._typedbytes import value_ends
from wikiflow.core.records.batches import TypedPairs
from wikiflow.core.records.custom import TypedBytesError
from wikiflow.core.source import Chunk, Source, Split
from wikiflow.formats.compression import Content
from wikiflow.formats.reader import Reader, ReadOptions
from wikiflow.formats.records.typed_files import PairReader
from wikiflow.formats.sequencefile.decompress import DECOMPRESSORS, MAX_BLOCK_BYTES, TOO_LARGE
from wikiflow.formats.sequencefile.writables import (
    MAGIC,
    SYNC_BYTES,
    SYNC_ESCAPE,
    TO_TYPED_BYTES,
    Damaged,
    read_vint,
    vint_size,
)

MAX_METADATA_ENTRIES = 10_000
MAX_BLOCK_RECORDS = 10_000_000
SCAN_BYTES = 1 << 18


def recognise_sequence_file(content: Content, head: bytes, options: ReadOptions) -> Reader | None:
    if head[:3] == MAGIC[:3] and head[3:4] in (b"\4", b"\5"):
        raise InputError(
            f"{content.name}: SequenceFiles of version {head[3]} are too old. Rewrite it with Hadoop."
        )
    return SequenceFileReader(content, options) if head.startswith(MAGIC) else None


class SequenceFileReader(PairReader):
    def __init__(self, content: Content, options: ReadOptions) -> None:
        self.name, self._file = content.name, SequenceFile(content, options.allow_pickle)

    def pairs(self) -> Source:
        return self._file

    def first_pairs(self) -> TypedPairs:
        return self._file.first_pairs()


class _Input:
    def __init__(self, stream: BinaryIO) -> None:
        self.stream, self.position = stream, 0

    def take(self, size: int, or_nothing: bool = False) -> bytes:
        if not 0 <= size <= MAX_BLOCK_BYTES:
            raise Damaged(TOO_LARGE if size > 0 else "a length is negative")
        data = self.stream.read(size)
        if len(data) < size and (data or not or_nothing):
            raise Damaged("the file ends too soon")
        self.position += len(data)
        return data

    def number(self) -> int:
        first = self.take(1)
        return read_vint(first + self.take(vint_size(first[0]) - 1))[0]

    def buffer(self) -> bytes:
        return self.take(self.number())

    def skip_to(self, mark: bytes, start: int) -> None:
        """The first `mark` that begins at `start` or later, or else the end."""
        while True:
            self.stream.seek(start)
            data = self.stream.read(SCAN_BYTES + len(mark) - 1)
            found = data.find(mark)
            if found >= 0 or len(data) < len(mark):
                self.position = (
                    self.stream.seek(start + found) if found >= 0 else self.stream.seek(0, io.SEEK_END)
                )
                return
            start += SCAN_BYTES


@dataclass(frozen=True)
class _Header:
    key_class: str
    value_class: str
    codec: str | None
    in_blocks: bool
    sync: bytes

    @classmethod
    def read(cls, stored: _Input, name: str) -> _Header:
        if stored.take(len(MAGIC)) != MAGIC:
            raise Damaged("it is not a SequenceFile")
        classes = [stored.buffer().decode(errors="replace") for _ in range(2)]
        compressed, in_blocks = stored.take(2)
        codec = stored.buffer().decode(errors="replace") if compressed else None
        if (entries := int.from_bytes(stored.take(4))) > MAX_METADATA_ENTRIES or in_blocks > compressed:
            raise Damaged("its header makes no sense")
        for _ in range(2 * entries):
            stored.buffer()
        unknown = [kind for kind in classes if kind not in TO_TYPED_BYTES]
        if unknown := unknown + ([] if codec is None or codec in DECOMPRESSORS else [codec]):
            raise InputError(
                f"{name}: reading {unknown[0][:200]!r} needs Java. Convert the file with Hadoop's dumptb."
            )
        return cls(classes[0], classes[1], codec, bool(in_blocks), stored.take(SYNC_BYTES))


@dataclass(frozen=True, eq=False)
class SequenceFile(Source):
    """A whole file, or as a split the records after each sync mark that begins from `start` up to `end`."""

    content: Content
    allow_pickle: bool
    counts: bool = True  # False for a run's own intermediate, whose records were counted at their source
    start: int = 0
    end: int | None = None

    needs_polars = False

    @property
    def size(self) -> int:
        return (self.content.size if self.end is None else self.end) - self.start

    def splits(self, split_bytes: int | None) -> Sequence[Split]:
        if not split_bytes or not self.content.seekable:
            return [self]
        cuts = [*range(0, self.size, split_bytes), self.size]
        return [replace(self, start=start, end=end) for start, end in pairwise(cuts)]

    def chunks(self, chunk_bytes: int) -> Iterator[Chunk]:
        with self.content.open() as stream:
            for header, items, start, end in self._stretches(_Input(stream), chunk_bytes):
                check_cancelled()
                yield Chunk(partial(self._pairs, header, items, start), (end - start) * self.content.seekable)

    def first_pairs(self) -> TypedPairs:
        with self.content.open() if self.content.file.seekable else self.content.file.peek() as stream:
            header, items, start, _ = next(self._stretches(_Input(stream), SCAN_BYTES))
        return replace(self, counts=False)._pairs(header, items, start)

    def _stretches(self, stored: _Input, size: int) -> Iterator[tuple[_Header, list[bytes], int, int]]:
        """Keys and values as stored, or one block's count and four buffers; and where they lie."""
        with self._explaining(lambda: stored.position):
            header = _Header.read(stored, self.content.name)
            if self.start:
                stored.skip_to(SYNC_ESCAPE + header.sync, max(self.start, stored.position))
            # Compressed values grow when they are parsed.
            size, start, items = size // 8 if header.codec else size, stored.position, list[bytes]()
            while length := stored.take(4, or_nothing=True):
                if length == SYNC_ESCAPE:
                    if stored.take(SYNC_BYTES) != header.sync:
                        raise Damaged("a sync mark is wrong")
                    if self.end is not None and stored.position - SYNC_BYTES - 4 >= self.end:
                        break
                    if header.in_blocks and stored.stream.peek(1):  # type: ignore[attr-defined]
                        items = [str(stored.number()).encode(), *(stored.buffer() for _ in range(4))]
                elif header.in_blocks:
                    raise Damaged("a block has no sync mark")
                else:
                    record = stored.take(int.from_bytes(length) + 4)
                    key_end = int.from_bytes(record[:4]) + 4
                    if key_end > len(record):
                        raise Damaged("a key is longer than its record")
                    items += record[4:key_end], record[key_end:]
                if items and (header.in_blocks or stored.position - start >= size):
                    yield header, items, start, stored.position
                    start, items = stored.position, []
            yield header, items, start, stored.position

    def _pairs(self, header: _Header, items: list[bytes], position: int) -> TypedPairs:
        with self._explaining(lambda: position):
            keys, values = items[0::2], items[1::2]
            if header.in_blocks and items:
                buffers = list(map(DECOMPRESSORS[str(header.codec)], items[1:]))
                keys, values = (_cut(buffers[at], buffers[at + 1], int(items[0])) for at in (0, 2))
            elif header.codec:
                values = list(_within_limit(map(DECOMPRESSORS[header.codec], values)))
            typed = keys + values
            typed[0::2] = map(TO_TYPED_BYTES[header.key_class], keys)
            typed[1::2] = map(TO_TYPED_BYTES[header.value_class], values)
            data = b"".join(typed)
            if value_ends(data) != list(accumulate(map(len, typed))):
                raise Damaged("a key or value is not one whole value")
        if self.counts:
            count(RECORDS_READ, len(keys))
        return TypedPairs(data, self.content.name, None, self.allow_pickle)

    @contextmanager
    def _explaining(self, position: Callable[[], int]) -> Iterator[None]:
        try:
            yield
        except (Damaged, TypedBytesError) as error:
            where = f"{self.content.name}, near byte {position():,}"
            raise InputError(f"{where}: {error}. Is this SequenceFile damaged or truncated?") from None


def _within_limit(values: Iterator[bytes]) -> Iterator[bytes]:
    size = 0
    for value in values:
        if (size := size + len(value)) > MAX_BLOCK_BYTES:
            raise Damaged(f"the values here decompress to more than the limit of {MAX_BLOCK_BYTES >> 20} MB")
        yield value


def _cut(lengths: bytes, data: bytes, number: int) -> list[bytes]:
    if number > MAX_BLOCK_RECORDS:
        raise Damaged(f"a block has more records than the limit of {MAX_BLOCK_RECORDS:,}")
    ends, position = [0], 0
    while position < len(lengths) and len(ends) <= number + 1:
        length, position = read_vint(lengths, position)
        ends.append(ends[-1] + length)
    if len(ends) != number + 1 or ends[-1] != len(data) or ends != sorted(ends):
        raise Damaged("a block's lengths don't fit its data")
    return [data[start:end] for start, end in pairwise(ends)]
