"""Files of pairs in typed bytes (.tb), as Hadoop's dumptb prints them."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

from wikiflow.core.counters import RECORDS_READ, count
from wikiflow.core.errors import InputError
from wikiflow.core.records._typedbytes import MAX_VALUE_BYTES, whole_length
from wikiflow.core.records.batches import TypedPairs
from wikiflow.core.records.custom import TypedBytesError
from wikiflow.core.records.frames import to_frame
from wikiflow.core.source import Chunk, Concatenation, Converted, Source
from wikiflow.formats.blocks import read_blocks
from wikiflow.formats.compression import Content
from wikiflow.formats.reader import Reader, ReadOptions, Select
from wikiflow.formats.records.undivided import UndividedFile

_NAME = re.compile(r"\.tb(\.\w+)?$", re.IGNORECASE)
# Codes below 11 and lengths below 16 MB make bytes that no text starts with.
_START = re.compile(rb"[\x01-\x06]|[\0\x07\x08\x0a\x32-\xc8]\0|\x09[\0-\x08]")


def is_typed_bytes(content: Content, head: bytes) -> bool:
    """The format has no signature, so a damaged file, or one whose first pair is huge, needs its name."""
    if _NAME.search(content.member or content.file.name):
        return True
    if head.startswith(bytes(16)):  # a log that copytruncate left, not a run of empty pairs
        return False
    try:
        return bool(_START.match(head)) and whole_length(head, True) > 0
    except TypedBytesError:
        return False


def holds_pairs(content: Content, head: bytes) -> bool:
    return head.startswith((b"SEQ\4", b"SEQ\5", b"SEQ\6")) or is_typed_bytes(content, head)


def recognise_typed_bytes(content: Content, head: bytes, options: ReadOptions) -> Reader | None:
    return TypedBytesReader(content, head, options) if is_typed_bytes(content, head) else None


class PairReader(Reader):
    """A file of pairs. With no selection its batches are TypedPairs; to batch steps it is a table."""

    kind = "pairs"

    @abstractmethod
    def pairs(self) -> Source: ...

    @abstractmethod
    def first_pairs(self) -> TypedPairs:
        """Enough of them to tell the columns' types."""

    @cached_property
    def schema(self) -> Mapping[str, Any]:  # type: ignore[override]
        return to_frame(self.first_pairs()).schema

    @classmethod
    def source(cls, readers: Sequence[Self], select: Mapping[str, Select]) -> Source:
        pairs = Concatenation([reader.pairs() for reader in readers])
        return Converted(pairs, partial(_selected, readers[0].schema, select)) if select else pairs


def _selected(schema: Mapping[str, Any], select: Mapping[str, Select], pairs: TypedPairs) -> Any:
    if time := next((chosen.column for chosen in select.values() if chosen.as_time), None):
        raise InputError(
            f"{pairs.path}: the {time} of a pair can't be read as a time. Convert it with `wikiflow cat`."
        )
    frame = to_frame(pairs, schema)
    return frame.select(**{name: frame[chosen.column] for name, chosen in select.items()})


class TypedBytesReader(PairReader):
    def __init__(self, content: Content, head: bytes, options: ReadOptions) -> None:
        self.name, self._head = content.name, head
        self._file = _TypedFile(content, options.allow_pickle)

    def pairs(self) -> Source:
        return self._file

    def first_pairs(self) -> TypedPairs:
        return TypedPairs(
            self._head[: _whole(self._head, self.name, 0)], self.name, 0, self._file.allow_pickle
        )


def _whole(data: bytes | bytearray, name: str, offset: int) -> int:
    try:
        return whole_length(data, True)
    except TypedBytesError as error:
        raise InputError(f"{name}, byte {offset + error.offset:,}: {error}. Is the file damaged?") from None


@dataclass(frozen=True, eq=False)
class _TypedFile(UndividedFile):
    allow_pickle: bool

    def chunks(self, chunk_bytes: int) -> Iterator[Chunk]:
        name, offset = self.content.name, 0

        def cut(data: bytearray) -> int:
            return _whole(data, name, offset)

        for block in read_blocks(self.content, chunk_bytes, cut, max_record_bytes=2 * MAX_VALUE_BYTES):
            if block.last and (whole := cut(block.data)) < len(block.data):
                raise InputError(
                    f"{name}, byte {offset + whole:,}: the file ends within a pair. Is it truncated?"
                )
            pairs = TypedPairs(bytes(block.data), name, offset, self.allow_pickle)
            offset += len(block.data)
            yield Chunk(partial(counted, pairs), block.stored_bytes)


def counted(pairs: TypedPairs) -> TypedPairs:
    count(RECORDS_READ, len(pairs))
    return pairs
