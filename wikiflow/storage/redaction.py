"""Keeping credentials out of run records and messages."""

import re
from typing import Any

HIDDEN = "***"
_SECRET_WORD = (
    r"(?:pass(?:w|ph|\b|_)|pwd|secret|token(?![_-]pattern)|credential"
    r"|auth(?!or\b)|cookie|(?:api|access|private|[a-z][._-])key\b)"
)
_SECRET_SETTING = re.compile(rf"({_SECRET_WORD}[\w.-]{{0,80}}\s*[=: ]\s*).+", re.IGNORECASE | re.DOTALL)
# A secret may hold a slash, so `key:sec/ret@bucket` counts, while `host:8020/a@b` is a path.
_USER_INFO = re.compile(r"(?<=://)(?:[^/\s]*|[^/:\s]*:(?!\d+/)\S*)@")
_SIGNATURE = re.compile(
    r"(://[^\s?]*)\?\S*(?:signature|credential|token|key|sig|pass|pwd|secret|auth)\w*=\S*", re.IGNORECASE
)


def without_credentials(value: Any, name: str = "") -> Any:
    """A value fit for JSON, less URLs' users and signatures, and settings whose names suggest a secret."""
    if re.search(_SECRET_WORD, name, re.IGNORECASE) and value:
        return HIDDEN
    if isinstance(value, dict):
        return {key: without_credentials(item, key) for key, item in value.items()}
    if isinstance(value, tuple) and len(value) == 2 and isinstance(value[0], str) and "=" not in value[0]:
        return [without_credentials(value[0]), without_credentials(value[1], value[0])]
    if isinstance(value, list | tuple):
        return [without_credentials(item) for item in value]
    if isinstance(value, bool | int | float | None):
        return value
    return _SECRET_SETTING.sub(rf"\1{HIDDEN}", without_url_credentials(str(value)))


def without_url_credentials(text: str) -> str:
    return _SIGNATURE.sub(r"\1", _USER_INFO.sub("", text))
