"""The process that runs one task. It asks its parent for input, and sends back what the task emits."""

import fcntl
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, nullcontext
from dataclasses import dataclass
from itertools import chain
from typing import Any

from wikiflow.core.counters import Tally
from wikiflow.core.errors import UsageError, WikiflowError, describe_failure, user_code
from wikiflow.core.records.collecting import Emit
from wikiflow.core.records.tasks import ANY_NUMBER

NEED, EMIT, DONE, FAILED = range(4)


@dataclass(frozen=True)
class Task:
    title: str
    work: Callable[..., None]  # takes its input and an Emit
    folder: str | None = None  # for user code to work in
    libraries: Sequence[str] = ()

    def run(self, inputs: Iterator[Any], emit: Emit) -> None:
        """An input that is a list of functions stands for what they return."""
        sys.path[:0] = [library for library in self.libraries if library not in sys.path]
        with chdir(self.folder) if self.folder else nullcontext():
            self.work(chain.from_iterable(map(_unbundled, inputs)), emit)


def _unbundled(item: Any) -> Iterator[Any]:
    if not isinstance(item, list):
        yield item
        return
    while item:
        yield item.pop(0)()


class _Parent:
    def __init__(self, descriptor: int) -> None:
        self._reader, self._writer = (open(descriptor, mode, closefd=False) for mode in ("rb", "wb"))  # noqa: SIM115
        self._lock = threading.Lock()  # a shell command is fed by another thread
        self.tally = Tally(ANY_NUMBER)  # the parent judges bad records, as it sees all the tasks'

    def receive(self) -> Any:
        return pickle.load(self._reader)

    def send(self, kind: int, content: Any = None) -> None:
        tally = self.tally
        with self._lock:
            report = dict(tally.counters), tally.first_bad, tally.default_max_bad, tally.status
            pickle.dump((kind, content, report), self._writer, pickle.HIGHEST_PROTOCOL)
            self._writer.flush()

    def next_input(self) -> Any:
        self.send(NEED)
        return self.receive()


def _die_with_parent(lifeline: int) -> None:
    """When the parent's end closes, the kernel signals our whole group, whatever user code is doing."""
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    if hasattr(fcntl, "F_SETSIG"):
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    else:
        signal.signal(signal.SIGIO, lambda *_: os.killpg(0, signal.SIGKILL))
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def serve(descriptor: int, lifeline: int) -> None:
    _die_with_parent(lifeline)
    # If user code's children held the connection, the parent would not see this process die.
    os.set_inheritable(descriptor, False)
    os.register_at_fork(after_in_child=lambda: os.dup2(lifeline, descriptor))
    parent = _Parent(descriptor)
    try:
        with parent.tally.active(), user_code("A worker"):
            counters, task = parent.receive()
            parent.tally.add(counters)
            task.run(iter(parent.next_input, None), lambda *emitted: parent.send(EMIT, emitted))
    except (WikiflowError, OSError, MemoryError) as error:
        # The parent may not know a class of the user's own.
        known = type(error).__module__ == UsageError.__module__
        parent.send(FAILED, error if known else WikiflowError(describe_failure(error)))
    else:
        parent.send(DONE)
