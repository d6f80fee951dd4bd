"""Hadoop's typed bytes: `Input`, `Output`, `PairedInput`, `PairedOutput`, `dumps` and `loads`."""

from wikiflow.core.records.typedbytes import *  # noqa: F403
from wikiflow.core.records.typedbytes import __all__ as __all__
