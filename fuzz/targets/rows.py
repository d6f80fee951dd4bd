"""The shuffle's kernels. Rows go round from columns and back; all but decode_rows also get any bytes."""

import struct
import tempfile
from contextlib import suppress

import numpy as np
import polars as pl

from targets import DATASETS, exact, settings
from wikiflow.core._fastgroup import Merger, index_rows, partition_rows, sort_rows, split_rows
from wikiflow.core._keyindex import KeyIndex
from wikiflow.core._rowcodec import decode_rows, encode_rows
from wikiflow.core._slices import slices
from wikiflow.core.arrow import TIME, to_frame
from wikiflow.core.records._groups import joined_values

WORDS = [b"\t", b"\t\t", b"-0", b"007", b"9223372036854775807", b"-9223372036854775809", b"\0\1", b"\xff" * 8]
KINDS = {"i": pl.Int64, "f": pl.Float64, "t": TIME, "s": pl.String, "n": pl.String, "b": pl.Binary}
SPILL = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (it lasts as long as the process)


def seeds():
    cells = (DATASETS / "edits.tsv").read_bytes()[:500].replace(b"\n", b"\t")
    shapes = [bytes([flags, 9, kind, kind + 1, kind + 3]) for flags in (0, 0x1D, 0x4A) for kind in range(6)]
    return [shape + cells for shape in shapes] + [b"\x80\2\0\0\0\1\1\1abc\1\0\2bxy"]


def check(data):
    flags, size, *kinds, rest = settings(data, 5)
    if flags & 0x80:
        check_any_bytes(rest, size)
        check_slices(rest)
        return
    kinds = "".join(list(KINDS)[kind % len(KINDS)] for kind in kinds)
    keys = 1 + flags % 3
    layout = kinds.encode(), bytes(flags >> 2 + place & 1 for place in range(keys)), 1 + (flags >> 5) % keys
    cells = rest.split(b"\t") * (8 if size > 240 else 1)
    frame = pl.DataFrame(
        [column(str(place), kind, cells[place::3][: len(cells) // 3]) for place, kind in enumerate(kinds)]
    )
    rows = encode_rows(frame.__arrow_c_stream__(), layout)
    assert to_frame(decode_rows(rows, layout, frame.columns)).equals(frame)
    check_shuffle(rows, size + 1)


def column(name, kind, cells):
    def value(cell):
        if kind in "sn":
            return cell.decode(errors="replace")
        return (
            cell if kind == "b" else struct.unpack("<d" if kind == "f" else "<q", cell.ljust(8, b"\0")[:8])[0]
        )

    values = [None if cell == b"0" else value(cell) for cell in cells]
    return pl.Series(name, values, pl.Int64 if kind == "t" else KINDS[kind]).cast(KINDS[kind])


def key_of(row):
    return row[0] + row[1]


def check_shuffle(rows, size):
    parts = split_rows(rows)
    assert split_rows(sort_rows(rows, len(parts))) == sorted(parts, key=key_of)
    index_rows(sort_rows(rows, len(parts)), size, 0)

    runs = [sort_rows(run, len(split_rows(run))) for run in partition_rows(rows, size % 5 + 1)]
    low, merged = key_of(parts[size % len(parts)]) if parts and size & 1 else b"", b""
    merger = Merger(SPILL.fileno(), spilled(runs), low, b"", size)
    while more := merger.read(size):
        merged += more
    assert split_rows(merged) == sorted((row for row in parts if key_of(row) >= low), key=key_of)

    index, numbers = KeyIndex(0), {}
    expected = [numbers.setdefault(key_of(row), len(numbers)) for row in parts]
    assert np.frombuffer(index.add(rows), np.int32).tolist() == expected
    assert np.frombuffer(index.find(rows), np.int32).tolist() == expected
    assert joined_values(rows) == b"".join(value for *_, value in parts)


def spilled(runs):
    SPILL.seek(0)
    return [(start := SPILL.tell(), start, start + SPILL.write(run)) for run in runs]


def check_any_bytes(rows, size):
    def merge():
        merger = Merger(SPILL.fileno(), spilled([rows, rows[size:]]), b"", rows[:2], size + 1)
        while merger.read(size + 1):
            pass

    for attempt in (
        lambda: sort_rows(rows, size),
        lambda: sort_rows(rows, len(split_rows(rows))),
        lambda: index_rows(rows, size + 1, 0),
        lambda: partition_rows(rows, size + 1),
        lambda: KeyIndex(size).add(rows),
        lambda: joined_values(rows),
        merge,
    ):
        with suppress(ValueError, OSError):
            attempt()


def check_slices(data):
    bounds = np.frombuffer(data[:32], np.int8).astype(np.int64)
    starts, ends = bounds[0:-1:2].copy(), bounds[1::2].copy()
    try:
        found = to_frame(slices(exact(data), starts, ends, False)).to_series().to_list()
    except ValueError:
        assert starts.min() < 0 or ends.max() > len(data)
    else:
        assert found == [data[start : max(end, 0)] or None for start, end in zip(starts, ends, strict=True)]
