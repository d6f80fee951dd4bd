"""Watching a run's side files, so that none is replaced and the next run can tell whether one changed."""

from collections.abc import Callable
from typing import Any, cast

from wikiflow.core.step import Flow, Node
from wikiflow.launch.checks import check_not_a_side_file
from wikiflow.launch.modules import loaded_modules
from wikiflow.launch.recording import version_of
from wikiflow.launch.request import Request
from wikiflow.launch.side_files import SideFiles
from wikiflow.storage.publish import Output, Stamp


class Watcher:
    """A step's files are known only once the job is built, so the run record has to list them."""

    def __init__(self, request: Request, output: Output, existing: Stamp | None, ours: bool) -> None:
        self._request, self._output, self._existing, self._ours = request, output, existing, ours
        self.step_files: dict[str, str] = {}  # the version of each, from before it was used

    def named(self) -> SideFiles:
        """Those that the request itself names."""
        self._check(SideFiles(frozenset(self._request.configs)))
        return self._check(SideFiles.of_request(self._request))

    def see(self, node: Node) -> Node:
        """Call it before the node runs."""
        if self._output.staged and not self._request.job.built_in:
            modules = SideFiles(frozenset(loaded_modules() if self._request.job.file else ()))
            for files in (SideFiles.of_steps(node), modules):
                for path in self._check(files).without(self._request.output):
                    self.step_files.setdefault(str(path), version_of(path, self._request.output))
        return node

    def watching(self, flow: Flow) -> Flow:
        return cast(Flow, _WatchedFlow(flow, self.see))

    def _check(self, files: SideFiles) -> SideFiles:
        if self._existing:
            check_not_a_side_file(self._output, files, self._ours)
        return files


class _WatchedFlow:
    """Shows `see` each step that a job runs while it is being built."""

    def __init__(self, flow: Flow, see: Callable[[Node], Node]) -> None:
        self._flow, self._see = flow, see

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._flow, name)
        if name not in ("store", "collect", "checked"):
            return found
        return lambda node, *more, **named: found(self._see(node), *more, **named)
