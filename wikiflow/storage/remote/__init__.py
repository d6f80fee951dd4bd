"""Paths on HDFS and S3, behind the same face as paths on disk."""

from wikiflow.storage.remote.location import Entry, Location, StorageError
from wikiflow.storage.remote.urls import locate

__all__ = ["Entry", "Location", "StorageError", "locate"]
