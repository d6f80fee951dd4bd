"""The values that have no type code of Hadoop's: pickles, and other programs' own codes."""

import pickle
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

STRING, PICKLE, BYTESTRING = 7, 100, 101
_PICKLED_NONE = re.compile(rb"(\x80.)?N\.", re.DOTALL)


class TypedBytesError(ValueError):
    """A value can't be written as typed bytes, or some bytes can't be read as one."""

    offset = 0  # of the record that couldn't be read


@dataclass(frozen=True)
class Custom:
    """A value with an application's code, such as 50 for a Java Writable. It is carried untouched."""

    code: int
    data: bytes

    def __post_init__(self) -> None:
        if not 50 <= self.code <= 200:
            raise TypedBytesError(f"{self.code} is not an application's type code, from 50 to 200")


def type_name(value: object) -> str:
    kind = type(value)
    return f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.").removeprefix("__main__.")


def encode_custom(value: Any) -> tuple[int, bytes]:
    if type(value) is Custom:
        return value.code, value.data
    if type(value) is str:
        with suppress(UnicodeError):
            data = value.encode(errors="surrogateescape")
            if data.decode(errors="surrogateescape") == value:
                return STRING, data
    return PICKLE, _pickled(value)


def _pickled(value: object) -> bytes:
    with suppress(Exception):
        return pickle.dumps(value, protocol=2)  # the newest that Dumbo reads
    import cloudpickle  # a notebook's classes have no name that another process can import

    try:
        return bytes(cloudpickle.dumps(value))
    except Exception as error:
        raise TypedBytesError(f"a value of type {type_name(value)} can't be serialised: {error}") from None


def decode_custom(code: int, data: bytes, allow_pickle: bool) -> Any:
    if code == BYTESTRING:
        return data
    if code != PICKLE:
        return Custom(code, data)
    if _PICKLED_NONE.fullmatch(data):
        return None
    if not allow_pickle:
        raise TypedBytesError(
            "a value is pickled, and loading a pickle can run any code. "
            "If you trust the file, pass --allow-pickle (allow_pickle=True in Python)"
        )
    try:
        try:
            return pickle.loads(data, encoding="utf-8")
        except UnicodeDecodeError:
            return pickle.loads(data, encoding="latin-1")  # Python 2's dates and arrays
    except Exception as error:
        raise TypedBytesError(f"a pickled value can't be loaded: {error!r}") from None
