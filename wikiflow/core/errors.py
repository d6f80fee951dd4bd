"""The failures that a user can act on. Each message says what, where and what to do."""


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


class OutputBusyError(WikiflowError):
    """Another run holds this output."""

    exit_status = 75
