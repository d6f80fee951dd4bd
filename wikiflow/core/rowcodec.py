"""Batches to the shuffle's rows and back."""

import pickle
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import polars as pl

from wikiflow.core import _fastgroup, _keyindex, _rowcodec
from wikiflow.core.arrow import TIME, to_frame
from wikiflow.core.errors import WikiflowError
from wikiflow.core.options import nearest
from wikiflow.core.step import Key

_SIGN_BIT = np.uint64(1 << 63)
_KINDS: dict[Any, str] = {pl.Int64: "i", pl.Float64: "f", TIME: "t", pl.String: "s", pl.Binary: "b"}


def _carrier(dtype: pl.DataType) -> Any:
    """The type that a column travels as, which sorts as it does; None if there is none."""
    if dtype in _KINDS:
        return dtype
    if dtype.is_float():
        return pl.Float64
    if dtype == pl.Categorical:
        return pl.String
    whole = dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128)
    return pl.Int64 if whole or dtype.is_temporal() or dtype in (pl.Boolean, pl.Enum, pl.Null) else None


def _to_carrier(column: pl.Series) -> pl.Series:
    """Of the types that can't be keys, lists and structs travel pickled, and decimals as text."""
    if column.dtype == pl.UInt64:
        return (column ^ _SIGN_BIT).reinterpret(signed=True)
    if column.dtype.is_nested():
        return pl.Series(column.name, list(map(pickle.dumps, column.to_list())), pl.Binary)
    carrier = _carrier(column.dtype) or pl.String
    return (column.to_physical() if carrier == pl.Int64 else column).cast(carrier)


def _from_carrier(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if dtype == pl.UInt64:
        return column.reinterpret(signed=False) ^ _SIGN_BIT
    if isinstance(dtype, pl.Enum):
        return dtype.categories.gather(column).cast(dtype).alias(column.name)
    if dtype.is_nested():
        return pl.Series(column.name, list(map(pickle.loads, column.to_list())), dtype)
    return column.cast(dtype)


class RowCodec:
    """Encodes batches of one schema, so that their rows sort by the keys."""

    def __init__(
        self, schema: Mapping[str, pl.DataType], group_by: Sequence[Key], sort_by: Sequence[Key]
    ) -> None:
        self.schema = dict(schema)
        keys: dict[str, Key] = {}
        for key in (*group_by, *sort_by):
            if key.column not in schema:
                raise WikiflowError(
                    f"There is no column {key.column!r} to sort by. {nearest(key.column, schema)}"
                )
            if not _carrier(schema[key.column]):
                raise WikiflowError(
                    f"Column {key.column!r} is {schema[key.column]}, which can't be a key. "
                    "Make it an integer, float, time or text."
                )
            keys.setdefault(key.column, key)
        self._names = [*keys, *(name for name in schema if name not in keys)]
        self._converted = {name for name, dtype in schema.items() if dtype not in _KINDS}
        kinds = {name: _KINDS[_to_carrier(pl.Series(dtype=schema[name])).dtype] for name in self._names}
        kinds |= {name: "n" for name, key in keys.items() if key.natural and kinds[name] == "s"}
        descending = bytes(key.descending for key in keys.values())
        self._layout = "".join(kinds.values()).encode(), descending, len({key.column for key in group_by})

    def encode(self, batch: pl.DataFrame) -> bytes:
        columns = [
            _to_carrier(batch[name]) if name in self._converted else batch[name] for name in self._names
        ]
        return _rowcodec.encode_rows(pl.DataFrame(columns).__arrow_c_stream__(), self._layout)

    def decode(self, rows: bytes) -> pl.DataFrame:
        batch = to_frame(_rowcodec.decode_rows(rows, self._layout, self._names))
        return pl.DataFrame(
            [
                _from_carrier(batch[name], dtype) if name in self._converted else batch[name]
                for name, dtype in self.schema.items()
            ]
        )


def sorted_batch(batch: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Stably sorted as the shuffle sorts, which for text is faster than Polars."""
    codec = RowCodec(batch.schema, [Key(column) for column in columns], ())
    return codec.decode(_fastgroup.sort_rows(codec.encode(batch), batch.height))


class KeyIndex:
    """Numbers the distinct rows of key columns from 0, in a table that outlasts any one batch.

    Many threads may `find` at once, while none adds. Nulls are keys like any other.
    """

    def __init__(self, schema: Mapping[str, pl.DataType], expected_keys: int = 0) -> None:
        self._codec = RowCodec(schema, [Key(name, natural=True) for name in schema], ())
        self._index = _keyindex.KeyIndex(expected_keys)

    def __len__(self) -> int:
        return len(self._index)

    def add(self, batch: pl.DataFrame) -> npt.NDArray[np.int32]:
        return np.frombuffer(self._index.add(self._codec.encode(batch)), np.int32)

    def find(self, batch: pl.DataFrame) -> npt.NDArray[np.int32]:
        """-1 for a key that was never added."""
        return np.frombuffer(self._index.find(self._codec.encode(batch)), np.int32)
