"""Compressing an output on several cores, to bytes that depend on its content alone."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import BinaryIO

MAX_THREADS = 8


def _gzip(data: bytearray) -> bytes:
    from isal import igzip

    return igzip.compress(data, compresslevel=2, mtime=0)


def _bzip2(data: bytearray) -> bytes:
    import bz2

    return bz2.compress(data)


def _zstd(data: bytearray) -> bytes:
    from compression import zstd

    return zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1})


# How each extension compresses one member, and the bytes that a member holds.
CODECS: dict[str, tuple[Callable[[bytearray], bytes], int]] = {
    ".gz": (_gzip, 1 << 20),
    ".bz2": (_bzip2, 880_000),
    ".zst": (_zstd, 1 << 20),
}


@contextmanager
def compressing(stream: BinaryIO, extension: str, workers: int | None) -> Iterator[Callable[[bytes], None]]:
    """Gives a function that takes the output's bytes in order.

    Members are cut at fixed offsets. Batches can't be members: their cuts move with --workers and --memory.
    """
    compress, member_bytes = CODECS[extension]
    threads = min(max(os.cpu_count() or 1 if workers is None else workers, 1), MAX_THREADS)
    pool, held = ThreadPoolExecutor(threads), bytearray()
    members: deque[Future[bytes]] = deque()

    def write(data: bytes) -> None:
        held.extend(data)
        while len(held) > member_bytes:
            members.append(pool.submit(compress, held[:member_bytes]))
            del held[:member_bytes]
            while members and (members[0].done() or len(members) > 2 * threads):
                stream.write(members.popleft().result())

    try:
        yield write
        members.append(pool.submit(compress, held))
        for member in members:
            stream.write(member.result())
    finally:
        pool.shutdown(cancel_futures=True)
