"""Doing work on many threads, and writing its results in order, with few of them waiting."""

import contextvars
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from wikiflow.core.counters import check_cancelled, current_tally
from wikiflow.core.errors import CancelledError

Work = Callable[[], Iterable[Any]]
Afterwork = Callable[[], None]

GRACE_SECONDS = 0.5  # for the other threads to stop after a failure; one may be waiting on a pipe


@dataclass
class Lane:
    """A sequence of work whose results go to `write` in order.

    Taking the next work is serial, so it is where reading happens. `write` and `finish` may return more
    work, which runs beside later writes.
    """

    works: Iterator[Work]
    write: Callable[[Any], Afterwork | None]
    finish: Callable[[], Afterwork | None] = lambda: None
    _tickets: deque[_Ticket] = field(default_factory=deque, init=False)
    _reading: bool = field(default=False, init=False)
    _writing: bool = field(default=False, init=False)
    _exhausted: bool = field(default=False, init=False)


@dataclass
class _Ticket:
    results: deque[Any] = field(default_factory=deque)
    done: bool = False


_END = object()


def run_lanes(lanes: Sequence[Lane], workers: int) -> None:
    """Run all the lanes. A later lane is begun only when the earlier ones' reading can't keep up."""
    _Pipeline(lanes, max(workers, 1)).run(threaded=workers > 0)


class _Pipeline:
    def __init__(self, lanes: Sequence[Lane], workers: int) -> None:
        self._lanes = list(lanes)
        self._workers = workers
        self._changed = threading.Condition()
        self._waiting_results = 0
        self._running = workers
        self._error: BaseException | None = None

    def run(self, threaded: bool) -> None:
        if not threaded:
            return self._work()
        threads = [
            threading.Thread(target=contextvars.copy_context().run, args=[self._guarded_work], daemon=True)
            for _ in range(self._workers)
        ]
        try:
            for thread in threads:
                thread.start()
            with self._changed:
                while self._running and not self._error:
                    self._changed.wait(0.1)  # Ctrl-C doesn't end an untimed wait once Polars is loaded
        except BaseException as error:
            self._fail(error)
        if self._error:
            with self._changed:
                self._changed.wait_for(lambda: not self._running, GRACE_SECONDS)
            raise self._error
        return None

    def _fail(self, error: BaseException) -> None:
        with self._changed:
            if self._error:
                return
            if isinstance(error, Exception):
                error = current_tally().cancel(error)  # a pipeline that feeds this one may have failed first
            elif not isinstance(error, GeneratorExit):
                current_tally().cancel(CancelledError())
            self._error = error
            self._changed.notify_all()

    def _guarded_work(self) -> None:
        try:
            self._work()
        except BaseException as error:
            self._fail(error)
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    def _work(self) -> None:
        while lane := self._claim_lane():
            work = next(lane.works, None)
            ticket = _Ticket()
            with self._changed:
                lane._reading, lane._exhausted = False, work is None
                lane._tickets.append(ticket)
                self._changed.notify_all()
            results = work() if work else [_END]
            del work
            for result in results:
                with self._changed:
                    ticket.results.append(result)
                    self._waiting_results += 1
                del result
                self._write_or_wait(lane, ticket)
            del results
            ticket.done = True
            self._write_or_wait(lane, ticket)

    def _claim_lane(self) -> Lane | None:
        with self._changed:
            while True:
                self._check()
                unread = [lane for lane in self._lanes if not lane._exhausted]
                for lane in unread[: self._workers]:
                    if not lane._reading:
                        lane._reading = True
                        return lane
                if not unread:
                    return None
                self._changed.wait()

    def _write_or_wait(self, lane: Lane, mine: _Ticket) -> None:
        """Write what is next in order, if nobody else is. Then wait while too many results are."""
        while True:
            with self._changed:
                while not self._can_write(lane):
                    ahead = lane._tickets and (lane._tickets[0] is not mine or mine.results)
                    if not ahead or self._waiting_results <= self._workers:
                        return
                    self._changed.wait()
                lane._writing = True
                result = lane._tickets[0].results.popleft()
            afterwork = lane.finish() if result is _END else lane.write(result)
            del result
            with self._changed:
                lane._writing = False
                self._waiting_results -= 1
                self._changed.notify_all()
            if afterwork:
                afterwork()

    def _can_write(self, lane: Lane) -> bool:
        self._check()
        tickets = lane._tickets
        while tickets and tickets[0].done and not tickets[0].results:
            tickets.popleft()
            self._changed.notify_all()
        return bool(tickets and tickets[0].results) and not lane._writing

    def _check(self) -> None:
        if self._error:
            raise CancelledError
        check_cancelled()
