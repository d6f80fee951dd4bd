"""From a path or URL as typed to a Location."""

import os
import posixpath
import re

from wikiflow.core.errors import UsageError
from wikiflow.storage.redaction import without_url_credentials
from wikiflow.storage.remote.disk import DiskLocation
from wikiflow.storage.remote.hdfs import HdfsLocation
from wikiflow.storage.remote.location import Location
from wikiflow.storage.remote.s3 import S3Location

_URL = re.compile(r"([a-z][\w+.-]*)://([^/]*)(.*)", re.IGNORECASE | re.DOTALL)


def locate(path: str | os.PathLike[str]) -> Location:
    """Nothing in a URL is decoded: `%`, `#` and spaces are part of the name, as in `hadoop fs`."""
    text = os.fspath(path)
    url = _URL.match(text)
    if not url:
        return DiskLocation("", text.rstrip("/") or text[:1])
    scheme, host, rest = url[1].lower(), url[2], posixpath.normpath("/" + url[3].lstrip("/"))
    shown = without_url_credentials(text)
    if scheme == "file":
        raise UsageError(f"{shown}: write a local path without file://.")
    if scheme not in ("hdfs", "viewfs", "s3", "s3a"):
        raise UsageError(
            f"{shown}: only hdfs:// and s3:// are read. Download it, or pipe it in and name `-`."
        )
    if shown != text or (scheme.startswith("s3") and not re.fullmatch(r"[\w.-]+", host)):
        raise UsageError(
            f"Write the URL as {scheme}://{'BUCKET' if scheme.startswith('s3') else 'HOST:PORT'}/PATH, "
            "with no credentials, which other users could see. S3 takes them from AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY or ~/.aws, and HDFS from Kerberos or HADOOP_USER_NAME."
        )
    if scheme.startswith("s3"):
        return S3Location(f"s3://{host}", rest)
    return HdfsLocation(f"{scheme}://{host}", rest)
