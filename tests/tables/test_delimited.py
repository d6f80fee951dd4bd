"""Delimited text as people have it. Python's csv module is the oracle."""

import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import counters, tsv_rows, wikiflow
from table_support import AWKWARD_NAMES, read_table

from wikiflow.core.errors import InputError
from wikiflow.formats.inputs import Inputs
from wikiflow.formats.reader import ReadOptions
from wikiflow.formats.tables import lines
from wikiflow.storage.files import find_files

CLEAN = "user\ttimestamp\n007\t20140102030405\n7\t20140102030406\n"
ROWS = [("007", "20140102030405"), ("7", "20140102030406")]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "t.txt"

    def read(text, *columns, **options):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, *columns, **options)

    return read


cells = st.text('a0 é",;\t\n\r\\', max_size=5)


@given(
    rows=st.lists(st.tuples(st.integers(0, 99).map(str), cells, cells), max_size=12),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    chunk=st.integers(1, 200),
    split=st.none() | st.integers(1, 60),
)
def test_what_the_csv_module_writes_reads_back_at_any_chunk_and_split(
    table, rows, separator, quoting, chunk, split
):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([("n", "b", "c"), *rows])
    frame, counted = table(text.getvalue(), chunk=chunk, split=split, dialect="csv")
    assert frame.rows() == [tuple(cell or None for cell in row) for row in rows]
    assert counted.get("records read", 0) == len(rows)


@given(
    body=st.text('a""\t\t\n\n\r\\', max_size=40),
    dialect=st.sampled_from([None, "csv", "mysql"]),
    chunk=st.integers(1, 20),
    split=st.none() | st.integers(1, 20),
)
def test_no_answer_depends_on_chunks_and_every_record_is_accounted_for(table, body, dialect, chunk, split):
    def outcome(**sizes):
        try:
            frame, counted = table("left\tright\n" + body, max_bad=99, dialect=dialect, **sizes)
        except InputError as error:
            return "--dialect" in str(error)
        dropped = counted.get("bad records", 0) + counted.get("empty rows", 0)
        assert counted.get("records read", 0) == frame.height + dropped
        return frame.rows(), dropped

    assert outcome(chunk=chunk, split=split) == outcome()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace("\t", ";"),
        CLEAN.replace("\t", ", "),
        CLEAN.replace("\n", "\t\t\n"),
        CLEAN.replace("\n", "\n\n\t\n  \n"),
        CLEAN.replace("user\ttimestamp", " USER \tTime Stamp"),
        "Edits, by user\n\n" + CLEAN,
        "Edits\t\nExported:\t2024-01-31\n" + CLEAN,
        "Who\t\tWhen\nuser\tpage\ttimestamp\n007\tA\0\t20140102030405\n7\tB\t20140102030406\n",
        "Edits by user, last year\n" + CLEAN.replace("\t", ","),
        "sep=;\n" + CLEAN.replace("\t", ";"),
        "# made by a query, last night\n" + CLEAN.replace("\t", ","),
        'user,timestamp\n007,20140102030405\n"",""\n\ufeffuser,timestamp\n7,20140102030406\n',
        '"user"\t"timestamp"\n"1"\t"007"\t20140102030405\n"2"\t"7"\t20140102030406\n',
        ",user,timestamp\n0,007,20140102030405\n1,7,20140102030406\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(table, text):
    assert table(text, "user", "timestamp")[0].rows() == ROWS


@pytest.mark.parametrize("start", ["x^", "\ufeff", "#"])
def test_no_row_is_special_for_starting_a_chunk(table, start):
    assert table(f"a\tb\n1\t2\n{start}\t3\n", chunk=1)[0].rows() == [("1", "2"), (start, "3")]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(table, encoding):
    text = CLEAN.replace("007", "José").encode(encoding)
    assert table(text, "user", encoding=encoding, chunk=3)[0]["user"].to_list() == ["José", "7"]
    with pytest.raises(InputError, match="not UTF-8.*--encoding"):
        table(text)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("x", "expected 2 fields but found 1"),
        ("x,1,2", "found 3"),
        ('"x"y,1', "opens a quote"),
        ('x,"1', "opens a quote"),
    ],
)
def test_a_bad_row_is_named_by_line_or_skipped_and_counted(table, pack, row, message):
    text = pack(f'Title\na,b\n"two\nlines",1\nc,2\nd,2\ne,2\nf,2\n{row}\ng,3\n'.encode())
    with pytest.raises(InputError, match=f"t.txt, line 9: .*{message}"):
        table(text, chunk=8, split=9)
    frame, counted = table(text, max_bad=1)
    assert (frame.height, counted["bad records"], counted["records read"]) == (6, 1, 7)


@pytest.mark.parametrize(("separator", "quoting"), [("\t", csv.QUOTE_MINIMAL), (",", csv.QUOTE_ALL)])
def test_a_chunk_of_several_megabytes_is_scanned_whole(table, separator, quoting):
    rows = [(str(number), "x" * (number % 23 + 1)) for number in range(130_000)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([("id", "name"), *rows])
    assert table(text.getvalue(), chunk=4 << 20)[0].rows() == rows


def test_a_short_row_and_a_long_one_do_not_cancel_out(table):
    with pytest.raises(InputError, match="line 3: expected 2 fields"):
        table("a\tb\n1\t2\n3\n4\t5\t6\n7\t8\n")


def test_mysql_is_known_by_null_among_numbers(table):
    text = 'id\tname\n1\t"Weird Al"\nNULL\t"\n3\ta\\tb\\\\n\\n\n4\t"\n5\tNULL\n'
    assert table(text)[0].rows() == [
        ("1", '"Weird Al"'),
        (None, '"'),
        ("3", "a\tb\\n\n"),
        ("4", '"'),
        ("5", None),
    ]


def test_stray_quotes_are_data(table):
    text = 'id\tname\n1\t"open\n2\t5" disk\n3\tclose"\n4\t"x"\n'
    assert table(text)[0]["name"].to_list() == ['"open', '5" disk', 'close"', '"x"']


@pytest.mark.parametrize(
    ("body", "as_csv", "as_mysql"),
    [
        ('"Weird Al"\t1\n', ["Weird Al"], ['"Weird Al"']),
        ('"a\t1\nb"\t2\n', ["a\t1\nb"], ['"a', 'b"']),
        ("NULL\t1\n", ["NULL"], [None]),
        ("a\\tb\t1\n", ["a\\tb"], ["a\tb"]),
    ],
)
def test_two_readings_that_fit_and_differ_need_a_dialect(table, body, as_csv, as_mysql):
    for before in (1, 20_000):
        text = "name\tn\n" + "Ann\t0\n" * before + body
        with pytest.raises(InputError, match=f"line {before + 2}: .*--dialect"):
            table(text, max_bad=9)
        assert table(text, dialect="csv")[0]["name"].to_list()[before:] == as_csv
        assert table(text, dialect="mysql")[0]["name"].to_list()[before:] == as_mysql


def test_doubt_in_a_column_that_is_not_read_does_not_matter(table):
    assert table('n\tnote\n1\t"so"\n2\tNULL\n3\ta\\n\n', "n")[0].height == 3


def test_awkward_names_in_a_tsv_from_the_csv_module(table):
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
        [("name", "n"), *((name, 1) for name in AWKWARD_NAMES)]
    )
    assert table(text.getvalue())[0]["name"].to_list() == AWKWARD_NAMES


@pytest.mark.parametrize("separator", ",\t")
def test_quarry_s_tab_before_a_formula_is_undone(table, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(
        [("name", "n"), ("\t=1+1", ""), ("\t-jk-", "2"), ("a\nb", "3")]
    )
    assert table(text.getvalue())[0].rows() == [("=1+1", None), ("-jk-", "2"), ("a\nb", "3")]


def test_the_aol_log_has_short_rows_and_plain_quotes():
    text = (
        'AnonID\tQuery\tQueryTime\tItemRank\tClickURL\n142\t"rent\t2006-03-01 07:17:12\n'
        '142\tcars"\t2006-03-01 07:18:12\t1\thttp://example.org\n142\t"vans"\t2006-03-01 07:18:13\t\t\n'
    )
    rows = tsv_rows(wikiflow("run", "intertime", "-", "--keep", "Query", stdin=text.encode()).stdout)
    assert [(row[rows[0].index("Query")], row[rows[0].index("intertime")]) for row in rows[1:]] == [
        ('cars"', "60"),
        ('"vans"', "1"),
    ]


def test_a_streaming_reducer_passes_over_trailing_tabs_and_header_lines():
    text = b"1\t20140102030405\t\n1\t20140102030415\t\nuser_id\ttimestamp\t\n2\t20140102030405\t\n"
    done = wikiflow(
        "run", "intertime", "-", "--sorted", "--columns", "user_id,timestamp", "--no-header", stdin=text
    )
    assert done.stdout == "1\t2014-01-02T03:04:15Z\t10\n"
    assert (counters(done)["repeated header lines"], counters(done)["rows with trailing separators"]) == (
        1,
        4,
    )


def test_small_files_share_chunks_but_not_quotes_or_line_numbers(tmp_path):
    for number in range(50):
        (tmp_path / f"{number:02}.csv").write_text(f"a,b\nx,{number}")
    (tmp_path / "empty.csv").touch()
    source = Inputs([find_files(str(tmp_path))], ReadOptions()).source()
    assert [chunk.parse().height for split in source.splits(None) for chunk in split.chunks(1 << 20)] == [50]
    (tmp_path / "20.csv").write_text('a,b\nx,1\nx,"open\n')
    (tmp_path / "21.csv").write_text('a,b\nx,close"\n')
    with pytest.raises(InputError, match="20.csv, line 3"):
        read_table(tmp_path)
    assert read_table(tmp_path, max_bad=1)[0]["b"][21] == 'close"'


@pytest.mark.parametrize("dialect", ["csv", "plain"])
def test_a_plain_file_is_really_cut_into_splits(tmp_path, dialect):
    (tmp_path / "t.tsv").write_text("a\tb\n" + "123\t456\n" * 1000)
    assert len(Inputs([find_files(str(tmp_path))], ReadOptions(dialect=dialect)).source().splits(1000)) in (
        7,
        8,
    )


@pytest.mark.parametrize("text", ["", "\n", "\ufeff", "user\ttimestamp"])
def test_an_empty_input_has_no_records(table, text):
    assert table(text, "user", times=["timestamp"])[0].shape == (0, 2)


def test_one_column_is_a_table(table):
    assert table("name\nAnn\nSmith, J\nBob\n")[0]["name"].to_list() == ["Ann", "Smith, J", "Bob"]


def test_a_first_field_longer_than_the_head(table):
    long = "word, word\n" * 20_000
    assert table(f'doc,text\n1,"{long}"\n2,b\n', chunk=4096)[0].rows() == [("1", long), ("2", "b")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\t20140102030405\n", "has no header.*--columns"),
        ("Once upon a time there was\na file of prose.\n", "is not a MediaWiki dump"),
        ("PK\3\4", "workbook"),
        ('[{"a": 1}]', "JSON array"),
        ("\x89PNG\0\0\0", "not UTF-8 text"),
    ],
)
def test_what_is_no_table_is_explained(table, text, message):
    with pytest.raises(InputError, match=message):
        table(text)


@pytest.mark.parametrize("rest", ['"open\n' + "x,y\n" * 600_000, "x" * 2_400_000], ids=["quote", "line"])
def test_a_record_past_the_limit_is_refused(table, monkeypatch, rest):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 1 << 20)
    with pytest.raises(InputError, match="limit of 1 MB"):
        table("a,b\n1,2\n3," + rest, chunk=1 << 16)


def test_an_anonymous_id_that_pandas_wrote_as_a_float_is_nobody():
    rows = "".join(
        f"{user},{time}\n" for time in (1414242173, 1414242183) for user in ("0.0", "5.0", "", "007")
    )
    done = wikiflow("run", "intertime", "-", stdin=f"user_id,timestamp\n{rows}".encode())
    assert [row[0] for row in tsv_rows(done.stdout)[1:]] == ["007", "5.0"]


def test_a_table_is_not_empty_because_its_head_is(table):
    with pytest.raises(InputError, match="is not a MediaWiki dump"):
        table("\n" * 70_000 + CLEAN)
