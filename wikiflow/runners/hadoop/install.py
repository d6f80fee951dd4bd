"""Finding Hadoop's command and its streaming jar."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from wikiflow.core.errors import UsageError

_COMMANDS = ("hadoop", "mapred")
_HOME_VARIABLES = ("HADOOP_HOME", "HADOOP_PREFIX", "HADOOP_MAPRED_HOME")
# Apache's release; then Bigtop, EMR, Dataproc and Cloudera; then Homebrew.
_JAR_FOLDERS = (
    "share/hadoop/tools/lib",
    ".",
    "../hadoop-mapreduce",
    "lib/hadoop-mapreduce",
    "libexec/share/hadoop/tools/lib",
)


@dataclass(frozen=True)
class Install:
    command: Path
    streaming_jar: Path

    @classmethod
    def find(cls, given: Path | None, streaming_jar: Path | None) -> Install:
        command = next(_commands(given), None)
        if not command:
            where = f"in {given}" if given else "in HADOOP_HOME or on the PATH"
            raise UsageError(
                f"There is no `hadoop` or `mapred` command {where}. Name Hadoop's folder with --hadoop."
            )
        homes = [command.parent.parent, command.resolve().parent.parent, *_homes(), Path("/usr/lib/hadoop")]
        found = (jar for home in homes for folder in _JAR_FOLDERS for jar in _jars_in(home / folder))
        jar = streaming_jar or next(found, None)
        if not jar or not jar.is_file():
            missing = jar or f"hadoop-streaming*.jar near {command}"
            raise UsageError(f"There is no {missing}. Name Hadoop's streaming jar with --streaming-jar.")
        return cls(command, jar)

    @property
    def streaming(self) -> list[str]:
        """`mapred` has no `jar` command, but runs a class by its name."""
        run_jar = "org.apache.hadoop.util.RunJar" if self.command.name == "mapred" else "jar"
        return [str(self.command), run_jar, str(self.streaming_jar)]

    def kill(self, job_id: str) -> list[str]:
        mapred = self.command.with_name("mapred")
        return [str(mapred if mapred.exists() else self.command), "job", "-kill", job_id]


def _homes() -> list[Path]:
    return [Path(os.environ[name]) for name in _HOME_VARIABLES if os.environ.get(name)]


def _commands(given: Path | None) -> Iterator[Path]:
    homes = [given] if given else _homes()
    candidates = [home / folder / name for home in homes for folder in ("bin", ".") for name in _COMMANDS]
    for candidate in [*candidates, *([given] if given else _COMMANDS)]:
        if found := shutil.which(candidate):
            yield Path(found).absolute()


def _jars_in(folder: Path) -> list[Path]:
    return [jar for jar in sorted(folder.glob("hadoop-streaming*.jar")) if "sources" not in jar.name]
