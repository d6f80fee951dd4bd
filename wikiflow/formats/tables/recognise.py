"""Telling what kind of table a file is. This recogniser comes last, so it explains what is no table."""

import codecs
from dataclasses import replace

from wikiflow.core.errors import InputError, UsageError
from wikiflow.formats.compression import Content
from wikiflow.formats.reader import Reader, ReadOptions, plain_name
from wikiflow.formats.tables import dialects
from wikiflow.formats.tables.delimited import DelimitedReader, Layout
from wikiflow.formats.tables.empty import EmptyReader
from wikiflow.formats.tables.fields import NOT_UTF8
from wikiflow.formats.tables.header import Sample, column_names, find_header, headerless
from wikiflow.formats.tables.lines import Lines

HEAD_BYTES = 1 << 16

_AOL_COLUMNS = ["anonid", "query", "querytime", "itemrank", "clickurl"]


def recognise_table(content: Content, head: bytes, options: ReadOptions) -> Reader:
    complete = len(head) < HEAD_BYTES
    lines, head = Lines.of(content, head, options.encoding)
    _refuse_binary(content.name, head)
    if complete and not options.columns and not head.removeprefix(codecs.BOM_UTF8).strip():
        return EmptyReader(replace(lines, encoding=lines.encoding or "utf-8-sig"), content.name)
    head = head + b"\n" if complete and not head.endswith(b"\n") else head[: head.rfind(b"\n") + 1]
    return _delimited(lines, head, options)


def _refuse_binary(name: str, head: bytes) -> None:
    if head.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{name} is a workbook or a zip archive. Save the sheet as CSV, or unpack it.")
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{name} is UTF-16, not UTF-8. Read it with --encoding utf-16.")
    if b"\0" in head[:256]:
        raise InputError(
            f"{name} is not UTF-8 text, nor a dump or table that wikiflow reads. "
            "If it is text, name its encoding with --encoding."
        )


def _delimited(lines: Lines, head: bytes, options: ReadOptions) -> DelimitedReader:
    named = dialects.NAMED.get(options.dialect or "")
    sample, names = _sample_and_names(lines.content.name, head, options, not named or bool(named.quotes))
    start = sample.header.end if sample.header else len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8)
    header, body = head[sample.header.start : start] if sample.header else b"", head[start:]
    dialect = named or dialects.choose_dialect(header, body, sample.separator, len(names))
    layout = Layout(sample.separator, tuple(names), dialect)
    if list(map(plain_name, names)) == _AOL_COLUMNS and sample.separator == b"\t":
        layout = replace(layout, dialect=named or dialects.NAMED["plain"], other_widths=(3,))
    elif len(names) > 1 and header.count(sample.separator + b" ") >= len(names) - 1:
        layout = replace(layout, padded=True)
    rows = [sample.separator.join(row.cells) for row in sample.rows[:20]]
    first_line = head.count(b"\n", 0, start) + 1
    return DelimitedReader(
        lines, layout, options, start, first_line, rows, None if lines.content.file.seekable else body
    )


def _sample_and_names(name: str, head: bytes, options: ReadOptions, quotes: bool) -> tuple[Sample, list[str]]:
    if options.columns:
        names = [column.strip() for column in options.columns.split(",")]
        if not all(names) or len(set(names)) < len(names):
            raise UsageError(
                f"--columns {options.columns!r}: expected distinct names, such as user_id,timestamp"
            )
        return headerless(head, len(names), quotes), names
    sample = find_header(head, quotes)
    if sample is None:
        start = head.lstrip()[:60].partition(b"\n")[0].decode(errors="replace")
        raise InputError(
            f"{name} is not a MediaWiki dump, an access log in a known format, or a table with a header in its "
            f"first {HEAD_BYTES >> 10} KB. It starts {start!r}. For a table with no header, use --columns A,B."
        )
    if sample.header is None:
        row = head[sample.rows[0].start : sample.rows[0].end].strip()[:60].decode(errors="replace")
        raise InputError(
            f"{name} has no header: its first row is {row!r}. "
            "If it is a table, name its columns with --columns, as in --columns user_id,timestamp."
        )
    try:
        return sample, column_names(head, sample)
    except UnicodeDecodeError:
        line = head.count(b"\n", 0, sample.header.start) + 1
        raise InputError(f"{name}, line {line}: {NOT_UTF8}.") from None
