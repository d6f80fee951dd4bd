"""Every compression gives back its bytes, from files and pipes, or fails with the file and position."""

import bz2
import gzip
import lzma
import os
import pickle
import shutil
import subprocess
import threading
from compression import zstd

import pytest
from compression_support import assert_damage_is_noticed, lines, open_all, read_all, read_in_parts
from hypothesis import given
from hypothesis import strategies as st
from support import real_file

from wikiflow.core.errors import InputError
from wikiflow.formats.blocks import read_blocks
from wikiflow.formats.compression import sevenzip
from wikiflow.formats.compression.threads import decompressing_with

COMPRESSORS = {
    "gzip": gzip.compress,
    "bzip2": lambda data: bz2.compress(data, 1),
    "xz": lambda data: lzma.compress(data, preset=0),
    "zstd": lambda data: zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1}),
}
needs_7z = pytest.mark.skipif(not shutil.which("7z"), reason="no 7z program to write archives")


@pytest.fixture(autouse=True)
def two_threads():
    with decompressing_with(2, 64 << 20):
        yield


def seven_zip(folder, members, *flags):
    (folder / "in").mkdir()
    for name, data in members.items():
        (folder / "in" / name).parent.mkdir(exist_ok=True)
        (folder / "in" / name).write_bytes(data)
    subprocess.run(["7z", "a", *flags, "../a.7z", "."], cwd=folder / "in", check=True, capture_output=True)
    return folder / "a.7z"


def through_pipe(folder, data):
    os.mkfifo(folder / "pipe")
    threading.Thread(target=(folder / "pipe").write_bytes, args=[data], daemon=True).start()
    return folder / "pipe"


@pytest.mark.parametrize("kind", COMPRESSORS)
@pytest.mark.parametrize("pipe", [False, True])
def test_every_member_is_read(tmp_path, kind, pipe):
    parts = [lines(1_500_000), b"", lines(300, 1), lines(250_000, 2)]
    stored = b"".join(map(COMPRESSORS[kind], parts))
    (tmp_path / "file").write_bytes(stored)
    (content,) = open_all(through_pipe(tmp_path, stored) if pipe else tmp_path / "file")
    assert content.head(100_000) == parts[0][:100_000]
    blocks = list(read_blocks(content, 100_000))
    assert b"".join(block.data for block in blocks) == b"".join(parts)
    assert len(stored) - 12 <= sum(block.stored_bytes for block in blocks) <= len(stored)


@pytest.mark.parametrize("kind", COMPRESSORS)
def test_a_flipped_bit_fails_or_changes_nothing(tmp_path, kind):
    parts = [lines(150, seed) for seed in range(3)]
    stored = b"".join(map(COMPRESSORS[kind], parts))
    assert_damage_is_noticed(tmp_path / "file", stored, b"".join(parts), range(len(stored)))


def test_flipped_headers_of_a_real_multistream_file(tmp_path):
    stored = real_file("wiki/elwikivoyage-p2566p2583-multistream.xml.bz2").read_bytes()
    starts = [place for place in range(len(stored)) if stored.startswith(b"BZh9", place)]
    assert len(starts) == 7
    places = [place % len(stored) for start in starts for place in range(start - 11, start + 18)]
    assert_damage_is_noticed(tmp_path / "file", stored, bz2.decompress(stored), places)


@pytest.mark.parametrize("kind", COMPRESSORS)
def test_truncation_and_trailing_rubbish_fail(tmp_path, kind):
    first, second = (COMPRESSORS[kind](lines(200, seed)) for seed in range(2))
    for rest in [second[:size] for size in range(1, len(second))] + [second + b"rubbish"]:
        (tmp_path / "file").write_bytes(first + rest)
        with pytest.raises(InputError, match=r"file, (near )?byte \d+: the \w+ data is (truncated|corrupt)"):
            read_all(tmp_path / "file")


def test_a_zstd_window_of_two_gibibytes(tmp_path):
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    (tmp_path / "file").write_bytes(compressor.compress(lines(1000)) + compressor.flush())
    with pytest.raises(zstd.ZstdError):
        zstd.decompress((tmp_path / "file").read_bytes())
    assert read_all(tmp_path / "file") == lines(1000)


@pytest.mark.parametrize("size", [7_001, 60_000, 10**7])
def test_parts_of_a_bzip2_file_cover_it_once(tmp_path, size):
    parts = [lines(350_000), b"", lines(150_000, 1)]
    (tmp_path / "file").write_bytes(b"".join(map(COMPRESSORS["bzip2"], parts)))
    assert read_in_parts(open_all(tmp_path / "file")[0], size) == b"".join(parts)


def test_a_bzip2_block_with_a_damaged_magic_number_is_never_skipped(tmp_path):
    import indexed_bzip2

    path = tmp_path / "file"
    path.write_bytes(stored := bz2.compress(lines(550_000), 1))
    with indexed_bzip2.open(str(path)) as library:
        marks = sorted(library.block_offsets())[1:-1]
    assert len(marks) >= 5
    for place in (mark // 8 + 2 for mark in marks):
        path.write_bytes(stored[:place] + bytes([stored[place] ^ 4]) + stored[place + 1 :])
        with pytest.raises(InputError, match="byte"):
            read_all(path)
        with pytest.raises(InputError, match="byte"):
            read_in_parts(open_all(path)[0], 30_000)


@needs_7z
@pytest.mark.parametrize(
    "flags", ["", "-m0=lzma", "-m0=copy", "-m0=bzip2", "-m0=deflate", "-ms=off", "-mhc=off", "-ms=2f"]
)
def test_every_member_of_a_7z_archive(tmp_path, flags):
    members = {"a.tsv": lines(600_000), "b/é.tsv": lines(50, 1), "c.tsv": b"", "d.tsv": lines(9000, 2)}
    found = pickle.loads(
        pickle.dumps(open_all(seven_zip(tmp_path, members | {".hidden": b"x"}, *flags.split())))
    )
    assert {content.member: content.head(10) for content in found} == {k: v[:10] for k, v in members.items()}
    assert {content.member: content.open().read() for content in reversed(found)} == members


@needs_7z
def test_a_solid_archive_is_not_started_again_for_each_member(tmp_path, monkeypatch):
    members = {f"{number:03}.tsv": lines(100, number) for number in range(200)}
    found = open_all(seven_zip(tmp_path, members))
    started, original = [], sevenzip._decompressor
    monkeypatch.setattr(sevenzip, "_decompressor", lambda *given: started.append(1) or original(*given))
    assert [content.head(20) for content in found] == [data[:20] for data in members.values()]
    assert [content.open().read() for content in found] == list(members.values())
    assert len(started) == 2


@needs_7z
def test_7z_from_a_pipe_and_beside_wikiteam_files(tmp_path):
    members = {"w-history.xml": b"<mediawiki/>", "w-titles.txt": b"A\n", "index.html": b"<html>"}
    assert read_all(through_pipe(tmp_path, seven_zip(tmp_path, members).read_bytes())) == b"<mediawiki/>"


@needs_7z
def test_damaged_7z_archives(tmp_path):
    stored = seven_zip(tmp_path, {"a": lines(200), "b": lines(100, 1)}).read_bytes()
    assert_damage_is_noticed(tmp_path / "file", stored, lines(200) + lines(100, 1), range(len(stored)))
    for size in range(6, len(stored), 7):
        (tmp_path / "file").write_bytes(stored[:size])
        with pytest.raises(InputError, match=f"byte {size}: the 7z data is truncated"):
            read_all(tmp_path / "file")


@needs_7z
@pytest.mark.parametrize(("flag", "message"), [("-psecret", "encrypted"), ("-m0=ppmd", "7z x -so")])
def test_7z_methods_that_are_refused(tmp_path, flag, message):
    with pytest.raises(InputError, match=message):
        read_all(seven_zip(tmp_path, {"a": lines(200)}, flag))


@given(st.lists(st.binary(max_size=40)), st.integers(1, 60), st.booleans())
def test_blocks_hold_whole_lines_and_are_not_reused_while_held(tmp_path_factory, rows, size, compress):
    data = b"x" + b"\n".join(rows)
    path = tmp_path_factory.mktemp("blocks") / "file"
    path.write_bytes(gzip.compress(data) if compress else data)
    held = []
    for number, block in enumerate(read_blocks(open_all(path)[0], size)):
        assert block.offset == sum(map(len, held))
        assert block.last or block.data.endswith(b"\n")
        held.append((bytes, memoryview, lambda same: same)[number % 3](block.data))
    assert b"".join(held) == data


def test_a_line_past_the_limit_is_refused(tmp_path):
    (tmp_path / "file").write_bytes(b"a\n" + b"x" * (3 << 20))
    with pytest.raises(InputError, match="byte 2: a record is longer than the limit of 1 MB"):
        list(read_blocks(open_all(tmp_path / "file")[0], 1000, max_record_bytes=1 << 20))


def test_damage_inside_a_bzip2_block_is_noticed_on_several_threads(tmp_path):
    stored = bz2.compress(original := lines(450_000), 1)
    assert_damage_is_noticed(tmp_path / "file", stored, original, range(50_000, len(stored), 9001))
