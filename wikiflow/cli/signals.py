"""Ending a run on SIGINT, SIGTERM or SIGHUP, wherever it is waiting."""

import itertools
import os
import signal
import sys
import threading
import time
from types import FrameType

from wikiflow.core.counters import cancel_every_run

ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
REMINDER_SECONDS = 0.2
MOST_SWALLOWED = 15

_received: list[int] = []


class Signalled(BaseException):
    """Unwinds the run, so that it cleans up. No `except Exception` stops it."""


def check_signals() -> None:
    """Raises if a signal has come, unless the run is unwinding already."""
    if _received and not _unwinding():
        raise Signalled(_received[0])


def _unwinding() -> bool:
    error = sys.exception()
    while error and not isinstance(error, Signalled):
        error = error.__context__
    return error is not None


def die_of(number: int) -> None:
    """That tells a calling shell to stop too."""
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def _check_in_our_code(frame: FrameType, event: str, argument: object) -> None:
    if event == "call" and frame.f_globals.get("__name__", "").startswith("wikiflow.core."):
        check_signals()


def unwind_on_signals() -> None:
    """A signal may land on any thread or in a finaliser, and Polars makes blocked calls resume after SIGINT.

    So a thread interrupts the main one, with SIGURG, until that unwinds. If a bare `except:` swallows
    that, it is raised again once user code returns; if that never returns, the process dies on the spot.
    """
    arrivals, wakeup = os.pipe()
    raised = itertools.count()

    def unwind(number: int, frame: object) -> None:
        _received.extend([number] if number in ENDING else [])
        if not _received or _unwinding():
            return
        cancel_every_run()
        if swallowed := next(raised):
            sys.setprofile(_check_in_our_code)
        if swallowed >= MOST_SWALLOWED:
            die_of(_received[0])
        raise Signalled(_received[0])

    def remind() -> None:
        while not set(os.read(arrivals, 64)).intersection(ENDING):
            continue
        while True:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGURG)
            time.sleep(REMINDER_SECONDS)

    for number in (*ENDING, signal.SIGURG):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, unwind)
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    threading.Thread(target=remind, daemon=True).start()
