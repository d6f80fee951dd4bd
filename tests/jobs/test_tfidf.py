"""tfidf against its formula and scikit-learn, on both ways of joining and every kind of input."""

import gzip
import json
import math
from collections import Counter

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from support import ROOT, counters, real_file, run_steps, tsv_rows, wikiflow

from wikiflow.analysis.partial_totals import partial_totals
from wikiflow.core.budget import Budget
from wikiflow.core.options import build_options
from wikiflow.core.source import InMemory
from wikiflow.formats.inputs import Inputs
from wikiflow.formats.reader import ReadOptions
from wikiflow.jobs import tfidf

WORDS = ["a", "b", "c", "é", "7", "10", "007", "longerthanaview", "longerthanaviewtoo"]
corpora = st.lists(st.lists(st.sampled_from(WORDS), max_size=9), min_size=1, max_size=25)
budgets = st.builds(
    Budget,
    workers=st.integers(0, 3),
    memory=st.just(1 << 28),
    chunk_bytes=st.integers(20, 500),
    run_bytes=st.integers(500, 50_000),
    batch_bytes=st.integers(150, 5000),
    spare_bytes=st.sampled_from([0, 1 << 26]),
)


def run(folder, corpus, budget, **options):
    lines = [f"{number}\t{' '.join(words)}\n" for number, words in enumerate(corpus)]
    (folder / "docs.tsv").write_text("doc\ttext\n" + "".join(reversed(lines)))
    inputs = Inputs.find([str(folder / "docs.tsv")], ReadOptions())
    rows, _ = run_steps(lambda flow: tfidf.build(flow, inputs, build_options(tfidf.Options, options)), budget)
    return rows.rows()


def formula(corpus, fewest=1, most=math.inf):
    spread = Counter(term for words in corpus.values() for term in set(words))
    return [
        (term, doc, number / len(words) * math.log(len(corpus) / spread[term]))
        for doc, words in corpus.items()
        for term, number in sorted(Counter(words).items())
        if fewest <= spread[term] <= most
    ]


@settings(max_examples=30)
@given(corpora, budgets, st.integers(1, 3), st.sampled_from([50, 100]), st.none() | st.integers(1, 4))
def test_scores_and_order_equal_the_formula_exactly(tmp_path_factory, corpus, budget, fewest, most, top):
    expected = formula({str(n): words for n, words in enumerate(corpus)}, fewest, len(corpus) * most / 100)
    if top:
        ranked = sorted(expected, key=lambda row: (int(row[1]), -row[2]))
        expected = [row for n, row in enumerate(ranked) if n < top or ranked[n - top][1] != row[1]]
    options = {"min_df": fewest, "max_df": f"{most}%", "top": top}
    assert run(tmp_path_factory.mktemp("docs"), corpus, budget, **options) == expected


@settings(max_examples=30)
@given(corpora, budgets, st.integers(1, 2))
def test_sklearn_weighting(tmp_path_factory, corpus, budget, fewest):
    corpus = [*corpus, ["a"], ["a"]]
    vectorizer = TfidfVectorizer(analyzer=list, min_df=fewest)
    scores, terms = vectorizer.fit_transform(corpus).tocoo(), vectorizer.get_feature_names_out()
    expected = {(terms[c], str(r)): x for r, c, x in zip(scores.row, scores.col, scores.data, strict=True)}
    rows = run(tmp_path_factory.mktemp("docs"), corpus, budget, weighting="sklearn", min_df=fewest)
    assert {row[:2]: row[2] for row in rows} == pytest.approx(expected, abs=1e-12)


def scored(*arguments, **how):
    header, *rows = tsv_rows(wikiflow("run", "tfidf", *arguments, **how).stdout)
    assert header == ["term", "doc", "tfidf"]
    return [(term, doc, float(score)) for term, doc, score in rows]


TEXTS = {"a.txt": "The doc, the text\nThe end", "empty": "", "sub/b.txt": 'Text, "more" text'}
CORPUS = {
    "a.txt": ["the", "doc", "the", "text", "the", "end"],
    "empty": [],
    "sub/b.txt": ["text", "more", "text"],
}


def test_files_tables_and_json_lines_agree(tmp_path):
    (tmp_path / "docs" / "sub").mkdir(parents=True)
    for name, text in TEXTS.items():
        data = ("\ufeff" + text).encode()
        (tmp_path / "docs" / name).write_bytes(gzip.compress(data) if "/" in name else data)
    table = pl.DataFrame({"Doc": TEXTS.keys(), "Text": TEXTS.values()})
    table.write_csv(tmp_path / "table")
    (tmp_path / "d.jsonl").write_text(
        "".join(json.dumps({"id": k, "body": v}) + "\n" for k, v in TEXTS.items())
    )
    assert scored(tmp_path / "docs") == formula(CORPUS)
    assert scored(tmp_path / "table") == formula(CORPUS)
    assert scored(tmp_path / "d.jsonl", "--doc", "id", "--text", "body") == formula(CORPUS)
    assert "--doc and --text" in wikiflow("run", "tfidf", tmp_path / "d.jsonl", status=2).stderr


def test_stopwords_patterns_and_rows_that_share_a_name(tmp_path):
    (tmp_path / "stop").write_text("\ufeff# common words\r\nTHE\r\ndon't\r\n")
    table = b"doc\ttext\nx\tThe cat\ny\tdon't bark\nx\tcat's 9\n\tlost\n"
    stopped = scored("-", "--stopwords", tmp_path / "stop", stdin=table)
    assert stopped == formula({"x": ["cat", "cat", "s", "9"], "y": ["bark"]})
    matched = scored("-", "--token-pattern", "[a-z']{4,}", stdin=table)
    assert matched == formula({"x": ["cat's"], "y": ["don't", "bark"]})
    assert "--token-pattern" in wikiflow("run", "tfidf", "-", "--token-pattern", "(", status=2).stderr


def test_a_byte_order_mark_is_no_part_of_a_token(tmp_path):
    (tmp_path / "a.txt").write_text("\ufeffcat cat")
    assert scored(tmp_path, "--token-pattern", r"\S+") == formula({"a.txt": ["cat", "cat"]})


@pytest.mark.parametrize("documents", [7, 29])  # in floats, 0.07 * 100 is over 7, and 0.29 * 100 under 29
def test_a_share_of_the_documents_is_exact(tmp_path, documents):
    corpus, share = [["a"]] * documents + [["b"]] * (100 - documents), f"0.{documents:02}"
    rows = run(tmp_path, corpus, Budget.of(1 << 28, 0), min_df=share, max_df=share)
    assert [term for term, _, _ in rows] == ["a"] * documents


def test_text_that_starts_like_parquet_is_text(tmp_path):
    (tmp_path / "a.txt").write_text("PAR1 binds")
    assert scored(tmp_path) == formula({"a.txt": ["par1", "binds"]})
    table = scored("-", "--doc", "PAR1", "--text", "PAR2", stdin=b"PAR1\tPAR2\nx\tcat\n")
    assert table == formula({"x": ["cat"]})


def test_a_file_that_is_not_utf8_is_named(tmp_path):
    (tmp_path / "a.txt").write_bytes("un café".encode("cp1252"))
    assert "a.txt, byte 6: this is not UTF-8" in wikiflow("run", "tfidf", tmp_path, status=1).stderr
    assert scored(tmp_path, "--encoding", "cp1252") == formula({"a.txt": ["un", "café"]})


def dump(wiki, *pages):
    def revision(day, text, model="wikitext"):
        time = f"<timestamp>2020-01-0{day}T00:00:00Z</timestamp>"
        return f"<revision><id>{10 - day}</id>{time}<model>{model}</model><text>{text}</text></revision>"

    def page(number, title, namespace, *revisions):
        fields = f"<title>{title}</title><ns>{namespace}</ns><id>{number}</id>"
        return f"<page>{fields}{''.join(revision(*one) for one in revisions)}</page>"

    body = "".join(page(*one) for one in pages)
    names = '<namespaces><namespace key="14">Kategorie</namespace></namespaces>'
    return f"<mediawiki><siteinfo><dbname>{wiki}</dbname>{names}</siteinfo>{body}</mediawiki>"


def test_a_dumps_documents_are_its_latest_articles(tmp_path):
    (tmp_path / "old").write_text(dump("w", (1, "A", 0, (1, "old")), (2, "Moved", 0, (1, "gone"))))
    pages = [
        (1, "A", 0, (3, "new {{t}} [[Kategorie:K|k]]"), (2, "older")),
        (2, "Talk:Moved", 1, (2, "gone")),
        (3, "R", 0, (1, "#REDIRECT [[A]]")),
        (4, "Q1", 0, (1, "{}", "wikibase-item")),
        (5, "B", 0, (1, "[[A|new]] words")),
    ]
    (tmp_path / "new").write_text(dump("w", *pages))
    assert scored(tmp_path) == formula({"A": ["new"], "B": ["new", "words"]})
    (tmp_path / "other").write_text(dump("x", (1, "A", 0, (1, "else"))))
    assert scored(tmp_path) == formula({"w:A": ["new"], "w:B": ["new", "words"], "x:A": ["else"]})


def test_a_stub_dump_is_refused():
    stub = real_file("wiki/elwikivoyage-stub-history-sample.xml.gz")
    assert "pages-articles" in wikiflow("run", "tfidf", stub, status=1).stderr


def test_the_sample_accounts_for_every_revision():
    found = counters(wikiflow("run", "tfidf", cwd=ROOT))
    dropped = ("earlier revisions", "pages in other namespaces", "redirects")
    assert found["records read"] == found["documents"] + sum(found[name] for name in dropped)
    assert found["rows written"] > found["documents"] > 100


@settings(max_examples=30)
@given(
    st.lists(st.sets(st.text("abé", max_size=14), max_size=9), min_size=1),
    st.sampled_from([0, 2, 2000, 1 << 26]),
)
def test_partial_totals_keep_each_sum_in_any_memory(batches, spare):
    frames = [
        pl.DataFrame({"term": list(terms), "df": len(terms)}, {"term": pl.String, "df": pl.Int64})
        for terms in batches
    ]
    rows, _ = run_steps(
        lambda flow: partial_totals(flow, InMemory(frames), "term", "df"),
        Budget(2, 1 << 28, 500, 5000, 500, spare),
    )
    found = Counter(term for term, df in rows.rows() for _ in range(df))
    assert found == Counter(term for terms in batches for term in terms for _ in terms)
    assert spare < 1 << 26 or rows.height <= 2 * len(found)
