"""Telling what kind of table a file is. This recogniser comes last, so it explains what is no table."""

import codecs
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from wikiflow.core.errors import InputError, UsageError
from wikiflow.formats.compression import Content
from wikiflow.formats.reader import HEAD_BYTES, Reader, ReadOptions, is_parquet, plain_name
from wikiflow.formats.records.text_table import PairTextReader
from wikiflow.formats.tables import dialects
from wikiflow.formats.tables.delimited import DelimitedReader, Layout
from wikiflow.formats.tables.empty import EmptyReader
from wikiflow.formats.tables.fields import NOT_UTF8
from wikiflow.formats.tables.header import (
    MAX_COLUMNS,
    Sample,
    column_names,
    find_header,
    first_rows,
    headerless,
)
from wikiflow.formats.tables.history import recognise_history
from wikiflow.formats.tables.json_lines import FIRST_OBJECT, JsonLinesReader
from wikiflow.formats.tables.lines import Lines
from wikiflow.storage.files import RUN_RECORD_SUFFIX
from wikiflow.storage.run_records import read_record

MAX_FIRST_LINE_BYTES = 64 << 20

_AOL_COLUMNS = ["anonid", "query", "querytime", "itemrank", "clickurl"]
_JSON_ARRAY = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[\s*[\[{\]]")
_MARKUP = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html)", re.IGNORECASE)
_OWN_CSV = re.compile(r"\.csv(\.\w+)?$", re.IGNORECASE)


def recognise_table(content: Content, head: bytes, options: ReadOptions) -> Reader:
    if is_parquet(head):
        from wikiflow.formats.tables.parquet import ParquetReader

        return ParquetReader(content, options)
    lines, head = _first_lines(content, head, options.encoding)
    names, recorded = _named_columns(options), recorded_schema(content)
    if not head.removeprefix(codecs.BOM_UTF8).strip() and not (names or recorded):
        return EmptyReader(replace(lines, encoding=lines.encoding or "utf-8-sig"), content.name)
    is_json = FIRST_OBJECT.match(head)
    if _is_pair_text(content) and (not is_json or b"\t" in head):
        return PairTextReader(lines, head, options, names)
    if is_json:
        return JsonLinesReader(lines, head, options, names or list(recorded or ()), exact=bool(recorded))
    if (
        recorded
        and not (names or options.dialect)
        and (own := _own_output(lines, head, options, list(recorded)))
    ):
        return own
    return (not names and recognise_history(lines, head)) or _delimited(lines, head, options, names)


def recognise_like(earlier: Reader, content: Content, head: bytes, options: ReadOptions) -> Reader | None:
    """A table with the header of the input before it. Over thousands of files, this saves much time."""
    if (
        not isinstance(earlier, DelimitedReader)
        or options.columns
        or options.encoding
        or earlier.layout.exact
    ):
        return None
    layout, header = earlier.layout, earlier.preamble
    if not header.strip() or not head.startswith(header) or _record_of(content) or _is_pair_text(content):
        return None
    lines, head = _first_lines(content, head, None)
    if not (options.dialect or layout.other_widths):
        last_line = header[header.rfind(b"\n", 0, -1) + 1 :]
        dialect = dialects.choose_dialect(last_line, head[len(header) :], layout.separator, len(layout.names))
        layout = layout if dialect == layout.dialect else replace(layout, dialect=dialect)
    return DelimitedReader(lines, layout, options, head, len(header))


def recorded_schema(content: Content) -> Mapping[str, str] | None:
    """The columns and types of an output, from the run record beside it."""
    record = _record_of(content)
    schema = record and record["output"].get("schema")
    return schema if isinstance(schema, dict) and schema else None


def recorded_types(content: Content) -> Mapping[str, str] | None:
    """The same, but a sample of a table with no record is all text, and knows no more than that table did."""
    schema, job = recorded_schema(content), (_record_of(content) or {}).get("job")
    return None if schema and job == "sample" and set(schema.values()) == {"String"} else schema


def _is_pair_text(content: Content) -> bool:
    """Whether a record job wrote it as lines, alone or as a part of a folder."""
    path = Path(content.file.name)
    for folder in path.absolute().parents if path.name.startswith("part-") else ():
        if os.path.exists(beside := f"{folder}{RUN_RECORD_SUFFIX}"):
            return _has_no_columns(_folder_record(str(folder), os.stat(beside).st_mtime_ns))
    return _has_no_columns(_record_of(content))


def _has_no_columns(record: dict[str, Any] | None) -> bool:
    return record is not None and record["output"].get("schema") == {}


@lru_cache(maxsize=1)
def _folder_record(folder: str, modified_ns: int) -> dict[str, Any] | None:
    """Checking it looks at every part, so it is done once for each time that the record was written."""
    return read_record(folder)


def _record_of(content: Content) -> dict[str, Any] | None:
    path = content.file.name
    return read_record(path) if os.path.exists(path + RUN_RECORD_SUFFIX) or os.path.islink(path) else None


def _named_columns(options: ReadOptions) -> list[str]:
    names = [column.strip() for column in options.columns.split(",")] if options.columns else []
    if not all(names) or len(set(names)) < len(names):
        raise UsageError(f"--columns {options.columns!r}: expected distinct names, such as user_id,timestamp")
    return names


def _first_lines(content: Content, stored: bytes, encoding: str | None) -> tuple[Lines, bytes]:
    """Whole lines from the start: more than the usual head, if that holds not one."""
    size = HEAD_BYTES
    while True:
        lines, head = Lines.of(content, stored, encoding)
        _refuse_other_kinds(content.name, head)
        if len(stored) < size:
            return lines, head if head.endswith(b"\n") else head + b"\n"
        if b"\n" in head.removeprefix(codecs.BOM_UTF8).lstrip():
            return lines, head[: head.rfind(b"\n") + 1]
        if size >= MAX_FIRST_LINE_BYTES:
            raise InputError(
                f"{content.name}, line 1: it is longer than the limit of {size >> 20} MB. "
                "Is this the right file?"
            )
        stored = content.head(size := size * 4)


def _refuse_other_kinds(name: str, head: bytes) -> None:
    if head.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{name} is a workbook or a zip archive. Save the sheet as CSV, or unpack it.")
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{name} is UTF-16, not UTF-8. Read it with --encoding utf-16.")
    if head.count(b"\0", 0, 256) > 2:
        raise InputError(
            f"{name} is not UTF-8 text, nor a dump or table that wikiflow reads. "
            "If it is text, name its encoding with --encoding."
        )
    if _JSON_ARRAY.match(head):
        raise InputError(f"{name} is a JSON array. Write one object on each line, as `jq -c '.[]'` does.")
    if _MARKUP.match(head):
        raise InputError(f"{name} is HTML or XML, but no MediaWiki dump. Did a download save an error page?")


def _own_output(lines: Lines, head: bytes, options: ReadOptions, names: list[str]) -> Reader | None:
    """Nothing about a file that wikiflow wrote needs guessing, not even that it has no header."""
    is_csv = bool(_OWN_CSV.search(lines.content.name))
    separator = b"," if is_csv else b"\t"
    rows = first_rows(head, separator, quotes=True)
    if rows and len(rows[0].cells) != len(names):
        return None
    found = column_names(head, Sample(separator, rows[0], [], len(names))) if rows else []
    has_header = [plain_name(name.lstrip("'")) for name in found] == [
        plain_name(name.lstrip("'")) for name in names
    ]
    layout = Layout(separator, tuple(names), dialects.Dialect(guard="'" * is_csv), exact=bool(rows))
    return DelimitedReader(lines, layout, options, head, rows[0].end if has_header else 0)


def _delimited(lines: Lines, head: bytes, options: ReadOptions, names: Sequence[str]) -> DelimitedReader:
    named = dialects.NAMED.get(options.dialect or "")
    quotes = not named or bool(named.quotes)
    if names:
        sample = headerless(head, len(names), quotes)
    else:
        sample, names = _header(lines.content.name, head, quotes)
    start = sample.header.end if sample.header else len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8)
    header = head[sample.header.start : start] if sample.header else b""
    dialect = named or dialects.choose_dialect(header, head[start:], sample.separator, len(names))
    layout = Layout(sample.separator, tuple(names), dialect)
    if len(names) == len(_AOL_COLUMNS) and list(map(plain_name, names)) == _AOL_COLUMNS:
        layout = replace(layout, other_widths=(3,))
        if sample.separator == b"\t" and b'"' not in header:
            layout = replace(layout, dialect=named or dialects.NAMED["plain"])
    elif len(names) > 1 and header.count(sample.separator + b" ") >= len(names) - 1:
        layout = replace(layout, padded=True)
    return DelimitedReader(lines, layout, options, head, start)


def _header(name: str, head: bytes, quotes: bool) -> tuple[Sample, list[str]]:
    sample = find_header(head, quotes)
    if sample is None:
        raise InputError(
            f"{name} is not a MediaWiki dump, an access log in a known format, or a table with a header. "
            f"It starts {_start(head.lstrip())!r}. For a table with no header, use --columns A,B."
        )
    if sample.width > MAX_COLUMNS:
        raise InputError(
            f"{name} has more columns than the limit of {MAX_COLUMNS:,}. Is this the right file?"
        )
    if sample.header is None:
        raise InputError(
            f"{name} has no header: its first row is {_start(head[sample.rows[0].start :])!r}. "
            "If it is a table, name its columns with --columns, as in --columns user_id,timestamp."
        )
    try:
        return sample, column_names(head, sample)
    except UnicodeDecodeError:
        line = head.count(b"\n", 0, sample.header.start) + 1
        raise InputError(f"{name}, line {line}: {NOT_UTF8}.") from None


def _start(text: bytes) -> str:
    return text[:60].partition(b"\n")[0].decode(errors="replace").rstrip()
