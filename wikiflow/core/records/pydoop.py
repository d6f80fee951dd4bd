"""Pydoop's two styles: functions that take a writer, and classes that take a context."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO, NamedTuple

from wikiflow.core.records._typedbytes import dumps
from wikiflow.core.records.batches import Pair
from wikiflow.core.records.calling import call_hook, expect_no_pairs, method_of, parameters_of
from wikiflow.core.records.context import Counter, TypedGetters, given_parameters, setstatus
from wikiflow.core.records.job import Job
from wikiflow.core.records.typedbytes import loads

_ATOMS = (str, int, float, bytes, bool, type(None))


class JobConf(dict[str, Any], TypedGetters):
    """The parameters as a dict, with get_int, get_float, get_bool and get_json."""


class FileSplit(NamedTuple):
    filename: str
    offset: int
    length: int


class Context:
    """A class's `context`, and a function's `writer`."""

    key: Any = None
    value: Any = None
    values: Any = None
    file: BinaryIO  # a RecordReader's input, decompressed, or a RecordWriter's output

    def __init__(self) -> None:
        self.job_conf = JobConf(given_parameters())
        self._emitted: list[Pair] = []

    @property
    def input_split(self) -> FileSplit:
        size = self.file.raw.stored_size if hasattr(self, "file") else 0  # type: ignore[attr-defined]
        return FileSplit(given_parameters().get("map_input_file", ""), 0, size)

    def emit(self, key: Any, value: Any) -> None:
        """What is emitted waits until the call returns, so anything that could change meanwhile is copied."""
        if type(key) not in _ATOMS or type(value) not in _ATOMS:
            key, value = loads(dumps((key, value)), allow_pickle=True)
        self._emitted.append((key, value))

    def take_emitted(self) -> list[Pair]:
        emitted, self._emitted = self._emitted, []
        return emitted

    def get_counter(self, group: str, name: str) -> Counter:
        return Counter(name, group)

    def increment_counter(self, counter: Counter, amount: int = 1) -> None:
        counter.incr(amount)

    def count(self, name: str, amount: int = 1) -> None:
        Counter(name).incr(amount)

    def progress(self) -> None:
        """Runners send their own heartbeats."""

    set_status = status = staticmethod(setstatus)

    def get_input_key(self) -> Any:
        return self.key

    def get_input_value(self) -> Any:
        return self.value

    def get_input_values(self) -> Any:
        return self.values

    def get_input_split(self) -> FileSplit:
        return self.input_split

    def get_job_conf(self) -> JobConf:
        return self.job_conf


class Component:
    """The base of Mapper, Reducer, Combiner, Partitioner, RecordReader and RecordWriter."""

    def __init__(self, context: Context) -> None:
        self.context = context

    def close(self) -> None:
        pass


class _Adapter:
    """A Pydoop mapper or reducer, as one of Dumbo's."""

    def __init__(self, code: Any, method: str) -> None:
        self._code, self._method, self.__name__ = code, method, code.__name__
        self._attribute = "value" if method == "map" else "values"

    def configure(self) -> None:
        context = self._context = Context()
        if isinstance(self._code, type):
            self._instance = self._code(context)
            self._call = partial(getattr(self._instance, self._method), context)
        else:
            conf = [context.job_conf] if len(parameters_of(self._code)) > 3 else []
            self._instance = None
            self._call = partial(self._call_function, conf)

    def _call_function(self, conf: list[JobConf]) -> None:
        context = self._context
        self._code(context.key, getattr(context, self._attribute), context, *conf)

    def __call__(self, key: Any, value: Any) -> list[Pair]:
        self._context.key = key
        setattr(self._context, self._attribute, value)
        self._call()
        return self._context.take_emitted()

    def cleanup(self) -> list[Pair]:
        expect_no_pairs(call_hook(self._instance, "close"), "close", "Pass them to context.emit")
        return self._context.take_emitted()


class _Partitioner:
    def __init__(self, kind: type) -> None:
        self._kind = kind
        self._instance: Any = None

    def partition(self, key: Any, partitions: int) -> Any:
        self._instance = self._instance or self._kind(Context())
        return self._instance.partition(key, partitions)


class _Writer:
    def __init__(self, kind: type, file: BinaryIO) -> None:
        instance = kind(_context_with(file))
        self.write, self.close = instance.emit, method_of(instance, "close")


def _read(kind: type, file: BinaryIO) -> Iterator[Pair]:
    reader = kind(_context_with(file))
    yield from iter(method_of(reader, "next") or reader.__next__, None)
    call_hook(reader, "close")


def _context_with(file: BinaryIO) -> Context:
    context = Context()
    context.file = file
    return context


@dataclass(frozen=True)
class Factory:
    """A job's classes. Its mapper, reducer and combiner may also be functions that take a writer."""

    mapper_class: Any
    reducer_class: Any = None
    combiner_class: Any = None
    partitioner_class: Any = None
    record_writer_class: Any = None
    record_reader_class: Any = None

    def add_to(self, job: Job) -> None:
        job.additer(
            _Adapter(self.mapper_class, "map"),
            self.reducer_class and _Adapter(self.reducer_class, "reduce"),
            self.combiner_class and _Adapter(self.combiner_class, "reduce"),
            partitioner=self.partitioner_class and _Partitioner(self.partitioner_class),
            reader=self.record_reader_class and partial(_read, self.record_reader_class),
            writer=self.record_writer_class and partial(_Writer, self.record_writer_class),
        )


def is_script_function(code: Any) -> bool:
    return inspect.isfunction(code) and len(parameters_of(code)) in (3, 4)


def script_runner(mapper: Any, reducer: Any = None, combiner: Any = None) -> Callable[[Job], None]:
    return Factory(mapper, reducer, combiner).add_to
