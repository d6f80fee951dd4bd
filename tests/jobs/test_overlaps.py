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


def test_revisions_that_one_input_repeats_come_once():
    twice = DUMP.read_bytes() * 2
    _, *once = tsv_rows(wikiflow("run", "revisions", DUMP).stdout)
    done = wikiflow("run", "revisions", "-", stdin=twice)
    assert tsv_rows(done.stdout)[1:] == sorted(once, key=lambda row: int(row[4]))
    assert counters(done)["duplicate revisions"] == len(once)
    assert (
        tsv_rows(wikiflow("run", "revisions", "-", "--keep-duplicates", stdin=twice).stdout)[1:] == once * 2
    )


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


def test_a_current_dumps_table_is_refused_but_a_few_users_rows_are_not(tmp_path):
    current = real_file("wiki/aawiki-20260101-pages-meta-current.xml.bz2")
    wikiflow("run", "revisions", current, "-o", tmp_path / "current.tsv")
    assert "current revisions only" in wikiflow("run", "intertime", tmp_path / "current.tsv", status=1).stderr
    revisions = read(DUMP)
    some = revisions.filter(revisions["user_id"] % 10 == 1)
    some.write_parquet(tmp_path / "some.parquet")
    counted = counters(wikiflow("run", "intertime", tmp_path / "some.parquet"))
    assert counted["rows written"] == some.height - some["user_id"].n_unique()


def test_namespaces_are_compared_as_numbers_and_names_are_refused(tmp_path):
    table = tmp_path / "in.csv"
    table.write_text("user,ns,date\na,0.0,2020-01-01\na,,2020-01-02\na,1.0,2020-01-03\na,0,2020-01-04\n")
    assert tsv_rows(wikiflow("run", "intertime", table, "--namespace", 0).stdout)[1][-1] == "259200"
    table.write_text("user,ns,date\na,Talk,2020-01-01\n")
    refusal = wikiflow("run", "intertime", table, "--namespace", 1, status=1).stderr
    assert "one is 'Talk'" in refusal and "Traceback" not in refusal


def test_a_rerun_that_lacks_the_days_end_keeps_the_old_output(tmp_path):
    lines = [f'10.0.0.1 - - [02/Mar/2026:{hour}:00:00 +0000] "GET / HTTP/1.1" 200 1\n' for hour in (10, 20)]
    run = [
        "run",
        "ipcount",
        "log",
        "--since",
        "2026-03-02",
        "--until",
        "2026-03-03",
        "-o",
        "ips.tsv",
        "--if-changed",
    ]
    (tmp_path / "log").write_text("".join(lines))
    wikiflow(*run, cwd=tmp_path)
    (tmp_path / "log").write_text(lines[0])
    assert "now end at 2026-03-02T10" in wikiflow(*run, cwd=tmp_path, status=1).stderr
    assert (tmp_path / "ips.tsv").read_text() == "ip\tcount\n10.0.0.1\t2\n"


def test_a_piped_archive_is_copied_into_tmp_dir(tmp_path):
    archive = real_file("wiki/aawiki-20260101-pages-meta-history.xml.7z").read_bytes()
    assert (
        counters(wikiflow("run", "revisions", "-", "--tmp-dir", tmp_path, stdin=archive))["rows written"]
        == 1307
    )
    refused = wikiflow("run", "revisions", "-", "--tmp-dir", tmp_path / "absent", stdin=archive, status=1)
    assert f"into {tmp_path / 'absent'}" in refused.stderr


def test_a_day_column_is_not_taken_for_the_time_beside_it(tmp_path):
    table = tmp_path / "in.csv"
    table.write_text("user,date,ts\na,2014-01-01,1388538000\na,2014-01-01,1388541600\n")
    assert "could be in 'date' or 'ts'" in wikiflow("run", "intertime", table, status=2).stderr
    assert tsv_rows(wikiflow("run", "intertime", table, "--time", "ts").stdout)[1][-1] == "3600"
    table.write_text(table.read_text().replace("date,ts", "date,timestamp"))
    assert tsv_rows(wikiflow("run", "intertime", table).stdout)[1][-1] == "3600"


@pytest.mark.parametrize("recorded", [False, True])
def test_a_column_that_only_a_later_file_has_is_kept(tmp_path, recorded):
    for name, text in {"1.tsv": "id\tname\n1\ta\n", "2.tsv": "id\tname\tnote\n2\tb\tnew\n"}.items():
        if recorded:
            wikiflow("sample", "-", "-n", 5, "-o", tmp_path / name, stdin=text.encode())
        else:
            (tmp_path / name).write_text(text)
    rows = tsv_rows(wikiflow("sample", tmp_path, "-n", 5).stdout)
    assert rows == [["id", "name", "note"], ["1", "a", ""], ["2", "b", "new"]]
