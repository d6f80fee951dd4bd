"""W3C extended logs, as IIS and CloudFront write them. Their columns can change with every header."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from wikiflow.core.errors import InputError
from wikiflow.formats.logs.layout import Field, Layout, Role, Shape

_DIRECTIVE = re.compile(rb"#(Fields|Date):([^\n\0]*)")
_FIRST_RECORD = re.compile(rb"^[^#\s\0\xef].*", re.MULTILINE)
_COLUMNS = {
    "c-ip": Role.CLIENT,
    "date": Role.DATE,
    "time": Role.CLOCK,
    "cs-method": Role.METHOD,
    "cs-uri-stem": Role.URL,
    "cs-uri": Role.URL,
    "sc-status": Role.STATUS,
    "sc-bytes": Role.BYTES,
    "cs(referer)": Role.REFERER,
    "cs(user-agent)": Role.USER_AGENT,
    "x-forwarded-for": Role.FORWARDED,
    "cs(x-forwarded-for)": Role.FORWARDED,
}


@dataclass(frozen=True)
class W3CLayout(Layout):
    separator: bytes = b" "

    def changes(self, data: bytes | bytearray, file_name: str) -> Iterator[tuple[int, W3CLayout]]:
        """Each offset from which another layout is in force."""
        layout, dated = self, self
        for match in _directives(data):
            words = match[2].decode(errors="replace").lower().split()
            if match[1] == b"Fields":
                dated = dated._with_columns(words, file_name)
            else:
                dated = replace(dated, began=_microseconds(" ".join(words)))
            if dated.fields != layout.fields or dated.began != layout.began and not dated._has(Role.DATE):
                yield match.start(), (layout := dated)
        if dated != layout:
            yield len(data), dated

    def _has(self, role: Role) -> bool:
        return any(field.role == role for field in self.fields)

    def _with_columns(self, names: list[str], file_name: str) -> W3CLayout:
        for needed in ("c-ip", "time"):
            if needed not in names:
                raise InputError(
                    f"{file_name}: the header '#Fields: {' '.join(names)[:300]}' has no {needed} column. "
                    "Have the server log it."
                )
        followers = [self.separator] * (len(names) - 1) + [b""]
        fields = tuple(
            Field(_COLUMNS.get(name, Role.UNUSED), Shape.WORD if follower else Shape.PHRASE, follower)
            for name, follower in zip(names, followers, strict=True)
        )
        return replace(self, fields=fields, forwards=any(field.role == Role.FORWARDED for field in fields))


def starting_layout(sample: bytes | bytearray) -> W3CLayout | None:
    """The layout before any header, if the sample has one. Only CloudFront's records show their tabs."""
    if b"#" not in sample or not any(match[1] == b"Fields" for match in _directives(sample)):
        return None
    record = _FIRST_RECORD.search(sample)
    return W3CLayout("w3c", separator=b"\t" if record and b"\t" in record[0] else b" ")


def _directives(data: bytes | bytearray) -> Iterator[re.Match[bytes]]:
    for match in _DIRECTIVE.finditer(data):
        start = match.start()
        if not start or data[start - 1] in b"\n\0" or data.endswith(b"\xef\xbb\xbf", 0, start):
            yield match


def _microseconds(date: str) -> int:
    for spelling in ("%Y-%m-%d %H:%M:%S", "%d-%b-%Y %H:%M:%S"):
        try:
            return max(0, int(datetime.strptime(date, spelling).replace(tzinfo=UTC).timestamp()) * 10**6)
        except ValueError:
            continue
    return 0
