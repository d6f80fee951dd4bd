"""Reading a file's content whole and in parts."""

import random

from wikiflow.core.errors import InputError
from wikiflow.formats.blocks import read_blocks
from wikiflow.formats.compression import contents
from wikiflow.storage.files import find_files


def lines(size, seed=0):
    rng = random.Random(seed)
    return b"".join(b"%d\t%d\n" % (rng.getrandbits(30), rng.getrandbits(9)) for _ in range(size // 14))


def open_all(path):
    return contents(find_files(str(path))[0])


def read_all(path):
    return b"".join(block.data for content in open_all(path) for block in read_blocks(content, 50_000))


def read_in_parts(content, size):
    parts = []
    for start in range(0, content.size, size):
        for piece, own in content.pieces_from(start, start + size):
            if not own:
                break
            parts.append(piece)
    return b"".join(parts)


def assert_damage_is_noticed(path, stored, original, places):
    for place in places:
        for bit in (1, 0x20, 0x80):
            path.write_bytes(stored[:place] + bytes([stored[place] ^ bit]) + stored[place + 1 :])
            try:
                assert not open_all(path)[0].compression or read_all(path) == original, (place, bit)
            except InputError as error:
                assert str(path) in str(error) and "byte" in str(error)
