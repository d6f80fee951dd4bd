"""Passing over a compressed file that lies beside its own plain content."""

import re
from collections.abc import Iterator, Sequence

from wikiflow.core.counters import count
from wikiflow.core.errors import InputError
from wikiflow.formats.compression.content import Content

_COMPRESSED_SUFFIX = re.compile(r"\.(gz|bz2|xz|zst|7z)$")


def without_copies(contents: Sequence[Content]) -> Iterator[Content]:
    """`gunzip -k` leaves both edits.tsv and edits.tsv.gz, and so does logrotate while it compresses."""
    plain = {content.name: content for content in contents if not content.compression and content.seekable}
    for content in contents:
        twin = content.compression and plain.get(_COMPRESSED_SUFFIX.sub("", content.name))
        if twin and _holds_all(twin, content):
            count("compressed copies passed over")
        else:
            yield content


def _holds_all(plain: Content, compressed: Content) -> bool:
    """A compressed file that is still being written is cut short, and holds nothing more."""
    try:
        with plain.open() as original, compressed.open() as copy:
            while piece := copy.read(1 << 20):
                if original.read(len(piece)) != piece:
                    return False
    except InputError:
        pass
    return True
