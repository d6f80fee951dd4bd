"""reverts against mwreverts."""

import bz2

import mwreverts
import mwxml
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, counters, real_file, tsv_rows, wikiflow

from wikiflow.core.budget import Budget
from wikiflow.core.counters import Tally
from wikiflow.formats.inputs import Inputs
from wikiflow.formats.reader import ReadOptions
from wikiflow.jobs import reverts
from wikiflow.runners.local import LocalRunner
from wikiflow.storage.files import find_files

SAMPLE = ROOT / "datasets" / "history.xml.bz2"


def by_mwreverts(pages, radius=15):
    """`pages` has each page's (time, rev_id, sha1)."""
    for page_id, history in sorted(pages.items()):
        checksums = ((sha1 or object(), rev_id) for _, rev_id, sha1 in sorted(history))
        for revert in mwreverts.detect(checksums, radius=radius):
            yield page_id, revert.reverting, revert.reverted_to, len(revert.reverteds)


def xml(revisions):
    pages = "".join(
        f"<page><id>{page}</id><revision><id>{rev_id}</id><timestamp>2020-01-01T00:00:0{time}Z</timestamp>"
        f"<sha1>{sha1}</sha1></revision></page>"
        for page, time, rev_id, sha1 in revisions
    )
    return f"<mediawiki>{pages}</mediawiki>"


@given(
    edits=st.lists(
        st.tuples(st.integers(1, 3), st.integers(0, 9), st.sampled_from([*"abcd", ""])), max_size=60
    ),
    radius=st.integers(1, 6),
    batch_bytes=st.integers(50, 3000),
    workers=st.integers(0, 2),
)
def test_equal_to_mwreverts_across_batches_and_duplicates(
    tmp_path_factory, edits, radius, batch_bytes, workers
):
    revisions = [(page, time, rev_id, sha1) for rev_id, (page, time, sha1) in enumerate(edits, 1)]
    path = tmp_path_factory.mktemp("reverts") / "dump"
    path.write_text(xml(revisions + revisions[::3]))
    runner = LocalRunner(Budget(workers, 1 << 28, 900, 5000, batch_bytes, 1 << 20))
    with Tally().active():
        inputs = Inputs([find_files(str(path))], ReadOptions())
        found = runner.collect(reverts.build(runner, inputs, reverts.Options(radius=radius)))
    runner.close()
    pages = {page: [other[1:] for other in revisions if other[0] == page] for page, *_ in revisions}
    assert found["page_id", "rev_id", "reverted_to", "reverted"].rows() == list(by_mwreverts(pages, radius))


@pytest.mark.parametrize(
    ("name", "number"),
    [
        ("aawiki-20260101-pages-meta-history.xml.7z", 51),
        ("enwiki-20140102.tiny.xml.gz", 7),
        ("elwikivoyage-stub-history-sample.xml.gz", 17),
        ("content-export-simplewiki-sample.xml", 9),
    ],
)
def test_real_histories(name, number):
    assert counters(wikiflow("run", "reverts", real_file(f"wiki/{name}")))["rows written"] == number


def test_the_sample_its_table_and_filters(tmp_path):
    with bz2.open(SAMPLE) as dump:
        pages = {p.id: [(r.timestamp.unix(), r.id, r.sha1) for r in p] for p in mwxml.Dump.from_file(dump)}
    done = wikiflow("run", "reverts", cwd=ROOT)
    header, *rows = tsv_rows(done.stdout)
    assert (
        "\t".join(header)
        == "wiki\tpage_id\trev_id\ttimestamp\treverted_to\treverted\tuser_id\tuser_text\tuser_kind"
    )
    assert [tuple(int(row[n]) for n in (1, 2, 4, 5)) for row in rows] == list(by_mwreverts(pages))
    wikiflow("run", "revisions", SAMPLE, "-o", tmp_path / "table.tsv")
    assert wikiflow("run", "reverts", tmp_path / "table.tsv").stdout == done.stdout
    chosen = wikiflow("run", "reverts", SAMPLE, "--user-kind", "account", "--since", "2024-06-01")
    expected = [row for row in rows if row[8] == "account" and row[3] >= "2024-06-01"]
    assert 0 < len(expected) < len(rows) and tsv_rows(chosen.stdout)[1:] == expected


def test_a_dump_with_no_checksums_has_its_texts_hashed():
    dump = xml([(1, n, n + 1, text) for n, text in enumerate("aba")]).replace("sha1>", "text>")
    assert tsv_rows(wikiflow("run", "reverts", "-", stdin=dump.encode()).stdout)[1][4:6] == ["1", "1"]


def test_a_dump_of_current_revisions_is_refused():
    current = real_file("wiki/aawiki-20260101-pages-meta-current.xml.bz2")
    assert "--allow-partial" in wikiflow("run", "reverts", current, status=1).stderr
