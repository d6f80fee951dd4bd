"""wikiflow ls [PATH]..."""

from datetime import UTC, datetime

import click

from wikiflow import hdfs


@click.command("ls")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("-R", "--recursive", is_flag=True, help="List the folders within, too.")
def command(paths: tuple[str, ...], recursive: bool) -> None:
    """List files on HDFS, S3 or disk: bytes, time of change and path. A folder's path ends in /.

    \b
    Example:
      wikiflow ls 'hdfs:///logs/2026-*'
    """
    for path in paths or (".",):
        for entry in hdfs.ls(path, recursive):
            changed = datetime.fromtimestamp(entry.modified_ns // 10**9, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            size, slash = ("-", "/") if entry.is_folder else (entry.size, "")
            shown = click.format_filename(entry.path)
            click.echo(f"{size:>13}  {changed if entry.modified_ns else '-':<20}  {shown}{slash}")
