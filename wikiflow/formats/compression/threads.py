"""The threads and memory with which a run's decompressors may work ahead of their readers."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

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
