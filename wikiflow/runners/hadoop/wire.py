"""Messages from mappers to reducers, as large blocks in Streaming's `rawbytes` framing.

Hadoop sorts and partitions a few keys for each megabyte, where its own shuffle would handle every row.
"""

import struct
from collections.abc import Iterator
from itertools import groupby
from typing import BinaryIO, NamedTuple

from wikiflow.core.errors import WikiflowError

BLOCK_BYTES = 1 << 20
REPORT, DATA = 0, 1  # reports sort first

PARTITIONER = "org.apache.hadoop.mapred.lib.BinaryPartitioner"
SETTINGS = {
    "stream.map.output": "rawbytes",
    "stream.reduce.input": "rawbytes",
    "mapreduce.partition.binarypartitioner.left.offset": "0",
    "mapreduce.partition.binarypartitioner.right.offset": "3",
}

# The key's length; the key: address, kind, mapper, message and block; the value's length.
_HEAD = struct.Struct(">i4sBIIIi")
_KEY_BYTES = _HEAD.size - 8


class Message(NamedTuple):
    kind: int
    mapper: int
    number: int
    data: bytes


def address(partition: int, partitions: int) -> bytes:
    """Four bytes that the partitioner sends to this partition. Its hash reads them as base 31, after a 1."""
    number = (partition - 31**4) % partitions
    return bytes(number // 31**place % 31 for place in (3, 2, 1, 0))


class Sender:
    def __init__(self, stream: BinaryIO, mapper: int, partitions: int) -> None:
        self._stream, self._mapper = stream, mapper
        self._addresses = [address(partition, partitions) for partition in range(partitions)]
        self._messages = 0
        self.sent_bytes = [0] * partitions

    def send(self, partition: int, data: bytes, kind: int = DATA) -> None:
        for number, start in enumerate(range(0, len(data), BLOCK_BYTES)):
            block = memoryview(data)[start : start + BLOCK_BYTES]
            key = self._addresses[partition], kind, self._mapper, self._messages, number
            self._stream.write(_HEAD.pack(_KEY_BYTES, *key, len(block)))
            self._stream.write(block)
        self._messages += 1
        self.sent_bytes[partition] += len(data)


def receive(stream: BinaryIO) -> Iterator[Message]:
    """Every mapper's report, and then each one's data in the order that it was sent."""
    for (kind, mapper, number), blocks in groupby(_blocks(stream), lambda block: block[:3]):
        yield Message(kind, mapper, number, b"".join(block.data for block in blocks))


def _blocks(stream: BinaryIO) -> Iterator[Message]:
    last: list[int] = []
    while head := stream.read(_HEAD.size):
        key_bytes, _, *key, size = _HEAD.unpack(head.ljust(_HEAD.size, b"\xff"))
        if key_bytes != _KEY_BYTES or size < 0 or key <= last or len(data := stream.read(size)) < size:
            raise damaged("out of order or cut short")
        yield Message(key[0], key[1], key[2], data)
        last = key


def damaged(how: str) -> WikiflowError:
    return WikiflowError(
        f"The mappers' blocks reached a reducer {how}. Leave out any -D that alters the shuffle."
    )
