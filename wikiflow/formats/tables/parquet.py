"""Parquet files. pyarrow reads them, since Polars loads the whole of any file that isn't a local path."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from wikiflow.core.arrow import TIME, to_frame
from wikiflow.core.counters import RECORDS_READ, check_cancelled, count
from wikiflow.core.errors import InputError, UsageError
from wikiflow.core.scratch import seekable_copy
from wikiflow.core.source import Chunk, Source, Split
from wikiflow.formats.as_text import as_text
from wikiflow.formats.compression import Content
from wikiflow.formats.reader import Reader, ReadOptions, Select
from wikiflow.formats.tables.columns import make_batch
from wikiflow.formats.tables.spellings import FIRST_VALUES, TimeStyle, choose_style

_BUFFER_BYTES = 1 << 18
_MAX_BATCH_ROWS = 1 << 17
_MOST_SPLITS, _MIN_SPLIT_BYTES = 32, 4 << 20


@dataclass(frozen=True)
class _File:
    content: Content
    copy: Any = field(default=None, compare=False)  # of a pipe or a compressed file: the footer comes last

    @classmethod
    def of(cls, content: Content) -> _File:
        if content.seekable:
            return cls(content)
        with content.open() as stream:
            return cls(content, seekable_copy(stream, content.name))

    def __reduce__(self) -> tuple[Any, ...]:
        return _File.of, (self.content,)

    @contextmanager
    def open(self) -> Iterator[Any]:
        with nullcontext(self.copy) if self.copy else self.content.open() as stream:
            try:
                yield pq.ParquetFile(
                    stream, buffer_size=_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
                )
            except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
                raise _damaged(self.content.name, error) from None


def _damaged(name: str, error: Exception) -> InputError:
    return InputError(
        f"{name}: this Parquet file is truncated or damaged ({str(error).strip()}). Get it again."
    )


def _usual_type(dtype: pl.DataType) -> pl.DataType:
    """So that files from different writers agree."""
    if dtype in (pl.Categorical, pl.Enum, pl.Null):
        return pl.String()
    if dtype.is_integer() and dtype != pl.UInt64:
        return pl.Int64()
    return TIME if isinstance(dtype, pl.Datetime) and dtype.time_zone and dtype.time_unit != "ns" else dtype


def _no_rows(parquet: Any) -> Any:
    """Schema.empty_table would do, but it imports pandas."""
    columns = [pa.nulls(0, column.type) for column in parquet.schema_arrow]
    return pa.RecordBatch.from_arrays(columns, schema=parquet.schema_arrow)


def _frame(rows: Any) -> pl.DataFrame:
    rows.validate(full=True)  # Polars trusts that text is UTF-8
    uuids = [getattr(column.type, "extension_name", "") == "arrow.uuid" for column in rows.schema]
    frame = to_frame(rows.__arrow_c_array__())
    columns = zip(frame, uuids, strict=True)
    return pl.DataFrame(
        [_uuids(one) if is_uuid else one.cast(_usual_type(one.dtype)) for one, is_uuid in columns]
    )


def _uuids(column: pl.Series) -> pl.Series:
    digits = column.to_physical().cast(pl.Binary).bin.encode("hex")
    return digits.str.replace("^(.{8})(.{4})(.{4})(.{4})", "${1}-${2}-${3}-${4}-")


@dataclass(frozen=True)
class _RowGroups:
    file: _File
    groups: Sequence[int]
    first_row: int
    size: int
    columns: Mapping[str, tuple[str, TimeStyle | None]]

    def chunks(self, chunk_bytes: int) -> Iterator[Chunk]:
        names = list(dict.fromkeys(column for column, _ in self.columns.values()))
        with self.file.open() as parquet:
            groups = [parquet.metadata.row_group(group) for group in self.groups]
            rows, row = sum(group.num_rows for group in groups), self.first_row
            if not rows:
                yield Chunk(partial(self._parse, _no_rows(parquet).select(names), row))
                return
            stored = max(_row_bytes(group, names) for group in groups)
            batch_rows = min(max(chunk_bytes // (stored + 12 * len(names) + 1), 1), _MAX_BATCH_ROWS)
            for batch in parquet.iter_batches(batch_rows, self.groups, names, use_threads=False):
                check_cancelled()
                yield Chunk(partial(self._parse, batch, row), self.size * len(batch) // rows)
                row += len(batch)

    def _parse(self, rows: Any, first_row: int) -> pl.DataFrame:
        name = self.file.content.name
        try:
            frame = _frame(rows)
        except pa.ArrowException as error:
            raise _damaged(name, error) from None
        count(RECORDS_READ, frame.height)
        return make_batch(
            {
                key: (frame[column], style) if style else frame[column]
                for key, (column, style) in self.columns.items()
            },
            lambda row: f"{name}, row {first_row + row + 1}",
        )


def _row_bytes(group: Any, names: Sequence[str]) -> int:
    columns = map(group.column, range(group.num_columns))
    wanted = (
        one for one in columns if one.path_in_schema in names or one.path_in_schema.split(".")[0] in names
    )
    return int(sum(column.total_uncompressed_size for column in wanted) // max(group.num_rows, 1))


class ParquetReader(Reader):
    kind = "table"

    def __init__(self, content: Content, options: ReadOptions) -> None:
        self.name, self._file, self._options = content.name, _File.of(content), options
        with self._file.open() as parquet:
            names = parquet.schema_arrow.names
            if len(set(names)) < len(names):
                raise InputError(f"{self.name} has two columns of one name. Rename one.")
            self.schema = _frame(_no_rows(parquet)).schema
            self._group_rows = [parquet.metadata.row_group(n).num_rows for n in range(parquet.num_row_groups)]

    @classmethod
    def source(cls, readers: Sequence[Self], select: Mapping[str, Select]) -> Source:
        return _ParquetSource([(reader._whole(select), reader._group_rows) for reader in readers])

    def _whole(self, select: Mapping[str, Select]) -> _RowGroups:
        columns = {
            name: (
                one.column,
                replace(self._style(one.column), may_be_empty=one.is_key) if one.as_time else None,
            )
            for name, one in select.items()
        }
        return _RowGroups(self._file, range(len(self._group_rows)), 0, self._file.content.size, columns)

    def _style(self, column: str) -> TimeStyle:
        dtype = self.schema[column]
        if dtype in (pl.Date, pl.Datetime):
            return TimeStyle(self._options.timezone)
        if not (dtype in (pl.String, pl.Binary) or dtype.is_numeric()):
            raise UsageError(
                f"{self.name}: column {column!r} holds {dtype}, not times. Name another with --time."
            )
        first = next(self._texts(column, FIRST_VALUES), pl.Series()).drop_nulls().to_list()
        return choose_style(
            f"{self.name}, column {column!r}", first, self._texts(column, 1 << 16), self._options
        )

    def _texts(self, column: str, rows: int) -> Iterator[pl.Series]:
        with self._file.open() as parquet:
            for batch in parquet.iter_batches(rows, columns=[column], use_threads=False):
                yield as_text(_frame(batch)[column])


@dataclass(frozen=True, eq=False)
class _ParquetSource(Source):
    files: Sequence[tuple[_RowGroups, Sequence[int]]]  # each whole, and the rows of its row groups

    @property
    def size(self) -> int:
        return sum(whole.size for whole, _ in self.files)

    def splits(self, split_bytes: int | None) -> Sequence[Split]:
        return [split for whole, rows in self.files for split in _divided(whole, rows, split_bytes)]


def _divided(whole: _RowGroups, rows: Sequence[int], split_bytes: int | None) -> Iterator[_RowGroups]:
    if not (sum(rows) and whole.file.content.seekable):
        yield whole
        return
    # Cuts between row groups are free, and let threads decode at once. Each split reads the footer again.
    split_bytes = split_bytes or max(whole.size // _MOST_SPLITS, _MIN_SPLIT_BYTES)
    first = first_row = gathered = 0
    row_bytes = whole.size / sum(rows)
    for after, group_rows in enumerate(rows, 1):
        gathered += group_rows
        if gathered * row_bytes >= split_bytes or after == len(rows):
            yield _RowGroups(
                whole.file, range(first, after), first_row, int(gathered * row_bytes), whole.columns
            )
            first, first_row, gathered = after, first_row + gathered, 0
