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
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from wikiflow.analysis.tokens import tokens
from wikiflow.core.counters import count, total
from wikiflow.core.errors import UsageError
from wikiflow.core.groups import group_starts, where, whole_groups
from wikiflow.core.join import join
from wikiflow.core.options import at_least, option
from wikiflow.core.rowcodec import KeyIndex
from wikiflow.core.step import Batches, Flow, Key, Step
from wikiflow.formats.inputs import Inputs
from wikiflow.jobs.documents import DocumentOptions, documents

_DOCUMENTS = "documents"
_BY_DOCUMENT = [Key("doc", natural=True)]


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
        if self.text.isdigit():
            return int(self.text)
        return float(self.text[:-1]) * documents / 100 if "%" in self.text else float(self.text) * documents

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
    counting = partial(_count_terms, options=options, stopwords=_stopwords(options))
    counts = flow.store(
        Step(documents(flow, inputs, options), group_by=_BY_DOCUMENT, reducer=counting, name="terms")
    )
    weights = Step(
        counts,
        mapper=lambda batch: batch["term", "df"].filter(batch["df"] > 0),
        group_by=["term"],
        reducer=partial(_weigh_terms, options=options),
        name="document frequencies",
    )
    joined = join(flow, counts, weights, on=["term"])
    score = partial(_score, options=options)
    if not joined.group_by:  # it was joined in the mappers, so each batch still has whole documents in order
        return Step(joined, mapper=score, name="tfidf")
    return Step(
        joined,
        group_by=_BY_DOCUMENT,
        sort_by=["term"],
        reducer=lambda batches: map(score, whole_groups(batches, "doc")),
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


def _count_terms(batches: Batches, options: Options, stopwords: pl.Series) -> Batches:
    """Each document's terms in order, with their tf. The values of `df` add up to each term's documents."""
    for batch in whole_groups(batches, "doc"):
        first = group_starts(batch, ["doc"])
        names = batch["doc"].filter(pl.Series(first))
        count(_DOCUMENTS, len(names))
        terms, rows = tokens(batch["text"], options.token_pattern)
        docs = rows if first.all() else (np.cumsum(first) - 1)[rows]
        if len(stopwords):
            wanted = ~terms.is_in(stopwords.implode())
            terms, docs = terms.filter(wanted), docs[wanted.to_numpy()]
        vocabulary, numbers = _number(terms)
        bits = len(vocabulary).bit_length()
        narrow = np.uint32 if len(names) << bits < 1 << 32 else np.uint64
        pairs, tf = np.unique(docs.astype(narrow) << bits | numbers, return_counts=True)
        doc, term = pairs >> bits, pairs & (1 << bits) - 1
        if options.weighting == "classic":
            tf = tf / np.bincount(docs).take(doc)
        df, some_row = np.zeros(term.size, np.uint32), np.empty(len(vocabulary), np.intp)
        some_row[term] = np.arange(term.size)
        df[some_row] = np.bincount(term)
        yield pl.DataFrame({"term": vocabulary.gather(term), "doc": names.gather(doc), "tf": tf, "df": df})


def _number(terms: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The distinct terms in order, and each term's place among them."""
    index = KeyIndex({"term": pl.String()}, len(terms) // 4)
    numbers = index.add(terms.to_frame())
    some_row = np.empty(len(index), np.uint32)
    some_row[numbers] = np.arange(numbers.size, dtype=np.uint32)
    distinct = terms.gather(some_row)
    order = distinct.arg_sort()
    places = np.empty_like(some_row)
    places[order.to_numpy()] = np.arange(places.size, dtype=np.uint32)
    return distinct.gather(order), places.take(numbers)


def _weigh_terms(batches: Batches, options: Options) -> Batches:
    everything = total(_DOCUMENTS)
    for batch in whole_groups(batches, "term"):
        (starts,) = np.nonzero(group_starts(batch, ["term"]))
        df = np.add.reduceat(batch["df"].to_numpy(), starts, dtype=np.int64)
        # NumPy's logarithm may round by a value's place in its array, and output must not vary with batches.
        values, places = np.unique(df, return_inverse=True)
        if options.weighting == "sklearn":
            idf = np.array([math.log((everything + 1) / (value + 1)) + 1 for value in values.tolist()])
        else:
            idf = np.array([math.log(everything / value) for value in values.tolist()])
        terms = pl.DataFrame({"term": batch["term"].gather(starts), "idf": idf[places]})
        allowed = (df >= options.min_df.of(everything)) & (df <= options.max_df.of(everything))
        yield where(terms, allowed, "terms too rare or too common")


def _score(batch: pl.DataFrame, options: Options) -> pl.DataFrame:
    """The batch has whole documents."""
    scores = batch["tf"].to_numpy() * batch["idf"].to_numpy()
    if options.weighting == "sklearn" or options.top:
        (starts,) = np.nonzero(group_starts(batch, ["doc"]))
        docs = np.arange(starts.size).repeat(np.diff(starts, append=batch.height))
    if options.weighting == "sklearn":
        scores /= np.sqrt(np.bincount(docs, scores * scores)).take(docs)
    scored = batch["term", "doc"].hstack([pl.Series("tfidf", scores)])
    if not options.top:
        return scored
    best_first = pl.DataFrame({"doc": docs, "score": -scores}).select(
        pl.arg_sort_by("doc", "score", maintain_order=True)
    )
    return scored[best_first.to_series().filter(pl.Series(np.arange(docs.size) - starts[docs] < options.top))]
