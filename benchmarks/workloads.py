"""What is measured, beside which peers, and how their results are compared."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Peer:
    name: str  # in peers.py
    arguments: tuple = ()
    compared: str | None = None  # SQL over its output, where that differs from the workload's
    header: str | None = None  # its columns, if it writes no header
    slow: bool = False  # takes minutes: run once, and not under --quick
    environment: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Workload:
    name: str
    command: str  # after `wikiflow`, and before the inputs
    inputs: tuple
    peers: tuple
    compared: str  # SQL for the values that must agree, as a multiset of rows
    target: float = 1.0  # times as fast as the fastest peer
    output: str = "out.tsv"
    header: str | None = None
    interface: str = "command"  # or "pipe", "stdout", "yaml", "python"


GAPS = "timestamp::TIMESTAMP, intertime"
BY_ID, BY_NAME = f"user_id, {GAPS}", f"user_text, {GAPS}"
_DUMP_GAPS = "user, make_timestamp(timestamp::BIGINT * 1000000), intertime"
_PIPELINE = Peer(
    "intertime_pipeline",
    compared="user_id, strptime(t, '%Y%m%d%H%M%S'), intertime",
    header="user_id,t,intertime",
    slow=True,
)
_LOOP = Peer("wordcount_loop", header="word,count")
_MRJOB = Peer(
    "wordcount_mrjob", compared="('\"' || word || '\"')::JSON ->> '$', count", header="word,count", slow=True
)
_SCORES = "term, doc, round(tfidf::DOUBLE * 1e6 + 0.123456)"


_SESSIONS = 'session, start::TIMESTAMP, "end"::TIMESTAMP, events, duration'


def _words(name, program, peer, target, docs="docs.tsv"):
    command = shlex.join(["run", str(ROOT / program)])
    return Workload(name, command, (docs,), (peer,), "word, count", target, header="word,count")


TARGETS = [
    Workload("intertime, edits.tsv", "run intertime", ("edits.tsv",), (Peer("intertime_duckdb"), Peer("intertime_polars"), _PIPELINE), BY_ID, 3),
    Workload("intertime, edits.tsv, --memory 256M", "run intertime --memory 256M", ("edits.tsv",), (Peer("intertime_duckdb"),), BY_ID, 2),
    Workload("intertime, text keys and ISO times", "run intertime", ("named-edits.tsv",), (Peer("intertime_any_duckdb", ("user_text",)),), BY_NAME, 2),
    Workload("intertime, stub.xml.gz", "run intertime", ("stub.xml.gz",), (Peer("intertime_lxml", compared=_DUMP_GAPS, slow=True), Peer("intertime_mwxml", compared=_DUMP_GAPS, slow=True)), BY_NAME, 15),
    Workload("intertime, full history, bz2", "run intertime", ("history.xml.bz2",), (Peer("decompress_only", compared=""),), "", 1 / 1.3),
    Workload("intertime, full history, 7z", "run intertime", ("history.xml.7z",), (Peer("decompress_only", compared=""),), "", 1 / 1.3),
    Workload("intertime, full history eight times, bz2", "run intertime", ("eightfold-history.bz2",), (Peer("decompress_only", compared=""),), "", 1 / 1.3),
    Workload("intertime, full history eight times, 7z", "run intertime", ("eightfold-history.xml.7z",), (Peer("decompress_only", compared=""),), "", 1 / 1.3),
    Workload("intertime, mediawiki_history", "run intertime", ("mediawiki-history.tsv",), (Peer("intertime_history_duckdb"),), f"user_id, rev_id, {BY_NAME}", 2),
    Workload("intertime, mediawiki_history, bz2", "run intertime", ("monthly-history.tsv.bz2",), (Peer("intertime_history_duckdb"),), f"user_id, rev_id, {BY_NAME}", 2),
    Workload("intertime, Parquet", "run intertime", ("edits.parquet",), (Peer("intertime_any_duckdb", ("user_id",)),), BY_ID, 2),
    Workload("sessions, edits.tsv", "run sessions", ("edits.tsv",), (Peer("sessions_duckdb"),), f"user_id, {_SESSIONS}", 2),
    Workload("reverts, stub.xml.gz", "run reverts", ("reverted-stub.xml.gz",), (Peer("reverts_mwreverts", slow=True),), "rev_id, reverted_to, reverted", 100),
    Workload("ipcount, access.log", "run ipcount", ("access.log",), (Peer("ipcount_polars"), Peer("ipcount_duckdb"), Peer("ipcount_awk", header="ip,count", slow=True)), "ip, count", 2),
    Workload("ipcount, access.log.gz", "run ipcount", ("access.log.gz",), (Peer("ipcount_polars"), Peer("ipcount_duckdb")), "ip, count", 1.3),
    Workload("join, edits.tsv with users.tsv", "run join --on user_id", ("edits.tsv", "users.tsv"), (Peer("join_polars"), Peer("join_duckdb")), "user_id, timestamp, name, cohort", 1.5),
    Workload("join, both sides over 512 MB", "run join --on rev_id --memory 512M", ("left.tsv", "right.tsv"), (Peer("join_duckdb", ("rev_id",), environment={"PEER_MEMORY": "512MiB"}),), "rev_id, title, bytes, model, score", 1.5),
    Workload("tfidf, docs.tsv", "run tfidf", ("docs.tsv",), (Peer("tfidf_polars"), Peer("tfidf_duckdb"), Peer("tfidf_sklearn", compared="", slow=True)), _SCORES, 2),
    _words("word count, sumreducer", "examples/wordcount.py", _LOOP, 3),
    _words("word count, own combiner", "benchmarks/programs/wordcount_own_combiner.py", _LOOP, 2),
    _words("word count, no combiner", "benchmarks/programs/wordcount_no_combiner.py", _MRJOB, 10),
    Workload("sample of 100,000", "sample -n 100000", ("intertimes.tsv",), (Peer("sample_shuf"),), "1", 2),
]  # fmt: skip


def _shape(name, table="visits-plain-6e6.tsv", polars=True, **more):
    duckdb = Peer("intertime_any_duckdb", ("user",), slow="*" in table)
    peers = [duckdb, Peer("intertime_any_polars", ("user",))][: 1 + polars]
    return Workload(name, "run intertime", (table,), tuple(peers), f"user, {GAPS}", **more)


def _sessions(name, table):
    peers = Peer("sessions_any_duckdb"), Peer("sessions_any_polars")
    return Workload(f"sessions, {name}", "run sessions", (table,), peers, f"user, {_SESSIONS}")


def _join(name, *tables):
    peers = Peer("join_polars", ("user",)), Peer("join_duckdb", ("user",), slow="*" in tables[0])
    compared = "user, timestamp::TIMESTAMP, name, cohort"
    return Workload(f"join, {name}", "run join --on user", tables, peers, compared)


_PAIRING = """mawk '$1 == user {print $0 "\\t" time} {user = $1; time = $2}'"""
_STREAM = (
    f"stream --key-fields 2 --partition-by=-k1,1n --sort-by='-k1,1n -k2,2n' --reducer {shlex.quote(_PAIRING)}"
)
_REVISIONS = "wiki, page_id, namespace, title, rev_id, parent_id, timestamp, user_id, user_text, user_kind, minor, bytes, sha1, comment"

SHAPES = [
    _shape("1,000 rows", "visits-plain-1e3.tsv"),
    _shape("6 M rows"),
    _shape("30 M rows", "visits-plain-30e6.tsv"),
    _shape("through YAML", interface="yaml"),
    _shape("through Python", interface="python"),
    _shape("from a pipe", polars=False, interface="pipe"),
    _shape("5,000 files", "many-tables/*.tsv"),
    *(_shape(f"from .{end}", f"visits-plain-6e6.tsv.{end}", end in ("gz", "zst")) for end in ("gz", "zst", "xz", "bz2")),
    _shape("from JSON lines", "visits-plain-6e6.jsonl"),
    _shape("from wide, quoted CSV", "visits-wide-6e6.csv"),
    *(_shape(f"to .{end}", output=f"out.{end}") for end in ("csv", "jsonl", "parquet", "tsv.gz", "tsv.zst")),
    _shape("non-Latin keys", "visits-non-latin-6e6.tsv"),
    _shape("all keys distinct", "visits-distinct-6e6.tsv"),
    _shape("one key with half the rows", "visits-one-key-6e6.tsv"),
    _shape("sorted input", "visits-sorted-6e6.tsv"),
    _shape("reversed input", "visits-reversed-6e6.tsv"),
    Workload("ipcount, 5,000 files", "run ipcount", ("many-logs/*.log",), (Peer("ipcount_polars"), Peer("ipcount_duckdb")), "ip, count"),
    Workload("ipcount, JSON lines with IPv6", "run ipcount", ("caddy.jsonl",), (Peer("ipcount_json_duckdb"),), "ip, count"),
    _sessions("non-Latin keys", "visits-non-latin-6e6.tsv"),
    _sessions("one key with half the rows", "visits-one-key-6e6.tsv"),
    _join("non-Latin keys", "visits-non-latin-6e6.tsv", "people-non-latin.tsv"),
    _join("one key with half the rows", "visits-one-key-6e6.tsv", "people-one-key.tsv"),
    _join("5,000 files", "many-tables/*.tsv", "people-plain.tsv"),
    Workload("tfidf, Cyrillic text", "run tfidf", ("cyrillic-docs.tsv",), (Peer("tfidf_polars"),), _SCORES),
    Workload("tfidf, 5,000 files", "run tfidf", ("many-docs/*.txt",), (Peer("tfidf_polars"),), _SCORES),
    _words("word count, 5,000 files", "examples/wordcount.py", _LOOP, 1, "many-docs/*.txt"),
    Workload("revisions", "run revisions", ("short-stub.xml",), (Peer("revisions_lxml"),), _REVISIONS),
    Workload("cat, Parquet", "cat", ("gaps.parquet",), (Peer("cat_polars"), Peer("cat_duckdb")), f"user, {GAPS}", interface="stdout"),
    Workload("sample, a table with no run record", "sample -n 100000", ("edits.tsv",), (Peer("sample_shuf"),), "1"),
    Workload("sample --per", "sample -n 3 --per user", ("gaps.tsv",), (Peer("sample_per_polars"), Peer("sample_per_duckdb")), "user"),
    Workload("fit", "fit --components 2 --json", ("intertimes.tsv",), (Peer("fit_sklearn"),), "gaps, zero_gaps", output="out.json", interface="stdout"),
    Workload("plot", "plot --components 2", ("intertimes.tsv",), (Peer("plot_matplotlib"),), "", output="out.png"),
    Workload("stream, numeric key fields", _STREAM, ("short-edits.tsv",), (Peer("stream_sort", (_PAIRING,), header="user,t,previous"),), "user, t, previous", header="user,t,previous"),
]  # fmt: skip

SUITES = {"targets": TARGETS, "shapes": SHAPES}
