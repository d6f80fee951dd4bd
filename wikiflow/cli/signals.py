"""Ending a run on SIGINT, SIGTERM or SIGHUP, wherever it is waiting."""

import os
import signal
import sys
import threading
import time

ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
REMINDER_SECONDS = 0.2


class Signalled(BaseException):
    """Unwinds the run, so that it cleans up. No `except Exception` stops it."""


def unwind_on_signals() -> None:
    """A signal may land on any thread or in a finaliser, and Polars makes blocked calls resume after SIGINT.

    So a thread interrupts the main one, with SIGURG, until that unwinds.
    """
    arrivals, wakeup = os.pipe()
    received: list[int] = []

    def unwind(number: int, frame: object) -> None:
        received.extend([number] if number in ENDING else [])
        error = sys.exception()
        while error and not isinstance(error, Signalled):
            error = error.__context__
        if received and not error:
            raise Signalled(received[0])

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
