"""Running tasks in worker processes, or in this one for a debugger."""

import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import cloudpickle

from wikiflow.core.counters import BAD_RECORDS, check_cancelled, current_tally
from wikiflow.core.errors import UserCodeError, WikiflowError
from wikiflow.core.printing import printing_to_stderr
from wikiflow.core.records.collecting import Emit
from wikiflow.runners.records.worker import DONE, EMIT, NEED, Task

EXIT_SECONDS = 30  # for user code's files to be flushed, and its exit handlers to run

# A new interpreter: Polars' threads don't survive a fork.
_BOOTSTRAP = (
    "import sys; ends = map(int, sys.argv[1:3]); sys.path[:] = sys.argv[3:]; del sys.argv[1:]; "
    "from wikiflow.runners.records.worker import serve; serve(*ends)"
)


class Processes:
    """Each task gets a new process, so that it starts with none of another task's state."""

    def __init__(self) -> None:
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.Lock()

    def close(self) -> None:
        with self._lock:
            for process in self._running:
                _kill_group(process)

    def run(self, task: Task, inputs: Iterator[Any], emit: Emit) -> None:
        relay = _Relay()
        try:
            message = cloudpickle.dumps((dict(relay.counted), task))
        except Exception as error:
            raise UserCodeError(
                f"The code of {task.title} can't be sent to a worker: {error}. "
                "Open files, connections and locks in a class's __init__, not in a global variable."
            ) from None
        with self._worker(task) as connection:
            relay.serve(connection, message, inputs, emit)

    @contextmanager
    def _worker(self, task: Task) -> Iterator[socket.socket]:
        (connection, their_end), (lifeline, their_lifeline) = socket.socketpair(), socket.socketpair()
        with connection, lifeline:
            with their_end, their_lifeline, self._lock:
                check_cancelled()
                ends = their_end.fileno(), their_lifeline.fileno()
                command = [sys.executable, "-c", _BOOTSTRAP, *map(str, ends), *sys.path]
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=2,  # so that nothing user code prints can reach the data
                    pass_fds=ends,
                    process_group=0,
                    env=os.environ | {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
                )
                self._running.add(process)
            try:
                yield connection
            except _Lost:
                raise WikiflowError(f"A worker of {task.title} {_ending(self._end(process))}") from None
            finally:
                self._end(process)

    def _end(self, process: subprocess.Popen[bytes]) -> int:
        with self._lock:
            if process in self._running:
                self._running.remove(process)
                _kill_group(process)
        return process.wait()


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def _ending(status: int) -> str:
    if status >= 0:
        return f"exited with status {status} before its work was done."
    advice = " If memory ran out, lower --workers, or keep less in user code." * (-status == signal.SIGKILL)
    return f"was killed by signal {-status} ({signal.strsignal(-status)}).{advice}"


class _Lost(Exception):
    """The worker's end of the connection closed."""


@contextmanager
def _unless_lost() -> Iterator[None]:
    try:
        yield
    except EOFError, ConnectionError, pickle.UnpicklingError:
        raise _Lost from None


class _Relay:
    """The parent's side of one task."""

    def __init__(self) -> None:
        self._tally = current_tally()
        self.counted = Counter(dict(self._tally.counters))
        self._bad_shown = 0

    def serve(self, connection: socket.socket, first: bytes, inputs: Iterator[Any], emit: Emit) -> None:
        reply = first
        with connection.makefile("rb") as reader:
            while True:
                with _unless_lost():
                    if reply:
                        connection.sendall(reply)
                    reply = content = b""
                    kind, content, report = pickle.load(reader)
                self._account(*report)
                check_cancelled()
                if kind == NEED:
                    reply = cloudpickle.dumps(next(inputs, None))
                elif kind == EMIT:
                    emit(*content)
                elif kind == DONE:
                    return _await_exit(connection)
                else:
                    raise content

    def _account(self, counters: dict[str, int], first_bad: list[str], max_bad: Any, status: str) -> None:
        added = {name: number - self.counted[name] for name, number in counters.items()}
        bad = added.pop(BAD_RECORDS, 0)
        self._tally.add(added)
        self._tally.status = status or self._tally.status
        if bad:
            self._tally.add_bad(bad, first_bad[self._bad_shown :], max_bad)
        self.counted, self._bad_shown = Counter(counters), len(first_bad)


def _await_exit(connection: socket.socket) -> None:
    connection.settimeout(EXIT_SECONDS)
    with suppress(OSError):
        connection.recv(1)


class ThisProcess:
    """For --workers 0."""

    def close(self) -> None:
        pass

    def run(self, task: Task, inputs: Iterator[Any], emit: Emit) -> None:
        with printing_to_stderr():
            task.run(inputs, emit)
