"""wikiflow rm PATH..."""

import click

from wikiflow import hdfs


@click.command("rm")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("-r", "-R", "--recursive", is_flag=True, help="Remove folders, with all that is in them.")
def command(paths: tuple[str, ...], recursive: bool) -> None:
    """Delete files on HDFS, S3 or disk. They do not go to a trash folder.

    \b
    Example:
      wikiflow rm -r hdfs:///results/gaps.tsv
    """
    hdfs.rm(paths, recursive)
