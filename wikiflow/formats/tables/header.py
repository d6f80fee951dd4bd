"""Finding a delimited file's separator and header, beneath any title."""

import codecs
import re
from collections import Counter
from dataclasses import dataclass

from wikiflow.formats.tables.quoting import quoted_field

SEPARATORS = (b"\t", b",", b";", b"|")
SAMPLE_LINES = 50
MAX_COLUMNS = 100_000

_TIME = re.compile(rb"\d{9,}(\.\d+)?|\d{1,4}([-/.])\d\d?\2\d{2,4}([T ,].*)?")
_TIME_NAME = re.compile(rb"(?i)\w*timestamp|time|date")
_NUMBER = re.compile(rb"[-+]?[\d.,]+")
_LONE_NAME = re.compile(rb'"?[A-Za-z_\x80-\xff][\w.\x80-\xff-]{0,40}( [\w.\x80-\xff-]{1,20})?"?')
_LONG_FIELD_BYTES = 1 << 14
_BLANK = b' \t\r"'


@dataclass(frozen=True)
class Row:
    start: int
    end: int  # after its line feed
    cells: list[bytes]  # with any quotes; a separator or line feed within them is a space

    @property
    def filled(self) -> list[bytes]:
        return [text for cell in self.cells if (text := cell.strip(_BLANK))]


@dataclass(frozen=True)
class Sample:
    """The first rows of a file as one separator divides them."""

    separator: bytes
    header: Row | None
    rows: list[Row]  # after the header
    width: int

    @property
    def agreeing(self) -> int:
        """How many rows have the table's width."""
        return sum(len(row.cells) == self.width for row in self.rows) + bool(self.header)


def first_lines(head: bytes, separator: bytes, quotes: bool, most: int) -> list[bytes]:
    """The first records, with a space for each separator and line feed within quotes."""
    lines = head.split(b"\n", most)
    if not quotes or head.find(b'"', 0, len(head) - len(lines[-1])) < 0:
        return lines[:-1]
    masked, end, records = bytearray(), 0, 0
    blanked = bytes.maketrans(separator + b"\n", b"  ")
    for field in quoted_field(separator, unfinished=True).finditer(head):
        masked += head[end : field.start()]
        records += head.count(b"\n", end, field.start())
        end = field.start()
        if field["open"] is not None or records >= most:
            break
        masked += field[0].translate(blanked)
        end = field.end()
    # A quote that is still open after this much is likelier a long text, cut off, than a stray.
    rest = (
        b""
        if head[end : end + 1] == b'"' and len(head) - end > _LONG_FIELD_BYTES and records < most
        else head[end:]
    )
    return (bytes(masked) + rest).split(b"\n", most)[:-1]


def first_rows(head: bytes, separator: bytes, quotes: bool) -> list[Row]:
    """The first rows that hold anything. `head` must end with a line feed."""
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    rows = []
    for line in first_lines(head[start:], separator, quotes, SAMPLE_LINES):
        if line.strip(_BLANK + separator):
            cells = line.removesuffix(b"\r").split(separator, MAX_COLUMNS)
            rows.append(Row(start, start + len(line) + 1, cells))
        start += len(line) + 1
    return rows


def headerless(head: bytes, width: int, quotes: bool) -> Sample:
    """The sample for a table whose column names are given."""
    samples = [Sample(mark, None, first_rows(head, mark, quotes), width) for mark in SEPARATORS]
    return max(samples, key=lambda sample: sum(len(row.cells) >= width for row in sample.rows))


def find_header(head: bytes, quotes: bool) -> Sample | None:
    """The best reading of a table's start. Its header is None if it begins with data; None is no table."""
    start = head[:4096] if head.count(b"\n", 0, 4096) >= SAMPLE_LINES else head
    samples = [_sample(first_rows(head, mark, quotes), mark) for mark in SEPARATORS if mark in start]
    best = max(filter(None, samples), key=_merit, default=None)
    if best and best.header and not _is_single_column(best):
        return best
    lines = first_rows(head, b"\t", quotes)
    if (
        lines
        and all(len(line.cells) == 1 for line in lines)
        and _LONE_NAME.fullmatch(lines[0].cells[0].strip())
    ):
        return Sample(b"\t", lines[0], lines[1:], 1)
    return best


def _merit(sample: Sample) -> tuple[bool, int, bool, int]:
    """A tab in the first line settles it. Otherwise, the more rows agree the better."""
    is_tab = sample.separator == b"\t"
    first = sample.header or sample.rows[0]
    tab_first = is_tab and first.start <= len(codecs.BOM_UTF8) and len(first.filled) > 1
    return tab_first, sample.agreeing, is_tab, sample.width


def _is_single_column(sample: Sample) -> bool:
    """Whether the separator is more likely a mark within some values of a list."""
    below_a_name = sample.header is not None and sample.header.start > len(codecs.BOM_UTF8)
    return below_a_name and sum(len(row.cells) == 1 for row in sample.rows) * 4 > len(sample.rows)


def _sample(rows: list[Row], separator: bytes) -> Sample | None:
    widths = Counter(len(row.cells) for row in reversed(rows) if len(row.cells) > 1)
    if not widths:
        return None
    usual = widths.most_common(1)[0][0]
    for place, row in enumerate(rows):
        filled, later = row.filled, rows[place + 1 :]
        if len(filled) < 2 and not _is_index_header(row, later) or _is_title(row, later, usual):
            continue
        if any(map(_TIME.fullmatch, filled)) or all(map(_NUMBER.fullmatch, filled)):
            return Sample(separator, None, rows[place:], usual)
        return Sample(separator, row, later, len(row.cells))
    return None


def _is_index_header(row: Row, later: list[Row]) -> bool:
    """One name, over an unnamed index or before a trailing separator."""
    return len(row.cells) == 2 and (
        not row.cells[0].strip(_BLANK) or all(len(other.filled) == 1 for other in later)
    )


def _is_title(row: Row, later: list[Row], usual: int) -> bool:
    """Whether the row is a comment, or is narrower than a later row that could be the header."""
    filled = row.filled
    if not any(len(other.cells) == usual and _could_be_names(other.filled, usual) for other in later[:8]):
        return False
    if filled[0].startswith(b"#") or filled[0].endswith(b":"):
        return True
    if len(row.cells) == usual and len(filled) * 2 > usual and _could_be_names(filled, usual):
        # The true header is then the last row of text alone, and fills gaps or names the time.
        text_only = [_could_be_names(other.filled, 0) for other in later]
        timed = [any(map(_TIME_NAME.fullmatch, one.filled)) for one in (row, later[0])]
        outdone = len(filled) < len(later[0].filled) or timed == [False, True]
        return outdone and len(later) > 1 and not any(text_only[1:])
    # A row of text alone is a header only above rows that hold numbers or times.
    return any(not _could_be_names(other.filled, 0) for other in later) or not _could_be_names(filled, 0)


def _could_be_names(filled: list[bytes], width: int) -> bool:
    return len(filled) * 2 > width and not any(
        _TIME.fullmatch(cell) or _NUMBER.fullmatch(cell) for cell in filled
    )


def column_names(head: bytes, sample: Sample) -> list[str]:
    """Unnamed columns are named by position, and repeated names are numbered. Raises UnicodeDecodeError."""
    assert sample.header
    names, start = [], sample.header.start
    for cell in sample.header.cells:
        name = head[start : start + len(cell)].decode().strip()
        names.append(
            name[1:-1].replace('""', '"').strip() if len(name) > 1 and name[0] == name[-1] == '"' else name
        )
        start += len(cell) + 1
    if sample.rows and all(_has_row_name(row, sample.header) for row in sample.rows):
        names.insert(0, "")
    filled = (place for row in sample.rows for place, cell in enumerate(row.cells, 1) if cell.strip(_BLANK))
    used = max(filled, default=1)
    while len(names) > used and not names[-1]:
        names.pop()
    unique: dict[str, None] = {}
    for place, name in enumerate(names, 1):
        name = name or f"column_{place}"
        while name in unique:
            name = f"{name}_{place}"
        unique[name] = None
    return list(unique)


def _has_row_name(row: Row, header: Row) -> bool:
    """R's write.table begins each row with a quoted name that its header lacks."""
    return len(row.cells) == len(header.cells) + 1 and bool(
        re.fullmatch(rb'"\d+"', row.cells[0]) and row.cells[-1]
    )
