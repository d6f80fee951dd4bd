"""Ending a run on SIGINT, SIGTERM or SIGHUP, wherever it is waiting."""

import os
import signal
import threading
from types import FrameType


class Signalled(BaseException):
    """Unwinds the run, so that it cleans up. No `except Exception` stops it."""


def unwind_on_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _unwind)
    signal.signal(signal.SIGURG, lambda *_: None)
    arrivals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    threading.Thread(target=_wake_main_thread, args=[arrivals], daemon=True).start()


def _unwind(number: int, frame: FrameType | None) -> None:
    raise Signalled(number)


def _wake_main_thread(arrivals: int) -> None:
    """A signal may land on any thread, and Polars makes blocked calls resume after SIGINT."""
    while numbers := os.read(arrivals, 64):
        if set(numbers) != {signal.SIGURG}:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGURG)
