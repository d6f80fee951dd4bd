"""A run's dealings with the cluster: each job's settings, what it ships, and why it failed."""

import pickle
import re
import shlex
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import quote

from wikiflow.core.budget import MB
from wikiflow.core.errors import UsageError, WikiflowError
from wikiflow.core.progress import Progress
from wikiflow.runners.hadoop import boot, shipping
from wikiflow.runners.hadoop.install import Install
from wikiflow.runners.hadoop.node import FAILURES_SETTING
from wikiflow.runners.hadoop.options import HadoopOptions
from wikiflow.runners.hadoop.packages import Needs
from wikiflow.runners.hadoop.streaming import StreamingJob, Submission
from wikiflow.runners.hadoop.workspace import Workspace
from wikiflow.storage.remote import Entry, Location, locate
from wikiflow.storage.remote.inputs import RemoteFile

JAVA_MB, JAVA_HEAP_MB = 640, 320  # of a container, for the JVM that runs a Python task

# Any other value of these lets a job lose or repeat rows and still succeed.
_REQUIRED = {
    "mapreduce.fileoutputcommitter.algorithm.version": "1",
    "mapreduce.fileoutputcommitter.marksuccessfuljobs": "true",
    "mapreduce.map.failures.maxpercent": "0",
    "mapreduce.reduce.failures.maxpercent": "0",
    "stream.non.zero.exit.is.failure": "true",
}
_EXIT_ADVICE = {
    boot.NO_PYTHON: "A node has no such Python. Name one with --python, or ship one with --archive.",
    boot.WRONG_PYTHON: f"A node's Python is not {shipping.PYTHON_VERSION} as here. Use --python.",
    boot.NO_LIBRARIES: "A node's Python can't import wikiflow's libraries, such as Polars and hdfs-native. "
    "An --archive needs them all; otherwise the nodes must be of this machine's platform.",
    137: "A task was killed, as happens when it outgrows its container. Raise --memory.",
}


class Cluster:
    def __init__(self, options: HadoopOptions, title: str, program: Path | None, progress: Progress) -> None:
        self.options, self._title, self.program, self._progress = options, title, program, progress
        self._install = Install.find(options.hadoop, options.streaming_jar)
        self.workspace = Workspace(options.hdfs_dir, progress, options.dry_run)
        self.commands: list[str] = []
        self._archives: dict[object, list[str]] = {}

    def close(self) -> None:
        self.workspace.close()

    @cached_property
    def _ourselves(self) -> Location:
        return self.workspace.cached(shipping.own_members(), "wikiflow")

    def python_archives(self, files: Sequence[Path], libraries: Sequence[Path]) -> list[str]:
        """What a Python task needs. An interpreter within an --archive brings its own packages."""
        python = self.options.python
        packed = not python or Path(python).parts[0] not in map(_link_name, self.options.archive)
        if (
            key := (tuple(files), tuple(libraries), frozenset(self.workspace.imported))
        ) not in self._archives:
            program = [self.program] if self.program else []
            code = [*program, *libraries, *(file for file in files if file.suffix == ".py")]
            needs = Needs.of(sorted(self.workspace.imported), code)
            beside = shipping.modules_in(self.program.resolve().parent) if self.program else ()
            members = shipping.code_members([*beside, *needs.modules], files, libraries, python, packed)
            tar = self.workspace.put(f"code-{len(self._archives)}.tar", partial(shipping.write_tar, members))
            self._archives[key] = [uri(tar, shipping.CODE), uri(self._ourselves, shipping.OURSELVES)]
            if packed:
                environment = self.workspace.cached(shipping.environment_members(needs), "Python's packages")
                self._archives[key].append(uri(environment, shipping.ENVIRONMENT))
        return self._archives[key]

    @cached_property
    def _users_archives(self) -> list[str]:
        paths = (name.rpartition("#")[0] if "#" in name else name for name in self.options.archive)
        copies = (self.workspace.reachable(RemoteFile.of(_file(path))).identity for path in paths)
        return list(map(uri, copies, map(_link_name, self.options.archive), strict=True))

    def run(
        self,
        name: str,
        size: int,
        arguments: Sequence[str],
        output: Location,
        *,
        defaults: Mapping[str, str],
        required: Mapping[str, str],
        files: Sequence[str] = (),
        archives: Sequence[str] = (),
    ) -> Mapping[str, int]:
        """Run one job to its end, and return Hadoop's counters. The user's -D override only `defaults`."""
        options = self.options
        failures = self.workspace.folder / "failures"
        settings = {
            "mapreduce.job.name": options.job_name or f"wikiflow {self._title}: {name}",
            **({"mapreduce.job.queuename": options.queue} if options.queue else {}),
            **defaults,
            **dict(options.define),
            **required,
            **_REQUIRED,
            FAILURES_SETTING: str(failures),
        }
        shipped = {
            "-files": files,
            "-archives": [*archives, *self._users_archives],
            # Streaming looks for classes on this machine too, and so only in local jars.
            "-libjars": [Path(_file(jar).path).absolute().as_uri() for jar in options.libjar],
        }
        job = StreamingJob(name, size, settings, [*arguments, "-output", str(output.absolute())], shipped)
        self.commands.append(shlex.join(job.command(self._install)))
        if options.dry_run:
            return {}
        submission = Submission(job, self._install, self._progress)
        if not submission.run():
            raise _failure(name, submission, failures)
        if not (output / "_SUCCESS").find():
            raise WikiflowError(f"Hadoop reported success, but did not commit {output}. Run the job again.")
        return submission.counters


def container_settings(python_bytes: int) -> dict[str, str]:
    """Left to itself, Java takes four fifths of the container that it shares with Python."""
    settings = {"mapreduce.task.io.sort.mb": "100"}
    for kind in ("map", "reduce"):
        settings[f"mapreduce.{kind}.memory.mb"] = str(python_bytes // MB + JAVA_MB)
        settings[f"mapreduce.{kind}.java.opts"] = f"-Xmx{JAVA_HEAP_MB}m"
    return settings


def uri(location: Location, link: str) -> str:
    return f"{location.root}{quote(location.path)}#{quote(link)}"


def _file(path: str | Path) -> Entry:
    if not (found := locate(path).find()) or found.is_folder:
        raise UsageError(f"There is no file {locate(path)} to ship with the job. Check the path.")
    return found


def _link_name(archive: str) -> str:
    return archive.rpartition("#")[2] if "#" in archive else archive.rpartition("/")[2]


def _failure(name: str, submission: Submission, failures: Location) -> WikiflowError:
    """The message that the failed task left, or else what Hadoop said."""
    log = "\n".join(submission.log)
    task = re.search(r"Task failed task_(\w+)", log)
    attempts = (failures / f"attempt_{task[1]}_*").glob() if task else []
    if attempts:
        last = max(attempts, key=lambda attempt: attempt.modified_ns)
        error: WikiflowError = pickle.loads(last.location.read_bytes())
        return type(error)(f"{error}\n(in {last.name})")
    statuses = re.findall(r"subprocess failed with code (\d+)", log)
    status = 137 if "memory limit" in log else int(statuses[-1]) if statuses else 0
    if advice := _EXIT_ADVICE.get(status):
        return WikiflowError(f"{submission.job_id} ({name}) failed. {advice}")
    return WikiflowError(f"The Hadoop job {submission.job_id or name} failed. Hadoop said:\n{log}")
