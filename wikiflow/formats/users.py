"""The kinds of user that MediaWiki credits edits to."""

import numpy as np
import polars as pl

USER_KINDS = ("account", "ip", "temporary", "imported", "unknown")
NO_ACCOUNT_IDS = ("0", "-1", "0.0", "-1.0")  # pandas writes ids with gaps as floats

_OCTET = r"(?:25[0-5]|2[0-4][0-9]|[01]?[0-9]?[0-9])"  # MediaWiki accepts leading zeros
_GROUP = "[0-9A-Fa-f]{1,4}"
_GROUPS = f"(?:{_GROUP}(?::{_GROUP}){{0,6}})?"
_ADDRESS = rf"^(?:{_OCTET}(?:\.{_OCTET}){{3}}|{_GROUP}(?::{_GROUP}){{7}}|{_GROUPS}::{_GROUPS})$"
_TEMPORARY = r"^~2[0-9]{3}-[0-9][0-9-]*$"

_KINDS = pl.Series("user_kind", [*USER_KINDS, None])
_KIND = (
    pl.when(pl.col("text").str.contains(_TEMPORARY))
    .then(USER_KINDS.index("temporary"))
    .when(pl.col("id").is_not_null())
    .then(USER_KINDS.index("account"))
    .when(pl.col("text").str.contains(_ADDRESS))
    .then(USER_KINDS.index("ip"))
    .when(pl.col("text").str.contains(">", literal=True))
    .then(USER_KINDS.index("imported"))
    .when(pl.col("text").is_not_null())
    .then(USER_KINDS.index("unknown"))
    .otherwise(len(USER_KINDS))
)


def user_kinds(user_ids: pl.Series, user_texts: pl.Series) -> pl.Series:
    """Each one of USER_KINDS, or null for a hidden user. An id must be null where there is no account."""
    kinds = np.zeros(len(user_ids), np.uint32)
    # Most edits are by accounts, whose names need no pattern.
    doubtful = user_ids.is_null() | ((user_texts >= "~2") & (user_texts < "~3"))
    doubtful = doubtful.fill_null(False) if doubtful.has_nulls() else doubtful
    if doubtful.any():
        users = pl.DataFrame({"id": user_ids.filter(doubtful), "text": user_texts.filter(doubtful)})
        kinds[doubtful.to_numpy()] = users.select(_KIND).to_series().to_numpy()
    return _KINDS[kinds]
