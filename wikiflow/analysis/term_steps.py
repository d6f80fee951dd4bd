"""Passing term counts between steps as one packed matrix for each batch of documents.

That is far cheaper than a row for each term of each document.
"""

from collections.abc import Callable
from functools import partial
from itertools import chain, pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wikiflow.analysis.partial_totals import partial_totals
from wikiflow.analysis.term_counts import TermCounts, best_of_each
from wikiflow.analysis.tokens import Tokens, tokens
from wikiflow.core.counters import count
from wikiflow.core.groups import group_starts, whole_groups
from wikiflow.core.join import join
from wikiflow.core.source import Concatenation, Converted
from wikiflow.core.step import Batches, Flow, Key, Node, Step, Stored

DOCUMENTS = "documents"
_PIECE_BYTES = 1 << 10  # a merge holds a row of every run, so rows must be small
_OUTPUT_BYTES = 8 << 20  # of text at a time. With many small pieces, threads would wait for their turn
_SCORE_BYTES = 24
_OUTPUT = pl.Schema({"term": pl.String(), "doc": pl.String(), "tfidf": pl.Float64()})
_TERMS = pl.Schema({"batch": pl.String(), "term": pl.String(), "matrix": pl.Binary()})


Floats = NDArray[np.float64]
Score = Callable[[TermCounts, Floats], Floats]  # from each entry's idf to its score; NaN leaves it out


def count_terms(batches: Batches, pattern: str | None, stopwords: pl.Series) -> Batches:
    """A reducer of (doc, text). Rows with one name are one document."""
    for batch in whole_groups(batches, "doc"):
        first = group_starts(batch, ["doc"])
        names = batch["doc"].filter(pl.Series(first))
        count(DOCUMENTS, len(names))
        terms, rows = tokens(batch["text"], pattern)
        docs = rows if first.all() else (np.cumsum(first, dtype=np.int32) - 1)[rows]
        if len(stopwords):
            wanted = ~terms.is_in(stopwords.implode())
            terms, docs = terms.filter(wanted), docs[wanted.to_numpy()]
        yield TermCounts.of(names, Tokens(terms, docs)).packed().to_frame()


def document_frequencies(flow: Flow, counts: Stored) -> Node:
    """From what `count_terms` gives, rows of (term, df) that add up to each term's documents."""
    return partial_totals(flow, Step(counts, mapper=_spreads), "term", "df")


def _spreads(counts: pl.DataFrame) -> Batches:
    for matrix in map(TermCounts.unpacked, counts["matrix"]):
        yield pl.DataFrame({"term": matrix.vocabulary, "df": matrix.spreads})


def scored(flow: Flow, counts: Stored, weights: Node, score: Score, top: int | None) -> Step:
    """Rows of (term, doc, tfidf), from the counts joined to each term's idf."""
    terms = Concatenation([Converted(counts, _terms)], _TERMS)
    weighed = join(flow, terms, weights, on=["term"], may_hold=["right"])
    scores = partial(_scores, score=score, top=top)
    if not weighed.group_by:  # joined in the mappers, so the batches are still whole and in order
        return Step(weighed, mapper=scores, name="tfidf")
    return Step(
        weighed,
        group_by=[Key("batch", natural=True)],
        sort_by=["term"],
        reducer=lambda batches: chain.from_iterable(map(scores, whole_groups(batches, "batch"))),
        name="tfidf",
    )


def _terms(counts: pl.DataFrame) -> pl.DataFrame:
    """The join sees each term once a batch, not once a document. The counts ride in the first rows."""
    batches = [pl.DataFrame(schema=_TERMS)]
    for cell in counts["matrix"]:
        matrix = TermCounts.unpacked(cell)
        if size := len(matrix.vocabulary):
            step = max(_PIECE_BYTES, len(cell) // size + 1)
            pieces = pl.Series([cell[start : start + step] for start in range(0, len(cell), step)])
            name, pieces = (
                matrix.names.new_from_index(0, size),
                pieces.extend_constant(None, size - len(pieces)),
            )
            batches.append(pl.DataFrame([name, matrix.vocabulary, pieces], _TERMS))
    return pl.concat(batches)


def _scores(terms: pl.DataFrame, score: Score, top: int | None) -> Batches:
    if not terms.height:
        yield pl.DataFrame(schema=_OUTPUT)
    for start, end in pairwise([*np.flatnonzero(group_starts(terms, ["batch"])), terms.height]):
        matrix = TermCounts.unpacked(b"".join(terms["matrix"][start:end].drop_nulls()))
        idf = terms["idf"][start:end].to_numpy().take(matrix.terms)
        yield from _rows(matrix, score(matrix, idf), top)


def _rows(matrix: TermCounts, scores: Floats, top: int | None) -> Batches:
    terms, docs = matrix.terms, matrix.docs
    if not (kept := ~np.isnan(scores)).all():
        terms, docs, scores = terms[kept], docs[kept], scores[kept]
    if top:
        best = best_of_each(docs, scores, top)
        terms, docs, scores = terms[best], docs[best], scores[best]
    text_bytes = sum(texts.estimated_size() / len(texts) for texts in (matrix.vocabulary, matrix.names))
    step = int(_OUTPUT_BYTES / (text_bytes + _SCORE_BYTES)) + 1
    rows = pl.DataFrame({"term": terms, "doc": docs, "tfidf": scores})
    for part in (rows.slice(start, step) for start in range(0, rows.height or 1, step)):
        names = matrix.vocabulary[part["term"]], matrix.names[part["doc"]]
        yield pl.DataFrame([*names, part["tfidf"]], _OUTPUT)
