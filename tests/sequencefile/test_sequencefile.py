"""With no Java. tests/hadoop/test_java.py has Hadoop's own classes as the judge."""

import gzip
import io
import random
import struct
import zlib
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, wikiflow

from wikiflow.core.errors import InputError
from wikiflow.core.records.frames import to_typed_pairs
from wikiflow.formats.compression import Content
from wikiflow.formats.sequencefile import writer
from wikiflow.formats.sequencefile.reader import SequenceFile
from wikiflow.formats.sequencefile.writables import read_vint, vint
from wikiflow.storage.files import find_files

KINDS = ["none", "record", "block"]
SYNC = bytes(range(16))
VALUES = (
    st.none() | st.integers() | st.text(max_size=300) | st.tuples(st.binary(), st.floats(allow_nan=False))
)


def written(batches, kind):
    with writer.sequence_writer(stream := io.BytesIO(), kind) as sink:
        for batch in batches:
            sink.write(sink.encode(to_typed_pairs(batch)))
    return stream.getvalue()


def read(path, split_bytes=None, allow_pickle=True):
    splits = SequenceFile(Content(*find_files(str(path))), allow_pickle).splits(split_bytes)
    return [pair for split in splits for chunk in split.chunks(500) for pair in chunk.parse()]


def by_hand(key_class, value_class, records, codec=None):
    """A file laid out from the format's description."""
    names = [f"org.apache.hadoop.io.{name}".encode() for name in (key_class, value_class, codec) if name]
    key, value, *codecs = (bytes([len(name)]) + name for name in names)
    metadata = struct.pack(">i", 1) + b"\1a\1b"
    head = b"SEQ\6" + key + value + bytes([bool(codec), 0]) + b"".join(codecs) + metadata + SYNC
    return head + b"".join(struct.pack(">ii", len(k + v), len(k)) + k + v for k, v in records)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(writer, "RECORDS_BYTES", 200)
    monkeypatch.setattr(writer, "BLOCK_BYTES", 200)


@given(st.lists(st.tuples(VALUES, VALUES), max_size=40), st.sampled_from(KINDS), st.integers(7, 900))
def test_any_splits_give_each_pair_once(tmp_path, small_blocks, pairs, kind, split_bytes):
    (tmp_path / "a").write_bytes(whole := written([pairs], kind))
    assert read(tmp_path / "a", split_bytes) == pairs
    assert written([[], *([pair] for pair in pairs)], kind) == whole


@pytest.mark.parametrize(
    ("number", "data"),
    [
        (0, "00"),
        (127, "7f"),
        (128, "8f80"),
        (256, "8e0100"),
        (-112, "90"),
        (-113, "8770"),
        (-(2**63), "807f" + "ff" * 7),
    ],
)
def test_variable_length_numbers(number, data):
    assert read_vint(bytes.fromhex(data)) == (number, len(data) // 2)
    assert number < 0 or vint(number).hex() == data


@pytest.mark.parametrize(
    ("codec", "compress"), [(None, bytes), ("Default", zlib.compress), ("Gzip", gzip.compress)]
)
def test_long_and_text(tmp_path, codec, compress):
    records = [(struct.pack(">q", -7), b"\2\xc3\xa9"), (struct.pack(">q", 2**40), b"\x8f\xc8" + b"x" * 200)]
    records = [(key, compress(value)) for key, value in records]
    (tmp_path / "part").write_bytes(
        by_hand("LongWritable", "Text", records, codec and f"compress.{codec}Codec")
    )
    assert wikiflow("cat", tmp_path / "part").stdout == f"-7\té\n{2**40}\t{'x' * 200}\n"


@pytest.mark.parametrize("extension", ["seq", "record.seq", "block.seq"])
def test_through_the_command_and_a_pipe(tmp_path, extension):
    (tmp_path / "in.txt").write_text("b a b\n")
    wikiflow(
        "run", ROOT / "examples" / "wordcount.py", tmp_path / "in.txt", "-o", tmp_path / f"out.{extension}"
    )
    data = (tmp_path / f"out.{extension}").read_bytes()
    assert data.split(b"TypedBytesWritable")[2][:2] == bytes([extension != "seq", extension == "block.seq"])
    assert wikiflow("cat", "-", stdin=gzip.compress(data)).stdout == "a\t1\nb\t2\n"


@pytest.mark.parametrize("kind", KINDS)
def test_damage_is_an_input_error_and_never_a_crash(tmp_path, small_blocks, kind):
    pairs = [(number, "x" * number) for number in range(30)]
    whole, draw = written([pairs], kind), random.Random(5)
    for end in range(5, len(whole), 3):
        (tmp_path / "cut").write_bytes(whole[:end])
        with suppress(InputError):  # a cut between two records leaves a good file
            assert (found := read(tmp_path / "cut")) == pairs[: len(found)]
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[draw.randrange(len(whole))] = draw.randrange(256)
        (tmp_path / "flipped").write_bytes(damaged)
        with suppress(InputError):
            assert len(read(tmp_path / "flipped", allow_pickle=False)) == len(pairs)
    (tmp_path / "cut").write_bytes(whole[:-1])
    with pytest.raises(InputError, match=r"cut, near byte [\d,]+: the file ends too soon"):
        read(tmp_path / "cut")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (by_hand("Text", "Text", []) + struct.pack(">ii", 2**31 - 1, 1), "limit of 256 MB"),
        (by_hand("Text", "MapWritable", []), "MapWritable' needs Java"),
        (by_hand("Text", "Text", [], "compress.Lz4Codec"), "Lz4Codec' needs Java"),
        (by_hand("IntWritable", "Text", [(bytes(8), b"\0")]), "not one whole value"),
        (by_hand("Text", "Text", [(b"\0", b"\0\0\0\1\0\0\0\3\x45\0\7")], "compress.SnappyCodec"), "corrupt"),
        (by_hand("Text", "Text", []).replace(b"Text\0\0", b"Text\1\1\0"), "'' needs Java"),
    ],
)
def test_refusals(tmp_path, data, message):
    (tmp_path / "a").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a")


def test_a_compression_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("wikiflow.formats.sequencefile.decompress.MAX_BLOCK_BYTES", 1000)
    records = [(b"\0", zlib.compress(bytes(5000)))]
    (tmp_path / "a").write_bytes(by_hand("Text", "Text", records, "compress.DefaultCodec"))
    with pytest.raises(InputError, match="larger than the limit"):
        read(tmp_path / "a")


def test_pickles_load_only_when_allowed(tmp_path):
    (tmp_path / "a.seq").write_bytes(written([[("key", {1})]], "none"))
    assert "--allow-pickle" in wikiflow("cat", tmp_path / "a.seq", status=1).stderr
    assert wikiflow("cat", tmp_path / "a.seq", "--allow-pickle").stdout == "key\t{1}\n"
