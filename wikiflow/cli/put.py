"""wikiflow put SOURCE... TARGET"""

import click

from wikiflow import hdfs


@click.command("put")
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.argument("target")
@click.option("--overwrite", is_flag=True, help="Replace files that exist.")
def command(sources: tuple[str, ...], target: str, overwrite: bool) -> None:
    """Copy files or folders to HDFS, S3 or disk. A TARGET that is a folder, or ends in /, takes them in.

    \b
    Example:
      wikiflow put 'access.log*' hdfs:///logs/
    """
    hdfs.put(sources, target, overwrite)
