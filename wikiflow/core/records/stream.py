"""The step of `wikiflow stream`. Its lines pass from command to command in blocks, and are never pairs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from wikiflow.core._fastgroup import sort_rows
from wikiflow.core.records import tasks
from wikiflow.core.records._groups import joined_values
from wikiflow.core.records.batches import Pairs, PrintedLines
from wikiflow.core.records.collecting import Emit
from wikiflow.core.records.context import set_parameters
from wikiflow.core.records.frames import to_lines
from wikiflow.core.records.keyfields import KeyFields
from wikiflow.core.records.shell import in_blocks, piped_through, with_line_feeds
from wikiflow.core.records.step import RecordStep
from wikiflow.core.shuffle import Rows, sorting_bytes

CAT = "cat"  # which needs no process
KEYED_BYTES = 1 << 17  # at a time, so that their arrays stay in the cache
NUMPY_BYTES = 20 << 20
RUN_BYTES = 24 << 20  # with no combiner, a larger run is only slower to sort


@dataclass(frozen=True, eq=False, kw_only=True)
class StreamStep(RecordStep):
    """Its mapper, combiner and reducer are shell commands."""

    keys: KeyFields

    def batch_of(self, data: bytes) -> PrintedLines:
        return PrintedLines(data)


@tasks.map_task.register
def _map(
    step: StreamStep,
    batches: Iterable[Any],
    emit: Emit,
    partitions: int = 1,
    memory: int = 128 << 20,
    adjoining: bool = True,
) -> None:
    with tasks.running(step, partitions):
        batches = iter(batches)
        first = next(batches, PrintedLines(b""))
        set_parameters(tasks.file_parameters(getattr(first, "path", "")))
        lines = _through(step.mapper, chain.from_iterable(map(_text_of, chain([first], batches))))
        del first
        if not step.shuffles:
            return _emit_all(lines, emit)
        size = min(max(memory - NUMPY_BYTES, memory // 2) // 3, tasks.MAX_BUFFER_BYTES)
        if step.combiner:
            loads = _sorted_loads(lines, step.keys, partitions, size)
            texts = ((joined_values(rows) for _, rows in load) for load in loads)
            lines = chain.from_iterable(_through(step.combiner, text) for text in texts)
        for load in _sorted_loads(lines, step.keys, partitions, min(size, RUN_BYTES)):
            for partition, rows in load:
                emit(partition, rows)
        return None


@tasks.reduce_task.register
def _reduce(
    step: StreamStep, blocks: Iterable[bytes], emit: Emit, partition: int = 0, partitions: int = 1
) -> None:
    with tasks.running(step, partitions):
        set_parameters({tasks.PARTITION: str(partition)})
        _emit_all(_through(step.reducer, map(joined_values, blocks)), emit)


def _text_of(pairs: Pairs) -> Iterable[bytes]:
    """As in Hadoop, a file of pairs keeps its keys."""
    text = pairs.as_lines()
    return in_blocks(pairs, to_lines) if text is None else [text]


def _through(command: str, blocks: Iterable[bytes]) -> Iterator[bytes]:
    return map(with_line_feeds, filter(None, blocks)) if command == CAT else piped_through(command, blocks)


def _emit_all(blocks: Iterable[bytes], emit: Emit) -> None:
    for block in blocks:
        emit(0, block)


Load = Iterator[tuple[int, bytes]]  # the sorted rows of each partition that has any


def _sorted_loads(blocks: Iterable[bytes], keys: KeyFields, partitions: int, size: int) -> Iterator[Load]:
    from wikiflow.core.records.line_rows import rows_of  # other tasks needn't load NumPy

    held: dict[int, list[Rows]] = {}
    used = 0
    for block in chain.from_iterable(map(_cut, blocks)):
        for partition, rows in rows_of(block, keys, partitions):
            held.setdefault(partition, []).append(rows)
            used += sorting_bytes(len(rows.data), rows.number)
        if used >= size:
            yield _sorted(held)
            held, used = {}, 0
    if held:
        yield _sorted(held)


def _cut(lines: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(lines):
        end = lines.find(b"\n", start + KEYED_BYTES) + 1 or len(lines)
        yield lines[start:end]
        start = end


def _sorted(held: dict[int, list[Rows]]) -> Load:
    for partition in sorted(held):
        number = sum(rows.number for rows in held[partition])
        yield partition, sort_rows(b"".join([rows.data for rows in held.pop(partition)]), number)
