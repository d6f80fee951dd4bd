"""The weight of each term in each document.

Documents are the text files of a folder, the rows of a table, or a dump's articles. Gives term, doc and
tfidf, where tf = count / the document's tokens and idf = ln(documents / documents with the term), ordered by
document and term.

Example:
  wikiflow run tfidf pages-articles.xml.bz2 --top 10 --min-df 2 -o keywords.tsv
"""

import math
import re
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wikiflow.analysis.ranking import totals
from wikiflow.analysis.term_counts import TermCounts, best_of_each
from wikiflow.analysis.tokens import Tokens, tokens
from wikiflow.core.counters import count, total
from wikiflow.core.errors import UsageError
from wikiflow.core.groups import group_starts, whole_groups
from wikiflow.core.join import join
from wikiflow.core.options import at_least, option
from wikiflow.core.source import Concatenation, Converted
from wikiflow.core.step import Batches, Flow, Key, Step
from wikiflow.formats.inputs import Inputs
from wikiflow.jobs.shared.documents import DocumentOptions, documents

_DOCUMENTS = "documents"
_PIECE_BYTES = 1 << 10  # a merge holds a row of every run, so rows must be small
_OUTPUT_ROWS = 1 << 15  # at a time, so that their text is made in the cache
_OUTPUT = pl.Schema({"term": pl.String(), "doc": pl.String(), "tfidf": pl.Float64()})
_TERMS = pl.Schema({"batch": pl.String(), "term": pl.String(), "matrix": pl.Binary()})


@dataclass(frozen=True)
class Spread:
    """A number of documents, or a share of them."""

    text: str

    @classmethod
    def parse(cls, text: str) -> "Spread":
        if not re.fullmatch(r"\d+|0?\.\d+|1\.0+|(\d\d?(\.\d+)?|100)%", text):
            raise ValueError("expected a number of documents such as 5, or a share such as 50% or 0.5")
        return cls(text)

    def of(self, documents: int) -> float:
        number = float(self.text.rstrip("%"))
        return number if self.text.isdigit() else number * documents / (100 if "%" in self.text else 1)

    def __str__(self) -> str:
        return self.text


def _pattern(text: str) -> str:
    try:
        pl.Series([""]).str.extract_all(text)
    except pl.exceptions.ComputeError as error:
        raise ValueError(str(error).split("\n\n")[0]) from None
    return text


@dataclass(frozen=True, kw_only=True)
class Options(DocumentOptions):
    top: int | None = option(None, "Only each document's best terms.", metavar="K", parse=at_least(1))
    min_df: Spread = option(
        Spread("1"), "Leave out terms in fewer documents.", metavar="N|P%", parse=Spread.parse
    )
    max_df: Spread = option(
        Spread("100%"), "Leave out terms in more documents.", metavar="N|P%", parse=Spread.parse
    )
    stopwords: Path | None = option(None, "A file of words that are not tokens.", metavar="FILE")
    token_pattern: str | None = option(
        None, "What a token is, in lower-cased text.", metavar="REGEX", parse=_pattern
    )
    weighting: Literal["classic", "sklearn"] = option("classic", "sklearn scores as TfidfVectorizer does.")


def build(flow: Flow, inputs: Inputs, options: Options) -> Step:
    counts = flow.store(
        Step(
            documents(flow, inputs, options),
            group_by=[Key("doc", natural=True)],
            reducer=partial(_count_terms, pattern=options.token_pattern, stopwords=_stopwords(options)),
            name="term counts",
        )
    )
    weights = Step(
        counts,
        mapper=_spreads,
        group_by=["term"],
        reducer=partial(_weigh_terms, options=options),
        name="document frequencies",
    )
    terms = Concatenation([Converted(counts, _terms)], _TERMS)
    weighed = join(flow, terms, weights, on=["term"], may_hold=["right"])
    scores = partial(_scores, options=options)
    if not weighed.group_by:  # joined in the mappers, so the batches are still whole and in order
        return Step(weighed, mapper=scores, name="tfidf")
    return Step(
        weighed,
        group_by=[Key("batch", natural=True)],
        sort_by=["term"],
        reducer=lambda batches: chain.from_iterable(map(scores, whole_groups(batches, "batch"))),
        name="tfidf",
    )


def _stopwords(options: Options) -> pl.Series:
    """They are cut into tokens as documents are, so that `Don't` stops both `don` and `t`."""
    try:
        text = options.stopwords.read_text("utf-8-sig") if options.stopwords else ""
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(
            f"--stopwords {options.stopwords}: expected a UTF-8 file of words ({error})."
        ) from None
    lines = pl.Series([line.partition("#")[0] for line in text.splitlines()], dtype=pl.String)
    return tokens(lines, options.token_pattern).terms


def _count_terms(batches: Batches, pattern: str | None, stopwords: pl.Series) -> Batches:
    """Rows with one name are one document."""
    for batch in whole_groups(batches, "doc"):
        first = group_starts(batch, ["doc"])
        names = batch["doc"].filter(pl.Series(first))
        count(_DOCUMENTS, len(names))
        terms, rows = tokens(batch["text"], pattern)
        docs = rows if first.all() else (np.cumsum(first, dtype=np.int32) - 1)[rows]
        if len(stopwords):
            wanted = ~terms.is_in(stopwords.implode())
            terms, docs = terms.filter(wanted), docs[wanted.to_numpy()]
        yield TermCounts.of(names, Tokens(terms, docs)).packed().to_frame()


def _spreads(counts: pl.DataFrame) -> Batches:
    for matrix in map(TermCounts.unpacked, counts["matrix"]):
        yield pl.DataFrame({"term": matrix.vocabulary, "df": matrix.spreads})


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


def _weigh_terms(batches: Batches, options: Options) -> Batches:
    """Each term's idf, which is NaN for a term that is left out."""
    everything = total(_DOCUMENTS)
    smoothing = options.weighting == "sklearn"
    fewest, most = options.min_df.of(everything), options.max_df.of(everything)

    def idf(df: int) -> float:
        allowed = fewest <= df <= most
        return math.log((everything + smoothing) / (df + smoothing)) + smoothing if allowed else math.nan

    for terms in totals(batches, "df"):
        spreads, places = np.unique(terms["df"].to_numpy(), return_inverse=True)
        weights = np.array([idf(df) for df in spreads.tolist()], np.float64)[places]
        count("terms too rare or too common", int(np.isnan(weights).sum()))
        yield pl.DataFrame({"term": terms["term"], "idf": weights})


def _scores(terms: pl.DataFrame, options: Options) -> Batches:
    yield pl.DataFrame(schema=_OUTPUT)  # in case no term is left
    for start, end in pairwise([*np.flatnonzero(group_starts(terms, ["batch"])), terms.height]):
        matrix = TermCounts.unpacked(b"".join(terms["matrix"][start:end].drop_nulls()))
        yield from _score(matrix, terms["idf"][start:end].to_numpy(), options)


def _score(matrix: TermCounts, weights: NDArray[np.float64], options: Options) -> Batches:
    terms, docs, idf = matrix.terms, matrix.docs, weights.take(matrix.terms)
    if options.weighting == "sklearn":
        scores = matrix.counts * idf
        with np.errstate(invalid="ignore"):
            scores /= np.sqrt(matrix.sums(np.nan_to_num(scores * scores)))
    else:
        scores = matrix.counts / matrix.sums(matrix.counts) * idf
    if not (kept := ~np.isnan(scores)).all():
        terms, docs, scores = terms[kept], docs[kept], scores[kept]
    if options.top:
        best = best_of_each(docs, scores, options.top)
        terms, docs, scores = terms[best], docs[best], scores[best]
    for part in pl.DataFrame({"term": terms, "doc": docs, "tfidf": scores}).iter_slices(_OUTPUT_ROWS):
        names = matrix.vocabulary.gather(part["term"]), matrix.names.gather(part["doc"])
        yield pl.DataFrame([*names, part["tfidf"]], _OUTPUT)
