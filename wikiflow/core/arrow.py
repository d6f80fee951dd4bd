"""The Python side of columns.h."""

from dataclasses import dataclass

import polars as pl

Capsules = tuple[object, object]

TIME = pl.Datetime("us", "UTC")


@dataclass(frozen=True)
class _Exported:
    capsules: Capsules

    def __arrow_c_array__(self, requested_schema: object | None = None) -> Capsules:
        return self.capsules


def to_frame(capsules: Capsules) -> pl.DataFrame:
    """The columns that a C kernel built, with no copy."""
    return pl.DataFrame(_Exported(capsules))
