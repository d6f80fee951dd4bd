"""The JSON record of the run that made an output. It lies beside it, as OUTPUT.run.json."""

import json
import os
from pathlib import Path
from typing import Any

from wikiflow.core.errors import WikiflowError
from wikiflow.storage.files import RUN_RECORD_SUFFIX, is_remote
from wikiflow.storage.publish import Stamp, stamp_of

FORMAT_VERSION = 1

Record = dict[str, Any]


def dump_record(record: Record, replaces: Record | None) -> bytes:
    """The record is published first. Until the output follows, the one it `replaces` is the true one."""
    return (
        json.dumps({"format_version": FORMAT_VERSION, **record, "replaces": replaces}, indent=2).encode()
        + b"\n"
    )


def record_of(stored: bytes | None, stamp: Stamp | None, exact: bool = True) -> Record | None:
    """The stored record that describes an output with this stamp. Unless `exact`, a copy's will do."""
    try:
        newest = json.loads(stored or b"")
        if newest["format_version"] > FORMAT_VERSION:
            raise WikiflowError("This output's run record is from a newer wikiflow. Upgrade to use it.")
        records = [record for record in (newest, newest.pop("replaces")) if record and stamp]
        sized = [record for record in records if stamp and record["output"]["size"] == stamp.size]
        same = [record for record in sized if stamp and record["output"]["modified_ns"] == stamp.modified_ns]
    except ValueError, LookupError, TypeError:
        return None
    return next(iter(same if exact else same + sized), None)


def last_record(stored: bytes | None, stamp: Stamp | None) -> Record | None:
    """The record of the run that last wrote an output, even if that has been restored or edited since."""
    if not stamp:
        return None
    try:
        size = json.loads(stored or b"")["output"]["size"]
    except ValueError, LookupError, TypeError:
        return None
    return record_of(stored, stamp, exact=False) or record_of(stored, stamp._replace(size=size), exact=False)


def read_record(output: str) -> Record | None:
    """The record of an output, if it has one that fits it."""
    if is_remote(output):
        from wikiflow.storage.remote import locate, outputs  # loaded only when it is used

        return record_of(
            outputs.remote_record(locate(output)), outputs.remote_stamp(locate(output)), exact=False
        )
    path = Path(os.path.realpath(output))
    beside = Path(f"{path}{RUN_RECORD_SUFFIX}")
    return record_of(beside.read_bytes(), stamp_of(path), exact=False) if beside.is_file() else None
