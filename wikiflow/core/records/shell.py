"""Shell commands as mappers, combiners and reducers, with Hadoop Streaming's text protocol."""

import contextvars
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import IO, Any

from wikiflow.core.errors import UserCodeError
from wikiflow.core.records.batches import Pair
from wikiflow.core.records.calling import Role
from wikiflow.core.records.context import incrcounter, setstatus
from wikiflow.core.records.frames import text_of, to_lines

MAX_LINE_BYTES = 64 << 20
LINES_AT_ONCE = 512

_COUNTER = re.compile(r"reporter:counter:([^,]*),([^,]*),([-+]?\d+)")
_STATUS = "reporter:status:"


def piped_through(command: str, blocks: Iterable[bytes]) -> Iterator[bytes]:
    """What a command prints when it is given these bytes, in blocks of lines that end with a line feed."""
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, shell=True, stdin=pipe, stdout=pipe, stderr=pipe)
    assert process.stdin and process.stdout and process.stderr
    failures: list[BaseException] = []
    threads = [_thread(failures, _feed, process.stdin, blocks), _thread(failures, _report, process.stderr)]
    try:
        with process.stdout as printed:
            while block := printed.read(1 << 17):
                rest = b"" if block.endswith(b"\n") else printed.readline(MAX_LINE_BYTES)
                if len(rest) == MAX_LINE_BYTES:
                    limit = f"{MAX_LINE_BYTES >> 20} MB"
                    raise UserCodeError(
                        f"The command {command!r} printed a line longer than the limit of {limit}."
                    )
                yield with_line_feeds(block + rest)
        status = process.wait()
    finally:
        process.kill()
    for thread in threads:
        thread.join()
    if failures:
        raise failures[0]
    if status:
        ending = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        raise UserCodeError(f"The command {command!r} {ending}.")


def with_line_feeds(lines: bytes) -> bytes:
    """As in Hadoop, a carriage return ends a line too."""
    if b"\r" in lines:
        lines = lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return lines if lines.endswith(b"\n") else lines + b"\n"


def _thread(failures: list[BaseException], work: Callable[..., None], *arguments: Any) -> threading.Thread:
    def guarded() -> None:
        try:
            work(*arguments)
        except BaseException as error:
            failures.append(error)

    thread = threading.Thread(target=contextvars.copy_context().run, args=[guarded], daemon=True)
    thread.start()
    return thread


def _feed(stdin: IO[bytes], blocks: Iterable[bytes]) -> None:
    with suppress(BrokenPipeError), stdin:  # `head` may stop reading
        for block in blocks:
            stdin.write(block)


def _report(stderr: IO[bytes]) -> None:
    with stderr:
        while line := stderr.readline(MAX_LINE_BYTES).decode(errors="replace"):
            if counter := _COUNTER.fullmatch(line.strip()):
                incrcounter(counter[1], counter[2], int(counter[3]))
            elif line.startswith(_STATUS):
                setstatus(line.removeprefix(_STATUS).strip())
            else:
                sys.stderr.write(line)


def in_blocks(items: Iterable[Any], encode: Callable[[list[Any]], bytes]) -> Iterator[bytes]:
    remaining = iter(items)
    return map(encode, iter(lambda: list(islice(remaining, LINES_AT_ONCE)), []))


def value_lines(pairs: list[Pair]) -> bytes:
    return "".join([f"{text_of(value)}\n" for _, value in pairs]).encode(errors="surrogateescape")


class Command:
    """A command among Python code. It reads and prints `key<TAB>value` lines, or reads the input's own."""

    def __init__(self, command: str, role: Role, bare_lines: bool = False) -> None:
        self._command, self._role, self._bare_lines = command, role, bare_lines

    def __call__(self, data: Iterable[Pair]) -> Iterator[Pair]:
        if self._role != "mapper":
            data = chain.from_iterable(((key, value) for value in values) for key, values in data)
        printed = piped_through(self._command, in_blocks(data, value_lines if self._bare_lines else to_lines))
        for line in chain.from_iterable(map(bytes.splitlines, printed)):
            key, tab, value = line.decode(errors="surrogateescape").partition("\t")
            yield key, value if tab or self._role != "reducer" else ()
