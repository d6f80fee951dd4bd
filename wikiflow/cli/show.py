"""wikiflow show OUTPUT"""

import json
import os

import click

from wikiflow.cli.report import counter_lines
from wikiflow.core.errors import WikiflowError
from wikiflow.storage.files import RUN_RECORD_SUFFIX, is_remote
from wikiflow.storage.run_records import Record, read_record


@click.command("show")
@click.argument("output", type=click.Path())
@click.option("--json", "as_json", is_flag=True, help="Print the whole record as JSON.")
def command(output: str, as_json: bool) -> None:
    """Print the record of the run that made an output.

    \b
    Example:
      wikiflow show gaps.tsv
    """
    output = output.removesuffix(RUN_RECORD_SUFFIX)
    record = read_record(output)
    if record is None:
        there = is_remote(output) or os.path.exists(output)
        reason = "wikiflow didn't write it, or it has changed since" if there else "there is no such file"
        raise WikiflowError(f"{output} has no run record: {reason}.")
    click.echo(json.dumps(record, indent=2) if as_json else "\n".join(_lines(record)))


def _lines(record: Record) -> list[str]:
    options = {name: value for name, value in record["options"].items() if value not in (None, False, [])}
    return [
        f"job       {record['job']} (wikiflow {record['wikiflow_version']})",
        f"started   {record['started']}",
        f"took      {record['seconds']:.1f} s, with a peak of {record['peak_memory_bytes'] >> 20} MB",
        *(f"option    {name}: {json.dumps(value, ensure_ascii=False)}" for name, value in options.items()),
        *(
            f"input     {file['name']} ({file['size']:,} bytes, modified {file['modified']})"
            for file in record["inputs"]
        ),
        f"output    {record['rows']:,} rows, {record['output']['size']:,} bytes",
        *counter_lines(record["counters"]),
    ]
