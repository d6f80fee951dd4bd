"""Hadoop's typed bytes, with the classes of the typedbytes and ctypedbytes packages."""

from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, ClassVar

from wikiflow.core.records._typedbytes import (
    MAX_NESTING,
    MAX_VALUE_BYTES,
    dump_block,
    dumps,
    load_block,
    whole_length,
)
from wikiflow.core.records.custom import Custom, TypedBytesError

__all__ = [
    "MAX_NESTING",
    "MAX_VALUE_BYTES",
    "Custom",
    "Input",
    "Output",
    "PairedInput",
    "PairedOutput",
    "TypedBytesError",
    "dumps",
    "loads",
]

BLOCK_BYTES = 1 << 16


def loads(data: bytes, allow_pickle: bool = False) -> Any:
    """The one value that `data` holds."""
    values, end = load_block(data, 0, 1, False, allow_pickle)
    if not values or end < len(data):
        raise TypedBytesError(f"expected one value, but found {'more' if values else 'none'}")
    return values[0]


def whole_blocks(file: BinaryIO, paired: bool, size: int = BLOCK_BYTES) -> Iterator[bytes]:
    """A file's bytes in blocks of whole records, then any that are left. An error's offset is the file's."""
    offset, rest = 0, b""
    while more := file.read(max(size, len(rest))):
        rest += more
        try:
            whole = whole_length(rest, paired)
            if len(rest) - whole > (MAX_VALUE_BYTES + 5) << paired:
                raise TypedBytesError(f"a value is longer than the limit of {MAX_VALUE_BYTES >> 20} MB")
        except TypedBytesError as error:
            error.offset += offset
            raise
        if whole:
            yield rest[:whole]
            offset, rest = offset + whole, rest[whole:]
    if rest:
        yield rest


class Input:
    """Reads values from a binary file. Pickles other than None are refused without `allow_pickle`."""

    paired: ClassVar[bool] = False

    def __init__(self, file: BinaryIO, allow_pickle: bool = False) -> None:
        self.file = file
        self._records = (
            record
            for block in whole_blocks(file, self.paired)
            for record in load_block(block, 0, len(block), self.paired, allow_pickle)[0]
        )

    def read(self) -> Any:
        """The next record, or None at the end."""
        return next(self._records, None)

    def reads(self) -> Iterator[Any]:
        return self._records

    __iter__ = reads

    def close(self) -> None:
        self.file.close()


class Output:
    """Writes values to a binary file."""

    paired: ClassVar[bool] = False

    def __init__(self, file: BinaryIO) -> None:
        self.file = file

    def write(self, record: Any) -> None:
        self.writes((record,))

    def writes(self, records: Iterable[Any]) -> None:
        remaining = iter(records)
        while block := dump_block(remaining, self.paired, BLOCK_BYTES):
            self.file.write(block)

    def flush(self) -> None:
        self.file.flush()

    def close(self) -> None:
        self.file.close()


class PairedInput(Input):
    """Reads (key, value) pairs."""

    paired = True


class PairedOutput(Output):
    """Writes (key, value) pairs."""

    paired = True
