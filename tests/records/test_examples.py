"""Each example, run by the command in its docstring, against a plain computation."""

import bz2
import math
import shlex
from collections import Counter, defaultdict
from datetime import datetime
from itertools import pairwise

import mwxml
import pytest
from support import ROOT, counters, tsv_rows, wikiflow

DATA = ROOT / "examples" / "data"
BOOKS = {book.name: book.read_text().split() for book in (DATA / "books").iterdir()}
WORDS = Counter(word for words in BOOKS.values() for word in words)
CLIENTS = [line.split()[0] for line in (ROOT / "datasets" / "access.log").read_text().splitlines()]
EDITS = tsv_rows((ROOT / "datasets" / "edits.tsv").read_text())[1:]


def example(name, *more):
    command = (ROOT / "examples" / f"{name}.py").read_text().partition("Example:\n")[2].partition("\n")[0]
    return wikiflow(*shlex.split(command.partition(" -o ")[0])[1:], *more, cwd=ROOT)


def rows(pairs):
    return [[str(cell) for cell in row] for row in pairs]


def test_every_example_has_a_test():
    assert {f"test_{file.stem}" for file in (ROOT / "examples").glob("*.py")} <= set(globals())


def test_wordcount():
    assert tsv_rows(example("wordcount").stdout) == rows(sorted(WORDS.items()))


def test_ipcount():
    bots = (DATA / "bots.txt").read_text().split()
    done = example("ipcount")
    assert tsv_rows(done.stdout) == rows(sorted(Counter(c for c in CLIENTS if c not in bots).items()))
    assert counters(done)["excluded requests"] == sum(map(CLIENTS.count, bots)) > 0


def test_join():
    names = dict(tsv_rows((DATA / "hostnames.txt").read_text()))
    done = example("join")
    assert tsv_rows(done.stdout) == rows(sorted(Counter(names[c] for c in CLIENTS if c in names).items()))
    assert counters(done)["secondaries with no primary"] == sum(c not in names for c in CLIENTS)


def test_tfidf():
    expected = {
        (word, book): words.count(word) / len(words) * math.log(3 / sum(word in w for w in BOOKS.values()))
        for book, words in BOOKS.items()
        for word in words
    }
    found = {(word, book): float(score) for word, book, score in tsv_rows(example("tfidf").stdout)}
    assert found == pytest.approx(expected)


def test_splitcount(tmp_path):
    example("splitcount", "-o", tmp_path / "out")
    assert {folder.name for folder in (tmp_path / "out").iterdir()} == {word[0].upper() for word in WORDS}
    with_f = sorted(pair for pair in WORDS.items() if pair[0].startswith("f"))
    assert tsv_rows((tmp_path / "out" / "F" / "part-00000").read_text()) == rows(with_f)
    assert tsv_rows(wikiflow("cat", tmp_path / "out").stdout) == rows(sorted(WORDS.items()))


def test_intertime():
    times = defaultdict(list)
    for _, _, user, stamp in EDITS:
        if user not in ("", "0"):
            times[int(user)].append(datetime.strptime(stamp, "%Y%m%d%H%M%S"))
    gaps = [(u, int((b - a).total_seconds())) for u in sorted(times) for a, b in pairwise(sorted(times[u]))]
    assert tsv_rows(example("intertime").stdout) == rows(gaps)


def test_reader():
    done = example("reader")
    assert done.stdout == "London\t2\nNew York\t1\n"
    assert counters(done)["records read"] == 3


def test_pages():
    with bz2.open(ROOT / "datasets" / "history.xml.bz2") as file:
        pages = [
            (len({r.user.text for r in page if r.user}), page.title) for page in mwxml.Dump.from_file(file)
        ]
    assert tsv_rows(example("pages").stdout) == rows(
        (title, n) for n, title in sorted(pages, reverse=True)[:10]
    )


def test_batch():
    users = defaultdict(list)
    for _, page, user, _ in EDITS:
        users[int(page)].append(user)
    expected = [(page, len(own), len(set(own))) for page, own in sorted(users.items()) if len(own) >= 50]
    assert expected
    assert tsv_rows(example("batch").stdout) == [["page_id", "edits", "editors"], *rows(expected)]


def test_mixed():
    ranked = sorted(WORDS.items(), key=lambda pair: (-pair[1], pair[0]))
    assert tsv_rows(example("mixed").stdout) == [["word", "count"], *rows(ranked)]
