"""Writing a record step's pairs: as text, typed bytes or a table, in one file or in several."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

from wikiflow.core.counters import check_cancelled
from wikiflow.core.errors import UsageError, UserCodeError
from wikiflow.core.options import nearest
from wikiflow.core.records.batches import Pair, TypedPairs
from wikiflow.core.records.calling import blaming, call_hook, expect_no_pairs, with_context
from wikiflow.core.records.cells import refusal
from wikiflow.core.records.context import parameters_set
from wikiflow.core.records.frames import text_of, to_frame, to_lines, to_typed_pairs
from wikiflow.core.records.settling import Settling
from wikiflow.core.records.step import RecordStep
from wikiflow.core.sink import Sink, SinkOf
from wikiflow.formats.outputs import DEFAULT_FORMAT, Writer, open_writer, output_format
from wikiflow.formats.records.as_text import PairsAsText
from wikiflow.storage.callback_writer import CallbackWriter
from wikiflow.storage.publish import explaining_errors

MAX_OUTPUTS = 100_000

_TAKE_PAIRS = (".tb", ".seq", ".record.seq", ".block.seq")
_EXTENSIONS = {"text": DEFAULT_FORMAT, "typedbytes": ".tb", "sequencefile": ".seq"}


def _as_code(pairs: TypedPairs) -> bytes:
    return "".join([f"{key!r}\t{value!r}\n" for key, value in pairs]).encode()


def _raw_values(pairs: TypedPairs) -> bytes:
    return "".join([text_of(value) for _, value in pairs]).encode(errors="surrogateescape")


_ENCODERS: dict[str, Callable[[TypedPairs], bytes]] = {"code": _as_code, "raw": _raw_values}


def _unchanged(pairs: TypedPairs) -> TypedPairs:
    return pairs


def _encoding(encode: Callable[[TypedPairs], bytes]) -> Writer:
    return lambda stream, header: nullcontext(SinkOf(encode, stream.write))


def _format_asked(step: RecordStep) -> str:
    return (step.option("outputformat") or "").lower()


def writes_pair_text(step: RecordStep, name: str) -> bool:
    """Whether its output is `key<TAB>value` lines with no header."""
    asked = _format_asked(step)
    is_text = asked == "text" if asked else output_format(name)[0] == DEFAULT_FORMAT
    return is_text and step.writer is None and not step.columns


@contextmanager
def open_pair_writer(
    stream: BinaryIO, name: str, step: RecordStep, header: bool = True, workers: int | None = None
) -> Iterator[Sink]:
    """Like `open_writer`, for the batches of `step.batch_of`."""
    asked = _format_asked(step)
    if asked and asked not in (known := [*_EXTENSIONS, *_ENCODERS]) and not step.java_classes:
        raise UsageError(f"There is no output format {asked!r}. {nearest(asked, known)}")
    extension, compression = output_format(name)
    extension = _EXTENSIONS.get(asked, extension)
    writer: Writer | None = None
    if step.writer is not None:
        writer = lambda stream, header: _own_writer(stream, step)  # noqa: E731
    elif not step.columns and (asked in _ENCODERS or extension == DEFAULT_FORMAT):
        writer = _encoding(_ENCODERS.get(asked, to_lines))
    with open_writer(stream, f"pairs{extension}{compression or ''}", header, workers, writer) as sink:
        if writer or step.declares_types or (extension in _TAKE_PAIRS and not step.columns):
            yield sink
        elif step.columns or extension == ".parquet":
            with closing(Settling()) as settling:
                yield SinkOf(_unchanged, settling.add)
                for frame in settling.frames():
                    sink.write(sink.encode(_for_parquet(frame) if extension == ".parquet" else frame))
        else:
            yield PairsAsText(sink, as_json=extension != ".csv")


def _for_parquet(frame: Any) -> Any:
    for name, dtype in frame.schema.items():
        if "Struct({})" in str(dtype):
            raise refusal(name, {}, "Parquet can't hold an empty dict, unless others in its place have keys")
    return frame


@contextmanager
def _own_writer(stream: BinaryIO, step: RecordStep) -> Iterator[Sink]:
    who = f"The writer of {step.title}"
    with parameters_set(step.params), blaming(who):
        code = step.loaded().writer
        file = io.BufferedWriter(CallbackWriter(stream.write))  # which the writer may close
        writer = with_context(code, file) if isinstance(code, type) else code(file)

    def write(batch: Any) -> None:
        with parameters_set(step.params), blaming(who):
            for key, value in to_typed_pairs(batch):
                writer.write(key, value)

    yield SinkOf(_unchanged, write)
    with parameters_set(step.params), blaming(who):
        expect_no_pairs(call_hook(writer, "close"), "close", "Write them to the file")
    check_cancelled()  # the writer may have swallowed a signal
    file.close()


@contextmanager
def open_pair_folder(folder: Path, name: str, step: RecordStep, part: int = 0) -> Iterator[Sink]:
    """For `getpath`: the pair ((path, key), value) goes to folder/path/part-00000, in `name`'s format."""
    extension, compression = output_format(name)
    file_name = f"part-{part:05}{'' if extension == DEFAULT_FORMAT else extension}{compression or ''}"
    sinks: dict[str, Sink] = {}

    def append(file: Path, data: bytes) -> None:
        """There may be more outputs than a process can hold open."""
        with explaining_errors(name), file.open("ab") as stream:
            stream.write(data)

    def sink_for(path: str) -> Sink:
        if len(sinks) >= MAX_OUTPUTS:
            raise UserCodeError(f"With getpath, {step.title} passes the limit of {MAX_OUTPUTS:,} outputs.")
        with explaining_errors(name):
            (folder / path).mkdir(parents=True, exist_ok=True)
        stream: Any = CallbackWriter(lambda data: append(folder / path / file_name, data))
        return writers.enter_context(open_pair_writer(stream, name, step, workers=0))

    def write(pairs: TypedPairs) -> None:
        for path, own in _by_path(pairs, step).items():
            sink = sinks.get(path) or sinks.setdefault(path, sink_for(path))
            sink.write(sink.encode(to_frame(own, step.columns) if step.columns else to_typed_pairs(own)))

    with ExitStack() as writers:
        yield SinkOf(_unchanged, write)


def _by_path(pairs: TypedPairs, step: RecordStep) -> dict[str, list[Pair]]:
    routed: dict[str, list[Pair]] = defaultdict(list)
    for key, value in pairs:
        if not isinstance(key, tuple | list) or len(key) != 2:
            raise UserCodeError(f"With getpath, {step.title} must yield keys of (path, key), not {key!r}.")
        routed[text_of(key[0])].append((key[1], value))
    return {"/".join(map(_safe_name, path.split("/"))): own for path, own in routed.items()}


def _safe_name(name: str) -> str:
    """Names come from data. None may lead out of the output, be hidden from readers, or equal another."""
    name = "".join(
        quote(character) if character < " " or character == "%" else character for character in name
    )
    return f"%{ord(name[0]):02X}{name[1:]}" if name.startswith((".", "_", "part-")) else name or "%"
