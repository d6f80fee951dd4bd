"""wikiflow cat PATH..."""

from typing import Any

from wikiflow.cli.result_command import result_command
from wikiflow.launch.catalog import NoOptions
from wikiflow.launch.showing import print_as_tsv


def cat(inputs: tuple[str, ...], values: dict[str, Any], quiet: bool) -> None:
    """Print outputs as TSV: files or folders, in any format, on disk, HDFS or S3.

    \b
    Example:
      wikiflow cat counts.tb | sort -k2,2nr | head
    """
    print_as_tsv(inputs, values)


command = result_command(cat, [], NoOptions, ["no_header"])
