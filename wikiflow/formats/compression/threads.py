"""The threads and memory with which a run's decompressors may work ahead of their readers."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from wikiflow.formats.compression.decoded import Pieces

_MOST_THREADS = 16


@dataclass(frozen=True)
class Allowance:
    """It is shared out among the files that are being decompressed."""

    all_threads: int = 1
    all_bytes: int = 0
    _users: list[None] = field(default_factory=list)

    @property
    def threads(self) -> int:
        return max(min(self.all_threads // len(self._users), _MOST_THREADS), 1)

    @property
    def bytes(self) -> int:
        return self.all_bytes // len(self._users)


_allowance: ContextVar[Allowance] = ContextVar("allowance")


@contextmanager
def decompressing_with(threads: int, memory: int) -> Iterator[None]:
    """Outside this, all decompressing is done by the thread that reads."""
    token = _allowance.set(Allowance(threads, memory))
    try:
        yield
    finally:
        _allowance.reset(token)


@contextmanager
def share() -> Iterator[Allowance]:
    allowance = _allowance.get(Allowance())
    allowance._users.append(None)
    try:
        yield allowance
    finally:
        allowance._users.pop()


def decoded_ahead(blocks: Iterable[tuple[Pieces, int]], allowed: Allowance) -> Pieces:
    """The pieces of each block in turn. Blocks are decoded at once as far as their sizes allow."""
    from concurrent.futures import Future, ThreadPoolExecutor

    ahead: deque[tuple[Future[deque[tuple[bytes, int]]], int]] = deque()

    def make_room(most_blocks: int, most_bytes: int) -> Pieces:
        while ahead and (len(ahead) > most_blocks or sum(size for _, size in ahead) > most_bytes):
            pieces = ahead.popleft()[0].result()
            while pieces:
                yield pieces.popleft()

    with ThreadPoolExecutor(allowed.all_threads) as pool:
        for pieces, size in blocks:
            if allowed.threads > 1 and size <= allowed.bytes // 2:
                yield from make_room(allowed.threads, allowed.bytes - size)
                ahead.append((pool.submit(deque, pieces), size))
            else:
                yield from make_room(0, 0)
                yield from pieces
        yield from make_room(0, 0)
