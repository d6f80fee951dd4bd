"""NA and its like: missing where a program wrote them so, and names everywhere else."""

import os
import shutil
import subprocess

import polars as pl
import pytest
from support import ROOT, counters, tsv_rows, wikiflow

from wikiflow import WikiflowError, read, run_job

DUMP = ROOT / "datasets" / "history.xml.bz2"
WORDS = ["NA", "NULL", "\\N", "null", "None", "NaN", "#N/A", "<NA>"]


def table(tmp_path, text, name="in.csv"):
    (tmp_path / name).write_text(text)
    return str(tmp_path / name)


def gaps(*arguments, **options):
    return run_job("intertime", *arguments, **options).to_polars()


@pytest.mark.skipif(not (shutil.which("Rscript") or os.environ.get("CI")), reason="needs R")
@pytest.mark.parametrize(
    "save",
    [
        "write.csv(t, 'r.csv')",
        "write.csv2(t, 'r.csv', row.names = FALSE)",
        "write.table(t, 'r.csv', sep = '\\t', qmethod = 'double')",
        "readr::write_csv(t, 'r.csv')",
        "readr::write_excel_csv(t, 'r.csv')",
    ],
)
def test_a_table_that_went_through_r_gives_the_dumps_gaps(tmp_path, save):
    wikiflow("run", "revisions", DUMP, "-o", tmp_path / "revisions.tsv")
    script = f"t <- read.delim('revisions.tsv', na.strings = '', encoding = 'UTF-8'); {save}"
    subprocess.run(
        ["Rscript", "-e", script], cwd=tmp_path, check=True, env={**os.environ, "LC_ALL": "C.UTF-8"}
    )
    assert ",NA," in (tmp_path / "r.csv").read_text().replace("\t", ",").replace(";", ",")
    found, expected = (
        gaps(str(path))["rev_id", "intertime"].cast(pl.Int64).sort("rev_id")
        for path in (tmp_path / "r.csv", DUMP)
    )
    assert found.equals(expected)


@pytest.mark.parametrize("word", WORDS)
@pytest.mark.parametrize("earlier_rows", [1, 5000])
def test_a_word_for_an_id_is_no_account(tmp_path, word, earlier_rows):
    others = [f"{n},U{n}" for n in range(100, 100 + earlier_rows)]
    users = [f"{word},10.0.0.1", f"{word},10.0.0.2", f"{word},10.0.0.1", f"{word},{word}", f"{word},{word}"]
    rows = "".join(f"{user},{1_400_000_000 + n}\n" for n, user in enumerate(others + users))
    done = wikiflow("run", "intertime", table(tmp_path, "user_id,user_text,timestamp\n" + rows))
    assert [(row[1], row[3]) for row in tsv_rows(done.stdout)[1:]] == [("10.0.0.1", "2")]
    assert counters(done)["events with no key"] == 2
    lone = table(tmp_path, "user_id,note,timestamp\n" + rows)
    assert run_job("intertime", lone).counters["events with no key"] == 5


@pytest.mark.parametrize(
    ("header", "first", "word"),
    [("user", "7", "NA"), ("user_id", "Ann", "NA"), ('"user"', "Ann", "NA"), ('"user"', '"Ann"', '"NA"')],
)
def test_elsewhere_it_is_a_name(tmp_path, header, first, word):
    rows = f"{first},2024-01-01\n{word},2024-01-01\n{word},2024-01-02\n"
    assert gaps(table(tmp_path, f'{header},"timestamp"\n{rows}'))[:, 0].to_list() == ["NA"]


def test_a_user_named_na_keeps_the_name(tmp_path):
    rows = "NA,10.0.0.1,2024-01-01\n5,NA,2024-01-01\n5,NA,2024-01-02\n"
    assert gaps(table(tmp_path, "user_id,user_text,timestamp\n" + rows))[0, :2].row(0) == ("5", "NA")


def test_missing_checksums_make_no_revert(tmp_path):
    rows = "".join(f"1,{n},2024-01-0{n},{sha}\n" for n, sha in enumerate(["NA", "a", "NA", "a"], 1))
    found = run_job("reverts", table(tmp_path, "page_id,rev_id,timestamp,sha1\n" + rows)).to_polars()
    assert found["rev_id"].to_list() == ["4"]


def test_missing_ids_match_nothing_and_round_ones_do(tmp_path):
    left = table(tmp_path, '"user_id","note"\n1e+05,"1e+05"\n1.2e+07,NA\nNA,"x"\n')
    right = table(tmp_path, "user_id,n\n100000,NA\n12000000,2\nNA,3\n", "right.csv")
    joined = run_job("join", [left, right], on="user_id").to_polars().sort("user_id")
    assert joined.rows() == [("100000", "1e+05", "NA"), ("12000000", None, "2")]


def test_backslashed_quotes_are_explained(tmp_path):
    path = table(tmp_path, '"user"\t"timestamp"\t"comment"\n"a"\t"2024-01-01"\t"say \\"hi\\""\n')
    with pytest.raises(WikiflowError, match="line 2: a quote is escaped with a backslash.*qmethod"):
        read(path)


def test_bot_flags_in_any_spelling(tmp_path):
    flags = ["1.0", " Y", "TRUE", "0.0", "NA", ""]
    rows = "".join(f"u{n},2024-01-0{day},{flag}\n" for n, flag in enumerate(flags) for day in (1, 2))
    path = table(tmp_path, "user,timestamp,is_bot\n" + rows)
    assert gaps(path, exclude_bots=True)["user"].to_list() == ["u3", "u4", "u5"]
    with pytest.raises(WikiflowError, match="one is 'maybe'"):
        gaps(table(tmp_path, "user,timestamp,is_bot\na,2024-01-01,maybe\n"), exclude_bots=True)


def test_the_order_of_rows_does_not_matter(tmp_path):
    rows = [f"{user},{1_400_000_000 + n}\n" for n, user in enumerate(["NA"] * 30 + ["7"] * 30)]
    for ordered in (rows, rows[::-1]):
        assert (
            gaps(table(tmp_path, "user_id,timestamp\n" + "".join(ordered)))["user_id"].to_list() == ["7"] * 29
        )


@pytest.mark.parametrize("other", ["007", "null"])
def test_ids_that_are_names_stay(tmp_path, other):
    rows = "".join(f"{user},2024-01-0{day}\n" for user in ("7", "NA", other) for day in (1, 2))
    assert set(gaps(table(tmp_path, "user_id,timestamp\n" + rows))["user_id"]) == {"7", "NA", other}


def test_a_round_time_from_r(tmp_path):
    path = table(tmp_path, '"user","timestamp"\n"a",1.7e+09\n"a",1700000005\n"a",1700000007\n')
    assert gaps(path)["intertime"].to_list() == [5, 2]
