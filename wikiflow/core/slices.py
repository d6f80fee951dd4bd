"""Text as slices of one buffer: the form in which NumPy can work on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wikiflow.core._slices import slices
from wikiflow.core.arrow import to_frame

type Bytes = NDArray[np.uint8]
type Integers = NDArray[np.int64]
type Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Slices:
    """Row i is data[starts[i]:ends[i]], and must be UTF-8."""

    data: Bytes
    starts: Integers
    ends: Integers

    @classmethod
    def of(cls, texts: pl.Series) -> Slices:
        sizes = texts.str.len_bytes().fill_null(0).to_numpy().astype(np.int64)
        ends = np.cumsum(sizes)
        return cls(np.frombuffer(texts.str.join("").cast(pl.Binary).item(), np.uint8), ends - sizes, ends)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Any) -> Slices:
        return Slices(self.data, self.starts[rows], self.ends[rows])

    @property
    def sizes(self) -> Integers:
        return self.ends - self.starts

    def item(self, row: int) -> bytes:
        return self.data[self.starts[row] : self.ends[row]].tobytes()

    def prefixes(self, width: int) -> Bytes:
        """A matrix of the first bytes of each row. No row may be shorter than `width`."""
        if not len(self):
            return np.empty((0, width), np.uint8)
        windows = np.ndarray((len(self.data) - width + 1,), f"V{width}", self.data, strides=(1,))
        picked: Bytes = windows[self.starts].view(np.uint8)
        return picked.reshape(-1, width)

    def equal_to(self, text: bytes) -> Mask:
        same: Mask = self.sizes == len(text)
        if len(text) <= 4:  # then single bytes are faster to gather
            for place, byte in enumerate(text):
                same &= self.data.take(self.starts + place if place else self.starts, mode="clip") == byte
        else:
            rows = np.flatnonzero(same)
            same[rows] = self[rows].prefixes(len(text)).view(f"S{len(text)}").ravel() == text
        return same

    def to_series(self, checked: bool = True) -> pl.Series:
        """A String column in which an empty slice is null; or Binary, for bytes not `checked` to be UTF-8."""
        starts, ends = (np.ascontiguousarray(bounds, np.int64) for bounds in (self.starts, self.ends))
        return to_frame(slices(self.data, starts, ends, checked)).to_series()
