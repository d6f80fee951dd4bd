"""wikiflow get SOURCE [TARGET]"""

import click

from wikiflow import hdfs


@click.command("get")
@click.argument("source")
@click.argument("target", default=".")
@click.option("--overwrite", is_flag=True, help="Replace files that exist.")
def command(source: str, target: str, overwrite: bool) -> None:
    """Copy a file, folder or glob from HDFS, S3 or disk, by default into the current folder.

    The bytes are copied as they are. `wikiflow cat` joins a folder of parts into one table.

    \b
    Example:
      wikiflow get hdfs:///results/gaps.tsv
    """
    hdfs.get(source, target, overwrite)
