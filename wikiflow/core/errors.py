"""The failures that a user can act on. Each message says what, where and what to do."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PACKAGE = f"{Path(__file__).parent.parent}/"
_STANDARD_LIBRARY = f"{Path(traceback.__file__).parent}/"


class WikiflowError(Exception):
    """The run failed."""

    exit_status = 1


class UsageError(WikiflowError):
    """The command or its config is wrong."""

    exit_status = 2


class InputError(WikiflowError):
    """An input is damaged or ambiguous. The message starts with the file and the line or byte."""


class UserCodeError(WikiflowError):
    """The user's own code raised. The message holds its traceback."""


class CancelledError(WikiflowError):
    """A signal came, or another thread failed."""

    def __str__(self) -> str:
        return "the run was cancelled"


class OutputBusyError(WikiflowError):
    """Another run holds this output."""

    exit_status = 75


class OutputClosedError(WikiflowError):
    """The output's reader has had enough, as `head` does. That is no failure."""


def describe_failure(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "Out of memory. Lower --memory or --workers to what this machine can give."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


@contextmanager
def user_code(what: str) -> Iterator[None]:
    """Report an unexpected exception with its traceback, from the user's first frame on."""
    try:
        yield
    except WikiflowError, MemoryError:
        raise
    except Exception as error:
        report = traceback.TracebackException.from_exception(error)
        ours = [frame.filename.startswith((_PACKAGE, _STANDARD_LIBRARY, "<frozen")) for frame in report.stack]
        if isinstance(error, OSError) and all(ours):
            raise
        if not all(ours) or isinstance(error, SyntaxError):
            del report.stack[: [*ours, False].index(False)]
        raise UserCodeError(f"{what} failed.\n{''.join(report.format()).rstrip()}") from error
