"""Decoding on several threads: no valid file is refused, no damaged one accepted, and --workers holds."""

import bz2
import lzma
import random
import shutil
import subprocess

import indexed_bzip2
import pytest
from compression_support import assert_damage_is_noticed, lines, open_all, read_all, read_in_parts
from hypothesis import given
from hypothesis import strategies as st

from wikiflow import run_job
from wikiflow.core.errors import InputError
from wikiflow.formats.compression import bzip2, sevenzip, xz
from wikiflow.formats.compression.bzip2_marks import BLOCK, END, Mark, Marks
from wikiflow.formats.compression.threads import decompressing_with

needs_xz = pytest.mark.skipif(not shutil.which("xz"), reason="no xz program to write blocks")

# Each fills a block's table of the bytes that it uses, which starts at bit 153 of a stream.
LOOKALIKES = {
    "a block": f"{BLOCK:048b}{0x10001:032b}{0x10001:032b}",
    "a block's magic number alone": f"{BLOCK:048b}{'1' * 64}",
    "a stream's end": f"{END:048b}{0x10001:032b}{0:07b}{int.from_bytes(b'BZh9'):032b}{'1' * 9}",
    "an end and a block": f"{END:048b}{0x10001:032b}{0:07b}{int.from_bytes(b'BZh9'):032b}"
    f"{BLOCK:048b}{0x10101010:032b}{0x00200200:032b}{'1' * 9}",
}


def using_bytes(table, size):
    """It has no runs, whose lengths would be further bytes."""
    used, rng = [byte for byte, bit in enumerate(table) if bit == "1"], random.Random(size)
    return b"".join(bytes(rng.sample(used, len(used))) for _ in range(size // len(used)))


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("kind", LOOKALIKES)
def test_a_magic_number_inside_a_valid_block(tmp_path, kind, threads):
    odd = using_bytes(LOOKALIKES[kind], 250_000)
    assert f"{int.from_bytes(bz2.compress(odd, 1)[:60]):0480b}"[153:].startswith(LOOKALIKES[kind])
    parts = [lines(500), lines(150_000), odd, lines(500), using_bytes(LOOKALIKES[kind], 300)]
    (path := tmp_path / "file").write_bytes(stored := b"".join(bz2.compress(part, 1) for part in parts))
    inside = len(bz2.compress(parts[0], 1) + bz2.compress(parts[1], 1)) + 10
    with decompressing_with(threads, 0):
        assert read_all(path) == b"".join(parts)
        for size in (inside, 25_000):
            assert read_in_parts(open_all(path)[0], size) == b"".join(parts)
        assert_damage_is_noticed(path, stored, b"".join(parts), [inside + 12, inside + 900, len(stored) - 20])


@given(st.data(), st.sampled_from([1, 2]), st.sampled_from([20, 300, 10**6]))
def test_false_marks_anywhere_in_a_block(tmp_path_factory, data, threads, batch_bytes):
    parts = [lines(size, size) for size in (100, 30, 900, 200)]
    (path := tmp_path_factory.mktemp("marks") / "file").write_bytes(b"".join(map(bz2.compress, parts)))
    with path.open("rb") as stored:
        true = [mark for marks in [Marks(stored, "", 0)] for mark in map(marks.__getitem__, range(8))]
    false = {}
    for _ in range(data.draw(st.integers(1, 3))):
        block = data.draw(st.sampled_from([0, 2, 4, 6]))
        at = true[block + 1].at - data.draw(st.integers(45, true[block + 1].at - true[block].at - 45))
        false[at] = Mark(at, data.draw(st.sampled_from([BLOCK, END])), 0)
    candidates, mark_at = Marks._candidates, Marks._mark_at
    with pytest.MonkeyPatch.context() as patch, decompressing_with(threads, 0):
        patch.setattr(bzip2, "_BATCH_BYTES_PER_THREAD", batch_bytes)
        patch.setattr(Marks, "_candidates", lambda self: sorted({*candidates(self), *false}))
        patch.setattr(Marks, "_mark_at", lambda self, at: false.get(at) or mark_at(self, at))
        assert read_all(path) == b"".join(parts)
        assert read_in_parts(open_all(path)[0], 97) == b"".join(parts)


def test_on_several_threads_no_byte_is_given_of_a_block_that_fails_its_checksum():
    first, second = bz2.compress(lines(1000)), bytearray(bz2.compress(lines(850_000)))
    second[10] ^= 1
    given = []
    with pytest.raises(bzip2._UNDECODABLE):
        given.extend(bzip2._decoded(first + second, threads=2))
    assert lines(1000).startswith(b"".join(given))


@pytest.mark.parametrize("workers", [1, 3])
def test_bzip2_takes_as_many_threads_as_there_are_workers(tmp_path, monkeypatch, workers):
    (path := tmp_path / "t.bz2").write_bytes(
        bz2.compress(b"user\ttimestamp\n" + b"user\t1500000000\n" * 30_000, 1)
    )
    asked, decoder = [], indexed_bzip2.IndexedBzip2FileRaw
    monkeypatch.setattr(
        indexed_bzip2, "IndexedBzip2FileRaw", lambda *given: asked.append(given[1]) or decoder(*given)
    )
    run_job("intertime", path, workers=workers, memory="1G")
    assert max(asked) == workers


def in_blocks(data, size, *flags):
    return subprocess.run(
        ["xz", "-0", f"--block-size={size}", *flags], input=data, capture_output=True, check=True
    ).stdout


@needs_xz
@pytest.mark.parametrize("flags", ["-T1", "-T2", "--check=sha256", "--check=none"])
@pytest.mark.parametrize(("memory", "at_once"), [(1 << 20, True), (100_000, False)])
def test_xz_blocks_are_decoded_at_once_where_they_fit(tmp_path, monkeypatch, flags, memory, at_once):
    (path := tmp_path / "file").write_bytes(stored := in_blocks(original := lines(500_000), 70_001, flags))
    alone, decode = [], xz._alone
    monkeypatch.setattr(xz, "_alone", lambda *given: alone.append(1) or decode(*given))
    with decompressing_with(3, memory):
        assert read_all(path) == original
        assert len(alone) == at_once * -(-len(original) // 70_001)
        path.write_bytes(stored + bytes(4) + lzma.compress(b"more\n") + stored)
        assert read_all(path) == original + b"more\n" + original


@needs_xz
def test_damaged_xz_blocks(tmp_path):
    stored = in_blocks(original := lines(300), 120, "-T2")
    with decompressing_with(2, 1 << 20):
        assert_damage_is_noticed(tmp_path / "file", stored, original, range(len(stored)))
        for size in range(6, len(stored)):
            (tmp_path / "file").write_bytes(stored[:size])
            with pytest.raises(InputError, match="truncated"):
                read_all(tmp_path / "file")


@pytest.mark.skipif(not shutil.which("7z"), reason="no 7z program to write archives")
@pytest.mark.parametrize(("memory", "cursors"), [(1 << 20, 7), (250_000, 3), (0, 1)])
def test_lzma2_blocks_up_to_one_that_does_not_fit(tmp_path, monkeypatch, memory, cursors):
    original = lines(150_000)[: 2 << 16] + random.Random(0).randbytes(3 << 16) + lines(9000)
    (tmp_path / "in").write_bytes(original)
    subprocess.run(
        ["7z", "a", "-bso0", "-mmt=4", "-m0=lzma2:d=64k:c=64k", "a.7z", "in"], cwd=tmp_path, check=True
    )
    (content,), stored = open_all(tmp_path / "a.7z"), (tmp_path / "a.7z").read_bytes()
    started, decompressor = [], sevenzip._decompressor
    monkeypatch.setattr(sevenzip, "_decompressor", lambda *given: started.append(1) or decompressor(*given))
    with decompressing_with(3, memory):
        assert content.open().read() == original
        assert len(started) == cursors
        places = [*range(32, 40), *range(40, len(stored), 20_011)]
        assert_damage_is_noticed(tmp_path / "file", stored, original, places)
