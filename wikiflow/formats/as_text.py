"""A column of any type as text."""

import polars as pl

from wikiflow.core.errors import WikiflowError


def as_text(column: pl.Series) -> pl.Series:
    """Lists and structs as JSON, durations as seconds, and bytes as the text that they hold."""
    if column.dtype.is_nested():
        wrapped = column.to_frame("v").select(
            pl.when(pl.col("v").is_not_null()).then(pl.struct("v").struct.json_encode())
        )
        return wrapped.to_series().str.strip_prefix('{"v":').str.strip_suffix("}").alias(column.name)
    try:
        return in_seconds(column).cast(pl.String)
    except pl.exceptions.PolarsError:
        raise WikiflowError(
            f"column {column.name!r} holds bytes that are not text. Only a .parquet output can hold it."
        ) from None


def in_seconds(column: pl.Series) -> pl.Series:
    """Any other column than durations stays as it is."""
    return column.dt.total_microseconds() / 1_000_000 if column.dtype == pl.Duration else column
