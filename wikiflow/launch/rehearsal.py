"""Checking a request against its inputs, without running it."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from wikiflow.core.errors import user_code
from wikiflow.core.step import Node
from wikiflow.launch.execute import find_inputs
from wikiflow.launch.request import Request
from wikiflow.storage.files import find_files


class _WouldRun(BaseException):
    """The job has been checked as far as it can be."""


class _IdleFlow:
    spare_memory = 0
    tmp_dir: Path | None = None

    def store(self, node: Node) -> NoReturn:
        raise _WouldRun

    def batches(self, stored: Node) -> NoReturn:
        raise _WouldRun

    def collect(self, node: Node) -> NoReturn:
        raise _WouldRun

    def checked(self, node: Node, census: object, verdict: object) -> Node:
        return node


def rehearse(request: Request, still_to_come: Collection[str]) -> None:
    """Find the inputs, and let the job look for its columns. Earlier jobs write `still_to_come`."""
    for pattern in request.inputs:
        if pattern not in still_to_come:
            find_files(pattern)
    if not still_to_come:
        request = request.prepared()
        request.check_options()
        with suppress(_WouldRun), user_code(f"The job {request.job.name}"):
            request.job.build(_IdleFlow(), find_inputs(request), request.options(request.job.options))
