"""wikiflow exists PATH"""

import click

from wikiflow import hdfs
from wikiflow.core.errors import UsageError
from wikiflow.storage.remote import StorageError


@click.command("exists")
@click.argument("path")
def command(path: str) -> int:
    """Exit with 0 if a path or glob exists on HDFS, S3 or disk, 1 if not, and 2 if that can't be told.

    \b
    Example:
      wikiflow exists hdfs:///results/gaps.tsv/_SUCCESS && echo done
    """
    try:
        return 0 if hdfs.exists(path) else 1
    except StorageError as error:
        raise UsageError(str(error)) from None  # a script must not take "unreachable" for "absent"
