"""The kinds of user that MediaWiki credits edits to."""

import polars as pl

USER_KINDS = ("account", "ip", "temporary", "imported", "unknown")

_OCTET = r"(?:25[0-5]|2[0-4][0-9]|[01]?[0-9]?[0-9])"  # MediaWiki accepts leading zeros
_GROUP = "[0-9A-Fa-f]{1,4}"
_GROUPS = f"(?:{_GROUP}(?::{_GROUP}){{0,6}})?"
_ADDRESS = rf"^(?:{_OCTET}(?:\.{_OCTET}){{3}}|{_GROUP}(?::{_GROUP}){{7}}|{_GROUPS}::{_GROUPS})$"
_TEMPORARY = r"^~2[0-9]{3}-[0-9][0-9-]*$"


def user_kind(user_id: pl.Expr, user_text: pl.Expr) -> pl.Expr:
    """One of USER_KINDS, or null for a hidden user. `user_id` must be null where there is no account."""
    without_account = pl.when(user_id.is_null()).then(user_text)
    return (
        pl.when(user_text.str.contains(_TEMPORARY))
        .then(pl.lit("temporary"))
        .when(user_id.is_not_null())
        .then(pl.lit("account"))
        .when(without_account.str.contains(_ADDRESS))
        .then(pl.lit("ip"))
        .when(without_account.str.contains(">", literal=True))
        .then(pl.lit("imported"))
        .when(user_text.is_not_null())
        .then(pl.lit("unknown"))
        .alias("user_kind")
    )
