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
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from wikiflow.analysis.ranking import totals
from wikiflow.analysis.term_counts import TermCounts
from wikiflow.analysis.term_steps import DOCUMENTS, Floats, count_terms, document_frequencies, scored
from wikiflow.analysis.tokens import tokens
from wikiflow.core.counters import count, total
from wikiflow.core.errors import UsageError
from wikiflow.core.options import at_least, option
from wikiflow.core.step import Batches, Flow, Key, Step
from wikiflow.formats.inputs import Inputs
from wikiflow.jobs.shared.documents import DocumentOptions, documents


@dataclass(frozen=True)
class Spread:
    """A number of documents, or a share of them."""

    text: str

    @classmethod
    def parse(cls, text: str) -> Spread:
        if not re.fullmatch(r"\d+|0?\.\d+|1\.0+|(\d\d?(\.\d+)?|100)%", text):
            raise ValueError("expected a number of documents such as 5, or a share such as 50% or 0.5")
        return cls(text)

    def of(self, documents: int) -> Fraction:
        number = Fraction(self.text.rstrip("%"))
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
            reducer=partial(count_terms, pattern=options.token_pattern, stopwords=_stopwords(options)),
            name="term counts",
        )
    )
    weights = Step(
        document_frequencies(flow, counts),
        group_by=["term"],
        reducer=partial(_weigh_terms, options=options),
        name="document frequencies",
    )
    score = _sklearn_scores if options.weighting == "sklearn" else _classic_scores
    return scored(flow, counts, weights, score, options.top)


def _weigh_terms(batches: Batches, options: Options) -> Batches:
    """Each term's idf, which is NaN for a term that is left out."""
    everything = total(DOCUMENTS)
    smoothing = options.weighting == "sklearn"
    fewest, most = math.ceil(options.min_df.of(everything)), math.floor(options.max_df.of(everything))

    def idf(df: int) -> float:
        allowed = fewest <= df <= most
        return math.log((everything + smoothing) / (df + smoothing)) + smoothing if allowed else math.nan

    for terms in totals(batches, "df"):
        spreads, places = np.unique(terms["df"].to_numpy(), return_inverse=True)
        weights = np.array([idf(df) for df in spreads.tolist()], np.float64)[places]
        count("terms too rare or too common", int(np.isnan(weights).sum()))
        yield pl.DataFrame({"term": terms["term"], "idf": weights})


def _classic_scores(matrix: TermCounts, idf: Floats) -> Floats:
    return matrix.counts / matrix.sums(matrix.counts) * idf


def _sklearn_scores(matrix: TermCounts, idf: Floats) -> Floats:
    """Each document's scores make a vector of length 1."""
    scores = matrix.counts * idf
    with np.errstate(invalid="ignore"):
        scores /= np.sqrt(matrix.sums(np.nan_to_num(scores * scores)))
    return scores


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
