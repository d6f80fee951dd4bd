"""How often each term is in each document of a batch, with the terms numbered."""

import pickle
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wikiflow.analysis.tokens import Tokens
from wikiflow.core.rowcodec import sorted_batch
from wikiflow.core.slices import Slices

Numbers = NDArray[np.uint32]


@dataclass(frozen=True)
class TermCounts:
    """A sparse matrix. Its entries are in the order of documents, and then of terms."""

    vocabulary: pl.Series  # in order
    names: pl.Series  # of the documents
    sizes: Numbers  # the entries of each document
    terms: Numbers  # each entry's place in the vocabulary
    counts: Numbers

    @classmethod
    def of(cls, names: pl.Series, tokens: Tokens) -> TermCounts:
        """`tokens.rows` are places in `names`."""
        vocabulary, numbers = _numbered(tokens.terms)
        bits = len(vocabulary).bit_length()
        narrow: Any = np.uint32 if (len(names) + 1) << bits < 1 << 32 else np.uint64
        pairs, counts = np.unique(tokens.rows.astype(narrow) << bits | numbers, return_counts=True)
        sizes = np.diff(pairs.searchsorted(np.arange(len(names) + 1, dtype=narrow) << bits))
        terms = pairs & (1 << bits) - 1
        return cls(
            vocabulary, names, *(part.astype(np.uint32, copy=False) for part in (sizes, terms, counts))
        )

    @cached_property
    def docs(self) -> Numbers:
        """Each entry's place in `names`."""
        return np.arange(len(self.names), dtype=np.uint32).repeat(self.sizes)

    def sums(self, values: NDArray[np.float64] | Numbers) -> NDArray[np.float64]:
        """For each entry, the sum of the values of its document's entries."""
        filled = self.sizes[self.sizes > 0].astype(np.intp)
        return np.add.reduceat(values, np.cumsum(filled) - filled, dtype=np.float64).repeat(filled)

    @property
    def spreads(self) -> NDArray[np.intp]:
        """For each term of the vocabulary, the number of documents that have it."""
        return np.bincount(self.terms, minlength=len(self.vocabulary))

    def packed(self) -> pl.Series:
        """The whole matrix as one compact cell, to pass from step to step."""
        text = Slices.of(self.vocabulary)
        numbers = (_narrowed(part) for part in (text.sizes, self.sizes, self.terms, self.counts))
        return pl.Series("matrix", [pickle.dumps((self.names, text.data, *numbers), pickle.HIGHEST_PROTOCOL)])

    @classmethod
    def unpacked(cls, cell: bytes) -> TermCounts:
        names, text, lengths, *numbers = pickle.loads(cell)
        ends = np.cumsum(lengths, dtype=np.int64)
        vocabulary = Slices(text, ends - lengths, ends).to_series()
        return cls(vocabulary, names, *(part.astype(np.uint32, copy=False) for part in numbers))


def _narrowed(numbers: NDArray[Any]) -> NDArray[Any]:
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)), copy=False)


def best_of_each(docs: Numbers, scores: NDArray[np.float64], number: int) -> NDArray[np.intp]:
    """Where each document's highest scores are, best first. `docs` is in order, and no score is negative."""
    # Packed with a rounded score, one quick sort leaves few entries for the exact one.
    rough = docs.astype(np.uint64) << 32 | ~scores.astype(np.float32).view(np.uint32)
    sizes = np.bincount(docs)
    last = np.cumsum(sizes) - sizes + np.minimum(sizes, min(number, docs.size)) - 1
    (candidates,) = np.nonzero(rough <= np.sort(rough)[last].repeat(sizes))
    ranked: NDArray[np.intp] = candidates[np.lexsort((-scores[candidates], docs[candidates]))]
    places = np.arange(ranked.size) - docs[ranked].searchsorted(docs[ranked])
    return ranked[places < number]


def _numbered(terms: pl.Series) -> tuple[pl.Series, Numbers]:
    """The distinct terms in order, and each term's place among them."""
    chosen = _chosen_rows(terms)
    rows = np.flatnonzero(chosen == np.arange(chosen.size, dtype=np.uint32)).astype(np.uint32)
    distinct = sorted_batch(pl.DataFrame({"term": terms[pl.Series(rows)], "row": rows}), ["term"])
    places = np.empty_like(chosen)
    places[distinct["row"].to_numpy()] = np.arange(rows.size, dtype=np.uint32)
    return distinct["term"], places.take(chosen)


def _chosen_rows(terms: pl.Series, seed: int = 0) -> Numbers:
    """For each term, one row that stands for all that have it: the one left in the slot of its hash."""
    bits = len(terms).bit_length() + 1
    slots, table = (
        (terms.hash(seed).to_numpy() >> np.uint64(64 - bits)).view(np.int64),
        np.empty(1 << bits, np.uint32),
    )
    table[slots] = np.arange(slots.size, dtype=np.uint32)
    chosen: Numbers = table.take(slots)
    del slots, table
    # Terms whose slot another took try again among themselves.
    if len(others := (terms[pl.Series(chosen)] != terms).arg_true()):
        rows = others.to_numpy()
        chosen[rows] = rows[_chosen_rows(terms[others], seed + 1)]
    return chosen
