"""Inputs that overlap, lack a column, or hide one another."""

import gzip

import pytest
from support import ROOT, counters, real_file, tsv_rows, wikiflow

from wikiflow import read

DUMP = ROOT / "datasets" / "history.xml.bz2"
EDITS = "user_id\ttimestamp\n1\t20140101000000\n1\t20140101000100\n"


@pytest.mark.parametrize(("year", "gaps", "passed_over"), [("2014", 1, 1), ("2015", 3, 0)])
def test_a_table_beside_its_compressed_copy_is_read_once(tmp_path, year, gaps, passed_over):
    (tmp_path / "edits.tsv").write_text(EDITS)
    (tmp_path / "edits.tsv.gz").write_bytes(gzip.compress(EDITS.replace("2014", year).encode()))
    counted = counters(wikiflow("run", "intertime", tmp_path))
    assert (counted["rows written"], counted.get("compressed copies passed over", 0)) == (gaps, passed_over)


def test_revisions_of_overlapping_dumps_come_once(tmp_path):
    (tmp_path / "again").write_bytes(DUMP.read_bytes())
    _, *once = tsv_rows(wikiflow("run", "revisions", DUMP).stdout)
    done = wikiflow("run", "revisions", DUMP, tmp_path / "again")
    assert tsv_rows(done.stdout)[1:] == sorted(once, key=lambda row: int(row[4]))
    assert counters(done)["duplicate revisions"] == len(once)


def test_one_wikis_history_does_not_hide_that_another_has_none(tmp_path):
    pages = (
        f"<page><title>P{n}</title><ns>0</ns><id>{n}</id><revision><id>{n}</id>"
        "<timestamp>2020-01-01T00:00:00Z</timestamp></revision></page>"
        for n in range(1, 1000)
    )
    full = tmp_path / "full.xml"
    full.write_text(f"<mediawiki><siteinfo><dbname>big</dbname></siteinfo>{''.join(pages)}</mediawiki>")
    current = real_file("wiki/aawiki-20260101-pages-meta-current.xml.bz2")
    assert "aawiki seems to hold current" in wikiflow("run", "intertime", full, current, status=1).stderr


@pytest.mark.parametrize(
    ("kinds", "expected"), [("account", {"Ann", ""}), ("ip,temporary", {"10.0.0.1", "::1", "~2025-1"})]
)
def test_a_table_shows_kinds_of_user_by_id_and_name(tmp_path, kinds, expected):
    users = ["1\tAnn", "2\t", "0\t10.0.0.1", "3\t::1", "4\t~2025-1", "0\ten>Bob", "0\tOld script"]
    rows = "".join(f"{user}\t2020-01-0{day}\n" for user in users for day in (1, 2))
    (tmp_path / "in.tsv").write_text("rev_actor\tactor_name\ttimestamp\n" + rows)
    done = wikiflow("run", "intertime", tmp_path / "in.tsv", "--user-kind", kinds)
    assert {row[1] for row in tsv_rows(done.stdout)[1:]} == expected


def test_a_sample_of_a_bare_table_reads_back_as_that_table_does(tmp_path):
    bare, sample = tmp_path / "bare.tsv", tmp_path / "sample.tsv"
    bare.write_text("user_text\ttimestamp\tintertime\n007\t2020-01-01T00:00:00Z\t60\n")
    wikiflow("sample", bare, "-n", 5, "-o", sample)
    assert read(sample).rows() == read(bare).rows()
    assert read(sample)["user_text", "intertime"].rows() == [("007", 60)]
