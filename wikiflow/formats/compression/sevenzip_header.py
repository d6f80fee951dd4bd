"""The table of contents of a 7z archive, as 7-Zip's DOC/7zFormat.txt lays it out."""

import io
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

START_BYTES = 32
MAX_MEMBERS = 1_000_000

END, HEADER, STREAMS, FILES, PACK_INFO, UNPACK_INFO, SUBSTREAMS, SIZE, CRC = 0, 1, 4, 5, 6, 7, 8, 9, 10
FOLDER, UNPACK_SIZE, STREAM_COUNTS, EMPTY_STREAM, EMPTY_FILE, NAMES, ENCODED_HEADER = (
    11,
    12,
    13,
    14,
    15,
    17,
    23,
)


@dataclass(frozen=True)
class Folder:
    """A stretch of the archive that is compressed as one stream, and may hold several members."""

    start: int
    stored_size: int
    size: int
    crc: int | None
    coders: tuple[tuple[bytes, bytes], ...]  # each one's method and properties


@dataclass(frozen=True)
class Entry:
    """A member's place in its folder. An empty one has no folder."""

    folder: Folder | None
    offset: int = 0
    size: int = 0
    crc: int | None = None


@dataclass
class _FolderPlan:
    coders: list[tuple[bytes, bytes]] = field(default_factory=list)
    packed_streams: int = 0
    outputs: int = 0
    final_output: int = 0


class Header:
    """Its methods raise ValueError for a header that makes no sense."""

    def __init__(self, data: bytes) -> None:
        self._stream, self._size = io.BytesIO(data), len(data)
        self.kind = self._number()

    def members(self) -> list[tuple[str, Entry]]:
        """The name and place of each file; folders of files are left out."""
        self._expect(self.kind, HEADER)
        tag, entries = self._number(), []
        if tag == STREAMS:
            entries, tag = self.entries(), self._number()
        if tag == END and not entries:
            return []
        self._expect(tag, FILES)
        number, sections = _within_limit(self._number()), {}
        while tag := self._number():
            sections[tag] = self._bytes(self._number())
        if number > self._size * 8:
            raise ValueError("it claims more files than it describes")
        names = sections.get(NAMES, b"")[1:].decode("utf-16-le", "replace").split("\0", number)
        no_stream = _flags(sections.get(EMPTY_STREAM, b""), number)
        is_file = iter(_flags(sections.get(EMPTY_FILE, b""), number))
        if no_stream.count(False) != len(entries):
            raise ValueError("its files and streams differ in number")
        places = iter(entries)
        return [
            (name, Entry(None) if empty else next(places))
            for name, empty in zip(names + [""] * number, no_stream, strict=False)
            if not empty or next(is_file)
        ]

    def entries(self) -> list[Entry]:
        folders = self._folders(self._packed_bounds())
        counts, tag = [1] * len(folders), self._number()
        if has_substreams := tag == SUBSTREAMS:
            tag = self._number()
        if tag == STREAM_COUNTS:
            counts, tag = [self._count() for _ in folders], self._number()
        _within_limit(sum(counts))
        places = []
        for folder, count in zip(folders, counts, strict=True):
            bounds = [0, *accumulate(self._number() for _ in range(count - 1)), folder.size]
            if bounds != sorted(bounds):
                raise ValueError("its members are larger than their folder")
            crc = folder.crc if count == 1 else None
            places += [(folder, start, end - start, crc) for start, end in pairwise(bounds) if count]
        if tag == SIZE:
            tag = self._number()
        crcs = iter(self._crcs(sum(place[3] is None for place in places)) if tag == CRC else [])
        self._expect(self._number() if tag == CRC else tag, END)
        if has_substreams:
            self._expect(self._number(), END)
        return [Entry(*place, next(crcs, None) if crc is None else crc) for *place, crc in places]  # type: ignore[arg-type, call-arg]

    def _packed_bounds(self) -> list[int]:
        self._expect(self._number(), PACK_INFO)
        start, number = START_BYTES + self._number(), self._count()
        self._expect(self._number(), SIZE)
        bounds = list(accumulate((self._number() for _ in range(number)), initial=start))
        self._closing_crcs(number)
        return bounds

    def _folders(self, bounds: list[int]) -> list[Folder]:
        self._expect(self._number(), UNPACK_INFO)
        self._expect(self._number(), FOLDER)
        number = self._count()
        self._expect(self._number(), 0)  # described here, not elsewhere
        plans = [self._folder_plan() for _ in range(number)]
        self._expect(self._number(), UNPACK_SIZE)
        sizes = [[self._number() for _ in range(plan.outputs)][plan.final_output] for plan in plans]
        firsts = list(accumulate((plan.packed_streams for plan in plans), initial=0))
        if firsts[-1] >= len(bounds):
            raise ValueError("it lacks a packed stream")
        return [
            Folder(bounds[first], bounds[last] - bounds[first], size, crc, tuple(plan.coders))
            for plan, size, crc, (first, last) in zip(
                plans, sizes, self._closing_crcs(number), pairwise(firsts), strict=True
            )
        ]

    def _folder_plan(self) -> _FolderPlan:
        plan, inputs = _FolderPlan(), 0
        for _ in range(self._count()):
            flags = self._bytes(1)[0]
            method = self._bytes(flags & 0x0F)
            inputs += self._count() if flags & 0x10 else 1
            plan.outputs += self._count() if flags & 0x10 else 1
            plan.coders.append((method, self._bytes(self._number()) if flags & 0x20 else b""))
        bound = {(self._number(), self._number())[1] for _ in range(plan.outputs - 1)}
        plan.final_output = min(set(range(plan.outputs)) - bound)
        plan.packed_streams = max(inputs - plan.outputs + 1, 1)
        for _ in range(plan.packed_streams if plan.packed_streams > 1 else 0):
            self._number()
        return plan

    def _closing_crcs(self, number: int) -> list[int | None]:
        tag = self._number()
        crcs: list[int | None] = self._crcs(number) if tag == CRC else [None] * number
        self._expect(self._number() if tag == CRC else tag, END)
        return crcs

    def _crcs(self, number: int) -> list[int | None]:
        given = [True] * number if self._bytes(1)[0] else _flags(self._bytes((number + 7) // 8), number)
        return [int.from_bytes(self._bytes(4), "little") if present else None for present in given]

    def _number(self) -> int:
        first = self._bytes(1)[0]
        more = 8 - (first ^ 0xFF).bit_length()
        return int.from_bytes(self._bytes(more), "little") | (first & 0x7F >> more) << 8 * more

    def _count(self) -> int:
        if (number := self._number()) > self._size:
            raise ValueError("it claims more parts than it describes")
        return _within_limit(number)

    def _bytes(self, size: int) -> bytes:
        if size > self._size - self._stream.tell():
            raise ValueError("it ends early")
        return self._stream.read(size)

    def _expect(self, found: int, expected: int) -> None:
        if found != expected:
            raise ValueError(f"expected field {expected}, found {found}")


def _within_limit(number: int) -> int:
    if number > MAX_MEMBERS:
        raise ValueError(f"it lists more files or parts than the limit of {MAX_MEMBERS:,}")
    return number


def _flags(data: bytes, number: int) -> list[bool]:
    return [place // 8 < len(data) and bool(data[place // 8] & 0x80 >> place % 8) for place in range(number)]
