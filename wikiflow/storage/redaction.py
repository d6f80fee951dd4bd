"""Keeping credentials out of run records and messages."""

import os
import re
from collections.abc import Iterable
from typing import Any

HIDDEN = "***"
_SECRET_NAME = re.compile(
    r"pass|pw|secret|token|key|cred|auth(?!or\b)|cookie|session|bearer|salt|hmac|licen[cs]e|private|dsn"
    r"|signature|(?<![a-z])(?:pin|otp|sig|sas|psk|jwt)(?![a-z])",
    re.IGNORECASE,
)
_NAME = re.compile(r"[\w.-]{0,80}")
_HARMLESS = re.compile(
    r"[-+]?\d{1,10}(?:\.\d{1,10})?"
    r"|\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]{5,21})?"
    r"|[A-Za-z]?[a-z_-]{0,11}|[A-Z_]{1,12}"
)
# A secret may hold a slash, so `key:sec/ret@bucket` counts, while `host:8020/a@b` is a path.
_USER_INFO = re.compile(r"(?<=://)(?:[^/\s]*|[^/:\s]*:(?!\d+/)\S*)@")
_SIGNATURE = re.compile(
    r"(://[^\s?]*)\?\S*(?:signature|credential|token|key|sig|pass|pwd|secret|auth)\w*=\S*", re.IGNORECASE
)


def without_credentials(value: Any) -> Any:
    """The value of an option whose meaning we know, fit for JSON."""
    if isinstance(value, list | tuple):
        return list(map(without_credentials, value))
    return value if isinstance(value, bool | int | float | None) else without_url_credentials(str(value))


def if_harmless(name: str, value: Any) -> Any:
    """A value that may mean anything. No pattern finds every secret, so this knows what is none."""
    if isinstance(value, list | tuple):
        return [if_harmless(name, item) for item in value]
    if isinstance(value, bool | None):
        return value
    plain = _HARMLESS.fullmatch(str(value)) or os.path.exists(str(value))
    return without_credentials(value) if plain and not _SECRET_NAME.search(name) else HIDDEN


def harmless_settings(settings: Iterable[tuple[str, str]]) -> list[list[str]]:
    """A URL with no NAME= before it is split at its own `=`, so a name may be a secret too."""
    return [
        [name, if_harmless(name, value)] if _NAME.fullmatch(name) else [HIDDEN, HIDDEN]
        for name, value in settings
    ]


def program_only(command: str) -> str:
    first, *rest = command.split() or [""]
    return HIDDEN if not re.fullmatch(r"[\w./~-]*", first) else f"{first} {HIDDEN}" if rest else first


def without_url_credentials(text: str) -> str:
    return _SIGNATURE.sub(r"\1", _USER_INFO.sub("", text))
