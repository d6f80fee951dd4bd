"""Submitting one Streaming job, following it, and killing it if the run is interrupted."""

import os
import re
import signal
import subprocess
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from wikiflow.core.errors import WikiflowError
from wikiflow.core.progress import Progress
from wikiflow.runners.hadoop.install import Install

KILL_SECONDS = 120
SHOWN_LOG_LINES = 15

_JOB_ID = re.compile(r"(?:Submitting tokens for|Running) job: (job_\w+)")
# Only the local runner keeps the old JobTracker's metrics, and it says so before it names a job.
_LOCAL_RUNNER = re.compile(r"job_local|JobTracker metrics system")
_URL = re.compile(r"The url to track the job: (\S+)")
_PERCENTAGES = re.compile(r" map (\d+)% reduce (\d+)%")
_FAILED_ATTEMPT = re.compile(r"Task Id : (attempt_\w+), Status : FAILED")
_RETRYING = re.compile(r"Retrying connect to server: (\S+?)\. |Call From \S+ to (\S+) failed on connection")
_COUNTER = re.compile(r"\t\t(.+)=(\d+)$")
_NOISE = re.compile(r"\s*$|\t|\s+\.\.\. \d+ more|packageJobJar|(\S+ ){2}INFO (?!.*(?:failed|killed|KILLED))")


@dataclass(frozen=True)
class StreamingJob:
    name: str
    size: int  # of its input, for progress
    settings: Mapping[str, str]
    arguments: Sequence[str]
    shipped: Mapping[str, Sequence[str]] = field(default_factory=dict)  # -files, -archives and -libjars

    def command(self, install: Install) -> list[str]:
        """Generic options must come first, and only the first of each counts."""
        settings = (word for name, value in self.settings.items() for word in ("-D", f"{name}={value}"))
        shipped = (word for flag, uris in self.shipped.items() if uris for word in (flag, ",".join(uris)))
        return [*install.streaming, *settings, *shipped, *self.arguments]


class Submission:
    """What the `hadoop` command has said of a job."""

    def __init__(self, job: StreamingJob, install: Install, progress: Progress) -> None:
        self._job, self._install, self._progress = job, install, progress
        self.job_id = ""
        self.counters: dict[str, int] = {}
        self.log: deque[str] = deque(maxlen=SHOWN_LOG_LINES)
        self._phase, self._done_bytes = "", 0
        self._noted: set[str] = set()

    def run(self) -> bool:
        """Whether Hadoop reports success."""
        with subprocess.Popen(
            self._job.command(self._install),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            env=os.environ | {"HADOOP_ROOT_LOGGER": "INFO,console"},
            start_new_session=True,  # so that Ctrl-C reaches us alone, and the job's id is not lost
        ) as client:
            assert client.stdout
            try:
                for line in client.stdout:
                    self._follow(line.rstrip("\n"))
            except BaseException:
                os.killpg(client.pid, signal.SIGKILL)
                late = _JOB_ID.search(client.stdout.read())
                self._kill(self.job_id or (late[1] if late else ""))
                raise
        if client.returncode and not any("failed with state" in line for line in self.log):
            self._kill(self.job_id)  # the client died, and the job may be running on
        return not client.returncode

    def _kill(self, job_id: str) -> None:
        if job_id and not _LOCAL_RUNNER.search(job_id):
            self._progress.note(f"Killing {job_id}")
            with suppress(subprocess.TimeoutExpired):
                kill = self._install.kill(job_id)
                subprocess.run(kill, capture_output=True, timeout=KILL_SECONDS, start_new_session=True)

    def _follow(self, line: str) -> None:
        if _LOCAL_RUNNER.search(line):
            raise WikiflowError(
                "Hadoop fell back to its local runner, so the job would not run on the cluster. "
                "Set HADOOP_CONF_DIR to a folder whose mapred-site.xml has mapreduce.framework.name=yarn."
            )
        if found := _JOB_ID.search(line):
            self.job_id = found[1]
        elif found := _URL.search(line):
            self._note(f"{self._job.name}: {self.job_id}, tracked at {found[1]}")
        elif found := _PERCENTAGES.search(line):
            self._advance(*(("reduce", int(found[2])) if int(found[2]) else ("map", int(found[1]))))
        elif found := _FAILED_ATTEMPT.search(line):
            self._note(f"{found[1]} failed; Hadoop may try the task again")
        elif found := _RETRYING.search(line):
            self._note(f"Hadoop gets no answer from {found[1] or found[2]}, and keeps trying")
        elif found := _COUNTER.match(line):
            self.counters[found[1]] = int(found[2])
        if not _NOISE.match(line) and line not in self.log:
            self.log.append(line)

    def _note(self, message: str) -> None:
        if message not in self._noted:
            self._noted.add(message)
            self._progress.note(message)

    def _advance(self, phase: str, percent: int) -> None:
        if phase != self._phase:
            self._phase, self._done_bytes = phase, 0
            self._progress.begin(f"{self._job.name} ({phase})", self._job.size)
        done = max(self._job.size * percent // 100, self._done_bytes)
        self._progress.advance(done - self._done_bytes)
        self._done_bytes = done
