"""The options of a run on Hadoop."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from wikiflow.core.budget import MB
from wikiflow.core.errors import UsageError
from wikiflow.core.options import at_least, option, parse_size
from wikiflow.runners.hadoop.properties import check_properties

MAX_REDUCERS = 100_000
MIN_SPLIT_BYTES = 1 << 10


def parse_setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name.strip() or not equals:
        raise ValueError("expected NAME=VALUE, such as mapreduce.job.priority=LOW")
    return name.strip(), value


def _parse_split_size(text: str) -> int:
    if (size := parse_size(text)) < MIN_SPLIT_BYTES:
        raise ValueError("expected a size of 1K or more, such as 256M")
    return size


@dataclass(frozen=True, kw_only=True)
class HadoopOptions:
    """In YAML they may stand in a `hadoop:` block, where `hadoop` itself is called `home`."""

    runner: Literal["local", "hadoop"] | None = option(
        None, "Where to run. [default: local, or hadoop with --hadoop]"
    )
    hadoop: Path | None = option(
        None, "Hadoop's folder, or its `hadoop` or `mapred` command. [default: $HADOOP_HOME]", metavar="PATH"
    )
    streaming_jar: Path | None = option(None, "The jar, if it is not in its usual place.", metavar="FILE")
    define: tuple[tuple[str, str], ...] = option(
        (), "A Hadoop property.", metavar="NAME=VALUE", parse=parse_setting
    )
    queue: str | None = option(None, "The YARN queue.", metavar="NAME")
    job_name: str | None = option(None, "The name that YARN shows.", metavar="NAME")
    reducers: int | None = option(
        None, "Reducers for each step. [default: by the input's size]", metavar="N", parse=at_least(0)
    )
    split_size: int = option(
        128 * MB, "The input of one mapper. [default: 128M]", metavar="SIZE", parse=_parse_split_size
    )
    python: str | None = option(None, "The interpreter on the nodes, such as env/bin/python.", metavar="PATH")
    archive: tuple[str, ...] = option((), "An archive to unpack as NAME for each task.", metavar="FILE#NAME")
    libjar: tuple[Path, ...] = option((), "A jar with Java classes that steps name.", metavar="FILE")
    hdfs_dir: str | None = option(
        None,
        "For intermediates and packed environments. [default: .wikiflow in your HDFS home]",
        metavar="URL",
    )
    dry_run: bool = option(False, "Print Hadoop's commands, and run nothing.")

    def __post_init__(self) -> None:
        check_properties(self.define, for_java=self.chosen)
        if self.dry_run and not self.chosen:
            raise UsageError("--dry-run prints the commands of a run on Hadoop. Add --runner hadoop.")
        if self.chosen and (self.reducers or 0) > MAX_REDUCERS:
            raise UsageError(f"--reducers {self.reducers} is more than the limit of {MAX_REDUCERS:,}.")

    @property
    def chosen(self) -> bool:
        return self.runner == "hadoop" or (self.runner is None and self.hadoop is not None)
