"""intertime and sessions through the command line, against mwxml and mwsessions."""

import bz2
import gzip
import io
import ipaddress
import itertools
import random
import subprocess
from collections import Counter
from datetime import UTC, datetime

import mwsessions
import mwxml
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, WIKIFLOW, budgets, counters, real_file, run_steps, tsv_rows, wikiflow

from wikiflow.formats.inputs import Inputs
from wikiflow.formats.reader import ReadOptions
from wikiflow.jobs import intertime, sessions
from wikiflow.storage.files import find_files

SAMPLE = ROOT / "datasets" / "history.xml.bz2"
AAWIKI = "wiki/aawiki-20260101-pages-meta-history.xml.7z"
AAWIKI_CURRENT = "wiki/aawiki-20260101-pages-meta-current.xml.bz2"
HISTORIES = {
    AAWIKI: "aawiki",
    "wiki/enwiki-20140102.tiny.xml.gz": "enwiki",
    "wiki/elwikivoyage-stub-history-sample.xml.gz": "elwikivoyage",
    "wiki/content-export-simplewiki-sample.xml": "simplewiki",
    "wiki/enwiki-schema-0.3-pear.xml": "enwiki",
    None: "samplewiki",
}


def revisions_by_mwxml(path):
    if path.suffix == ".7z":
        xml = subprocess.run(["7z", "x", "-so", path], capture_output=True, check=True).stdout
    else:
        xml = {".gz": gzip.decompress, ".bz2": bz2.decompress}.get(path.suffix, bytes)(path.read_bytes())
    return [(page.id, revision) for page in mwxml.Dump.from_file(io.BytesIO(xml)) for revision in page]


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def natural(text):
    return (0, int(text), "") if text.isdigit() and str(int(text)) == text else (1, 0, text)


def person(user):
    return (0, user.id) if user.id else (1, natural(user.text))


def kind(user):
    if user.id:
        return "temporary" if user.text.startswith("~2") else "account"
    try:
        return ipaddress.ip_address(user.text) and "ip"
    except ValueError:
        return "imported" if ">" in user.text else "unknown"


def gaps(events):
    """For (key, time, rev_id, shown) events."""
    ordered = sorted(events, key=lambda event: event[:3])
    pairs = (pair for pair in itertools.pairwise(ordered) if pair[0][0] == pair[1][0])
    return [[*shown, str(rev), iso(time), str(time - before[1])] for before, (_, time, rev, shown) in pairs]


@pytest.mark.parametrize(("name", "wiki"), HISTORIES.items())
def test_rows_equal_mwxmls(name, wiki):
    path = real_file(name) if name else SAMPLE
    revisions = revisions_by_mwxml(path)
    visible = [r for _, r in revisions if r.user and r.user.text]
    by_user = [
        (person(r.user), r.timestamp.unix(), r.id, [wiki, str(r.user.id or ""), r.user.text, kind(r.user)])
        for r in visible
    ]
    done = wikiflow("run", "intertime", path, "--dim", "user")
    header = ["wiki", "user_id", "user_text", "user_kind", "rev_id", "timestamp", "intertime"]
    assert tsv_rows(done.stdout) == [header, *gaps(by_user)]
    summary = counters(done)
    assert summary["records read"] == len(revisions)
    assert summary.get("events with no key", 0) == len(revisions) - len(visible)
    assert summary["rows written"] + summary["first events"] == len(visible)

    by_page = [(page, r.timestamp.unix(), r.id, [wiki, str(page)]) for page, r in revisions]
    header = ["wiki", "page_id", "rev_id", "timestamp", "intertime"]
    assert tsv_rows(wikiflow("run", "intertime", path, "--dim", "page").stdout) == [header, *gaps(by_page)]


@pytest.mark.parametrize("dim", ["user", "page"])
@pytest.mark.parametrize("suffix", [".tsv", ".parquet"])
def test_a_dump_and_its_revisions_table_give_the_same_rows(tmp_path, dim, suffix):
    table = tmp_path / f"revisions{suffix}"
    wikiflow("run", "revisions", SAMPLE, "-o", table)
    expected = wikiflow("run", "intertime", SAMPLE, "--dim", dim).stdout
    assert wikiflow("run", "intertime", table, "--dim", dim).stdout == expected
    both = wikiflow("run", "intertime", table, SAMPLE, "--dim", dim)
    assert both.stdout == expected
    assert counters(both)["duplicate revisions"] > 3000


def test_current_revisions_alone_are_refused_but_count_once_beside_the_history():
    history, current = real_file(AAWIKI), real_file(AAWIKI_CURRENT)
    refused = wikiflow("run", "intertime", current, status=1)
    assert "237 of 507" in refused.stderr and "stub-meta-history" in refused.stderr and not refused.stdout
    assert len(tsv_rows(wikiflow("run", "intertime", current, "--allow-partial").stdout)) > 100
    both = wikiflow("run", "intertime", current, history, "--dim", "page")
    assert both.stdout == wikiflow("run", "intertime", history, "--dim", "page").stdout
    assert counters(both)["duplicate revisions"] == 507


def run_on(text, *options, job="intertime", status=0):
    done = wikiflow("run", job, "-", *options, stdin=text.replace(" ", "\t").encode(), status=status)
    return done.stdout.replace("\t", " ").splitlines(), done


def test_keys_are_compared_as_typed_and_integers_come_first():
    users = ["bob", "007", "10", "7", "0", ""]
    rows, done = run_on(
        "user_id timestamp\n" + "".join(f"{u} 2020010100000{s}\n" for s in "51" for u in users)
    )
    assert rows == [
        "user_id timestamp intertime",
        *(f"{u} 2020-01-01T00:00:05Z 4" for u in ("7", "10", "007", "bob")),
    ]
    assert counters(done)["events with no key"] == 4


def test_wikis_never_mix_and_the_id_less_go_by_name():
    table = """wiki user_id user_text timestamp
        a 5 Old 1000000000
        b 5 Old 1000000001
        a 5 New 1000000007
        a 0 5 1000000010
        a 0 1.2.3.4 1000000020
        a  1.2.3.4 1000000023
        a 0  1000000030
        a 0  1000000031"""
    rows, _ = run_on("\n".join(line.strip() for line in table.splitlines()))
    assert rows[1:] == ["a 5 New 2001-09-09T01:46:47Z 7", "a  1.2.3.4 2001-09-09T01:47:03Z 3"]


def test_filters_come_before_the_gaps_and_the_window_after():
    table = "user ns time note\na 0 2020-01-01T23:00:00Z w\na 1 2020-01-02T00:30:00Z x\n"
    table += "a 0 2020-01-02T01:00:00Z y\na 0 2020-01-03T00:00:00Z z\n"
    options = [
        "--namespace",
        "0",
        "--since",
        "2020-01-02",
        "--until",
        "2020-01-03",
        "--keep",
        "note",
        "--label",
        "e",
    ]
    rows, done = run_on(table, *options)
    assert rows == ["user timestamp intertime note type", "a 2020-01-02T01:00:00Z 7200 y e"]
    dropped = {"in other namespaces": 1, "first events": 1, "outside the time window": 1}
    assert counters(done) == {"records read": 4, **dropped, "rows written": 1}


def test_other_columns_can_be_named():
    table = "site who at\nx a 1000000000\ny a 1000000001\nx a 1000000009\n"
    rows, _ = run_on(table, "--key", "site", "--key", "who", "--time", "at")
    assert rows == ["site who timestamp intertime", "x a 2001-09-09T01:46:49Z 9"]
    assert "--key COL" in run_on(table, status=2)[1].stderr
    assert "Did you mean 'site'" in run_on(table, "--key", "sit", status=2)[1].stderr


@pytest.mark.parametrize("flags", [[], ["--sorted"]])
def test_gaps_are_fractional_only_if_the_times_are(flags):
    rows, _ = run_on("user time\na 1000000000\na 1000000002\na 1000000002.25\n", *flags)
    assert rows[1:] == ["a 2001-09-09T01:46:42Z 2.0", "a 2001-09-09T01:46:42.250Z 0.25"]


def test_sorted_works_as_a_streaming_reducer():
    lines = "9 20200101000000 \nuser_id timestamp \n9 20200101000100 \n3 20190101000000 \n3 20190101000001 \n"
    rows, _ = run_on(
        lines, "--sorted", "--columns", "user_id,timestamp", "--no-header", "--tmp-dir", "/no/spill"
    )
    assert rows == ["9 2020-01-01T00:01:00Z 60", "3 2019-01-01T00:00:01Z 1"]
    assert run_on("", "--sorted", "--columns", "user_id,timestamp", "--no-header")[0] == []


@pytest.mark.parametrize(
    ("last", "message"),
    [("b 1000000000", "time runs backwards at event 3"), ("a 1000000009", "comes back at event 3")],
)
def test_sorted_stops_on_disorder(last, message):
    assert (
        message in run_on(f"user time\na 1000000001\nb 1000000002\n{last}\n", "--sorted", status=1)[1].stderr
    )


def test_a_sample_is_repeatable_uniform_and_in_order(tmp_path):
    table = tmp_path / "t.tsv"
    table.write_text("user\ttime\n" + "".join(f"a\t{1_000_000_000 + n * n}\n" for n in range(20_001)))
    sampled = [
        wikiflow("run", "intertime", table, "--sample", 2000, *more).stdout
        for more in (["--seed", 1], ["--seed", 1, "--workers", 1, "--memory", "128M"], ["--seed", 2])
    ]
    assert sampled[0] == sampled[1] != sampled[2]
    seconds = [int(row[2]) for row in tsv_rows(sampled[0])[1:]]
    assert seconds == sorted(set(seconds)) and len(seconds) == 2000
    assert all(420 < n < 580 for n in Counter(gap // 10_000 for gap in seconds).values())


def test_output_is_the_same_for_any_workers_and_memory(tmp_path):
    draw = random.Random(3)
    table = tmp_path / "t.tsv"
    names = [str(n) for n in range(1, 3000)]
    lines = [f"{draw.choice(names)}\t{draw.randrange(10**9, 10**9 + 99)}\t{n}\n" for n in range(300_000)]
    table.write_text("user\ttime\tn\n" + "".join(lines) + "Ann\t1000000000\t-\nAnn\t1000000001\t-\n")
    outputs = {
        wikiflow("run", "intertime", table, "--keep", "n", "--workers", workers, "--memory", memory).stdout
        for workers, memory in [(0, "128M"), (2, "160M"), (5, "2G")]
    }
    assert len(outputs) == 1
    assert outputs.pop().endswith("Ann\t2001-09-09T01:46:41Z\t1\t-\n")


def test_one_huge_key_does_not_raise_memory(tmp_path):
    peaks = []
    for rows in (2_000_000, 8_000_000):
        table = tmp_path / f"{rows}.tsv"
        subprocess.run(
            f"(echo 'user,time'; seq {10**9 + rows} -1 {10**9 + 1} | sed 's/^/a,/') > {table}", shell=True
        )
        command = [
            WIKIFLOW,
            "run",
            "intertime",
            table,
            "-o",
            "/dev/null",
            "--memory",
            "192M",
            "--workers",
            "2",
        ]
        done = subprocess.run(
            ["/usr/bin/time", "-f", "%M", *command], capture_output=True, text=True, check=True
        )
        assert counters(done)["rows written"] == rows - 1
        peaks.append(int(done.stderr.split()[-1]) >> 10)
    assert peaks[1] < min(192, peaks[0] + 25)


EVENTS = st.lists(
    st.tuples(st.sampled_from(["1", "2", "10", "01", "é"]), st.integers(0, 12)), min_size=1, max_size=60
)


def run_in_process(job, folder, events, budget, **options):
    path = folder.mktemp("events") / "events.tsv"
    lines = (f"{user}\t{rev}\t{10**9 + 1200 * step}\n" for user, step, rev in events)
    path.write_text("user\trev_id\ttime\n" + "".join(lines))
    inputs = Inputs([find_files(str(path))], ReadOptions())
    return run_steps(lambda flow: job.build(flow, inputs, job.Options(**options)), budget)[0]


@given(EVENTS, budgets(), st.integers(0, 10), st.booleans())
def test_gaps_whatever_the_budget(tmp_path_factory, pairs, budget, repeated, presorted):
    events = [(user, step, rev) for rev, (user, step) in enumerate(pairs)]
    given_events = events + events[:repeated]
    if presorted:
        given_events.sort(key=lambda event: (natural(event[0]), *event[1:]))
    result = run_in_process(intertime, tmp_path_factory, given_events, budget, sorted=presorted)
    expected = gaps([(natural(user), 10**9 + 1200 * step, rev, [user]) for user, step, rev in events])
    assert [[user, rev, iso(at.timestamp()), str(gap)] for user, rev, at, gap in result.rows()] == expected


def by_mwsessions(events, cutoff=3600):
    in_time_order = ((user, time, time) for user, time in sorted(events, key=lambda event: event[1]))
    found = sorted((user, times) for user, times in mwsessions.sessionize(in_time_order, cutoff=cutoff))
    return [
        (user, number, times[0], times[-1], len(times), times[-1] - times[0])
        for _, own in itertools.groupby(found, lambda session: session[0])
        for number, (user, times) in enumerate(own)
    ]


@given(EVENTS, budgets())
def test_sessions_equal_mwsessions_whatever_the_budget(tmp_path_factory, pairs, budget):
    events = [(user, step, rev) for rev, (user, step) in enumerate(pairs)]
    result = run_in_process(sessions, tmp_path_factory, events + events[:3], budget)
    found = [
        (natural(u), n, start.timestamp(), end.timestamp(), *rest)
        for u, n, start, end, *rest in result.rows()
    ]
    assert found == by_mwsessions([(natural(user), 10**9 + 1200 * step) for user, step in pairs])


@pytest.mark.parametrize("name", [AAWIKI, None])
def test_sessions_of_a_dump_equal_mwsessions(name):
    path = real_file(name) if name else SAMPLE
    events = [
        (person(r.user), r.timestamp.unix()) for _, r in revisions_by_mwxml(path) if r.user and r.user.text
    ]
    header, *rows = tsv_rows(wikiflow("run", "sessions", path, "--cutoff", "30m").stdout)
    assert header == [
        "wiki",
        "user_id",
        "user_text",
        "user_kind",
        "session",
        "start",
        "end",
        "events",
        "duration",
    ]
    expected = [
        [str(n), iso(a), iso(b), str(size), str(span)]
        for _, n, a, b, size, span in by_mwsessions(events, 1800)
    ]
    assert [row[4:] for row in rows] == expected


@pytest.mark.parametrize(
    ("cutoff", "found"), [("1h", 2), ("3601", 1), ("1h 1s", 1), ("60 minutes", 2), ("0.5d", 1)]
)
def test_a_gap_of_the_cutoff_starts_a_session(cutoff, found):
    rows, _ = run_on("user time\na 1000000000\na 1000003600\n", "--cutoff", cutoff, job="sessions")
    assert len(rows) - 1 == found


@pytest.mark.parametrize("cutoff", ["0", "soon", "1h30", "500ms", "-1h"])
def test_an_unclear_cutoff_is_refused(cutoff):
    assert "such as 90s" in run_on("", f"--cutoff={cutoff}", job="sessions", status=2)[1].stderr
