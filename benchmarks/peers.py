"""Each job as a skilled user would write it in the tool they'd otherwise pick.

usage: peers.py NAME OUTPUT INPUT...          (no arguments lists the names)

Each writes a complete result. DuckDB honours PEER_MEMORY (for example 512MB).
"""

import glob
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

PEERS = {}
ISO = "%Y-%m-%dT%H:%M:%SZ"


def peer(function):
    PEERS[function.__name__] = function
    return function


def duck(query, output):
    import duckdb

    with tempfile.TemporaryDirectory() as spill:
        db = duckdb.connect(config={"temp_directory": spill})
        db.execute("SET enable_progress_bar = false")
        if limit := os.environ.get("PEER_MEMORY"):
            db.execute(f"SET memory_limit = '{limit}'")
        options = (
            "" if output.endswith((".csv", ".parquet", ".jsonl")) else "(FORMAT csv, DELIMITER '\t', HEADER)"
        )
        db.execute(f"COPY ({query}) TO '{output}' {options}")


def shell(script, *arguments):
    subprocess.run(
        ["bash", "-o", "pipefail", "-c", script, "-", *arguments],
        check=True,
        env={**os.environ, "LC_ALL": "C"},
    )


@peer
def intertime_duckdb(output, edits):
    duck(
        f"""SELECT user_id, t AS timestamp, epoch(t)::BIGINT - lag(epoch(t)::BIGINT) OVER (PARTITION BY user_id ORDER BY t) AS intertime
             FROM read_csv('{edits}', delim='\t', header=true, columns={{user_id: BIGINT, t: TIMESTAMP}}, timestampformat='%Y%m%d%H%M%S')
             QUALIFY intertime IS NOT NULL""",
        output,
    )


@peer
def intertime_polars(output, edits):
    import polars as pl

    user, time = pl.col("user_id"), pl.col("timestamp")
    (
        pl.scan_csv(edits, separator="\t", schema={"user_id": pl.Int64, "timestamp": pl.String})
        .with_columns(time.str.to_datetime("%Y%m%d%H%M%S", cache=False))
        .sort(user, time)
        .with_columns(intertime=time.diff().dt.total_seconds())
        .filter(user == user.shift())
        .sink_csv(output, separator="\t", datetime_format=ISO)
    )


@peer
def intertime_pipeline(output, edits):
    """GNU sort into a small Python filter."""
    shell(
        'tail -n+2 "$1" | sort -S 200M -k1,2 | "$2" "$3" _gaps - > "$4"',
        edits,
        sys.executable,
        __file__,
        output,
    )


@peer
def _gaps(_):
    from datetime import datetime

    last_user = last_time = None
    for line in sys.stdin:
        user, t = line.split()
        time = datetime.fromisoformat(f"{t[:8]}T{t[8:]}")
        if user == last_user:
            sys.stdout.write(f"{user}\t{t}\t{int((time - last_time).total_seconds())}\n")
        last_user, last_time = user, time


def open_dump(path):
    import indexed_bzip2
    from isal import igzip

    if path.endswith(".bz2"):
        return indexed_bzip2.open(path, parallelization=os.cpu_count())
    return igzip.open(path) if path.endswith(".gz") else open(path, "rb")


def write_gaps(output, events):
    events = sorted(events)
    with open(output, "w", encoding="utf-8") as out:
        out.write("user\ttimestamp\tintertime\n")
        out.writelines(f"{u}\t{t}\t{t - s}\n" for (v, s), (u, t) in pairwise(events) if u == v)


@peer
def intertime_mwxml(output, dump):
    import mwxml

    pages = mwxml.Dump.from_file(open_dump(dump))
    write_gaps(output, ((r.user.text, r.timestamp.unix()) for page in pages for r in page if r.user))


@peer
def intertime_lxml(output, dump):
    from datetime import datetime

    from lxml import etree

    def events():
        for _, revision in etree.iterparse(open_dump(dump), tag="{*}revision", huge_tree=True):
            who = next(revision.iterchildren("{*}contributor"))
            if len(who):
                yield who[0].text, int(datetime.fromisoformat(who.getprevious().text).timestamp())
            revision.getparent().remove(revision)

    write_gaps(output, events())


@peer
def reverts_mwreverts(output, dump):
    import mwreverts
    import mwxml

    with open(output, "w", encoding="utf-8") as out:
        out.write("rev_id\treverted_to\treverted\n")
        for page in mwxml.Dump.from_file(open_dump(dump)):
            revisions = sorted((r.timestamp.unix(), r.id, r.sha1) for r in page)
            for revert in mwreverts.detect((sha1, rev_id) for _, rev_id, sha1 in revisions):
                out.write(f"{revert.reverting}\t{revert.reverted_to}\t{len(revert.reverteds)}\n")


@peer
def revisions_lxml(output, dump):
    import csv

    from lxml import etree

    def by_name(element):
        return {child.tag.rpartition("}")[2]: child for child in element}

    def texts(element):
        return {child.tag.rpartition("}")[2]: child.text for child in element}

    names = "wiki page_id namespace title rev_id parent_id timestamp user_id user_text user_kind minor bytes sha1 comment"
    with open(output, "w", encoding="utf-8", newline="") as out:
        rows = csv.writer(out, delimiter="\t", lineterminator="\n")
        rows.writerow(names.split())
        for _, element in etree.iterparse(open_dump(dump), tag=("{*}dbname", "{*}page"), huge_tree=True):
            if element.tag.endswith("dbname"):
                wiki = element.text
                continue
            page = texts(element)
            for revision in element.iterchildren("{*}revision"):
                parts = by_name(revision)
                who = texts(parts["contributor"])
                rev_id, parent, time, sha1, comment = (
                    parts[name].text if name in parts else None
                    for name in ("id", "parentid", "timestamp", "sha1", "comment")
                )
                user = (None, who["ip"], "ip") if "ip" in who else (who["id"], who["username"], "account")
                minor, size = "true" if "minor" in parts else "false", parts["text"].get("bytes")
                where = wiki, page["id"], page["ns"], page["title"]
                rows.writerow((*where, rev_id, parent, time, *user, minor, size, sha1, comment))
            element.clear()


@peer
def sessions_duckdb(output, edits):
    duck(
        f"""WITH events AS (FROM read_csv('{edits}', delim='\t', header=true, columns={{user_id: BIGINT, t: TIMESTAMP}}, timestampformat='%Y%m%d%H%M%S')),
             marked AS (SELECT *, coalesce(t - lag(t) OVER (PARTITION BY user_id ORDER BY t) >= INTERVAL 1 HOUR, false) AS new FROM events),
             numbered AS (SELECT *, sum(new::INT) OVER (PARTITION BY user_id ORDER BY t) AS session FROM marked)
             SELECT user_id, session, min(t) AS start, max(t) AS "end", count(*) AS events, date_diff('second', min(t), max(t)) AS duration
             FROM numbered GROUP BY user_id, session""",
        output,
    )


@peer
def sessions_any_duckdb(output, table):
    duck(
        f"""WITH events AS (FROM read_csv('{table}', types={{timestamp: TIMESTAMP}}) SELECT user, timestamp AS t),
             marked AS (SELECT *, coalesce(t - lag(t) OVER (PARTITION BY user ORDER BY t) >= INTERVAL 1 HOUR, false) AS new FROM events),
             numbered AS (SELECT *, sum(new::INT) OVER (PARTITION BY user ORDER BY t) AS session FROM marked)
             SELECT user, session, min(t) AS start, max(t) AS "end", count(*) AS events, date_diff('second', min(t), max(t)) AS duration
             FROM numbered GROUP BY user, session""",
        output,
    )


@peer
def sessions_any_polars(output, table):
    import polars as pl

    user, time, row = pl.col("user"), pl.col("timestamp"), pl.col("row")
    new_user = user.ne_missing(user.shift())
    first = new_user | (time.diff().dt.total_seconds() >= 3600)
    number = pl.int_range(pl.len())
    (
        pl.scan_csv(table, separator="\t")
        .with_columns(time.str.to_datetime(ISO, cache=False))
        .sort(user, time)
        .select(
            user.filter(first),
            start=time.filter(first),
            end=time.filter(first.shift(-1, fill_value=True)),
            row=number.filter(first),
            rows=pl.len(),
        )
        .select(
            user,
            "start",
            "end",
            session=number - pl.when(new_user).then(number).forward_fill(),
            events=row.shift(-1).fill_null(pl.col("rows")) - row,
            duration=(pl.col("end") - pl.col("start")).dt.total_seconds(),
        )
        .sink_csv(output, separator="\t", datetime_format=ISO)
    )


@contextmanager
def readable_by_duckdb(path):
    """DuckDB reads gzip and zstd itself. For the rest, the fastest decompressor feeds it through a pipe."""
    if not path.endswith((".bz2", ".xz")):
        yield path
        return
    command = (
        ["xz", "-T0", "-dc", path] if path.endswith(".xz") else [sys.executable, __file__, "_bzcat", path]
    )
    with subprocess.Popen(command, stdout=subprocess.PIPE) as feeder:
        yield f"/dev/fd/{feeder.stdout.fileno()}"


@peer
def _bzcat(path):
    shutil.copyfileobj(open_dump(path), sys.stdout.buffer, 1 << 20)


@peer
def intertime_history_duckdb(output, history):
    columns = {f"c{position}": "VARCHAR" for position in range(1, 71)} | {
        "c4": "TIMESTAMP",
        "c6": "BIGINT",
        "c53": "BIGINT",
    }
    with readable_by_duckdb(history) as path:
        duck(
            f"""SELECT c1 AS wiki, c6 AS user_id, coalesce(c8, c7) AS user_text, if(c6 IS NULL, 'ip', 'account') AS user_kind, c53 AS rev_id, c4 AS timestamp,
                        date_diff('second', lag(c4) OVER (PARTITION BY c1, c6, if(c6 IS NULL, c7, NULL) ORDER BY c4, c53), c4) AS intertime
                 FROM read_csv('{path}', delim='\t', quote='', escape='', header=false, auto_detect=false, columns={columns})
                 WHERE c2 = 'revision' QUALIFY intertime IS NOT NULL""",
            output,
        )


@peer
def intertime_any_duckdb(output, table, key):
    """For any table with this key and an ISO 8601 timestamp."""
    with readable_by_duckdb(table) as path:
        source = (
            f"'{path}'"
            if path.endswith((".parquet", ".jsonl"))
            else f"read_csv('{path}', types={{timestamp: TIMESTAMP}})"
        )
        duck(
            f"""SELECT {key}, timestamp, date_diff('second', lag(timestamp) OVER (PARTITION BY {key} ORDER BY timestamp), timestamp) AS intertime
                 FROM {source} QUALIFY intertime IS NOT NULL""",
            output,
        )


@peer
def intertime_any_polars(output, table, key):
    import polars as pl

    time = pl.col("timestamp")
    if table.endswith((".parquet", ".jsonl")):
        events = pl.scan_parquet(table) if table.endswith(".parquet") else pl.scan_ndjson(table)
    else:
        events = pl.scan_csv(table, separator="," if ".csv" in table else "\t")
    if not table.endswith(".parquet"):
        events = events.with_columns(time.str.to_datetime(ISO, cache=False))
    gaps = (
        events.select(key, time)
        .sort(key, time)
        .with_columns(intertime=time.diff().dt.total_seconds())
        .filter(pl.col(key) == pl.col(key).shift())
    )
    if output.endswith((".parquet", ".jsonl")):
        return gaps.sink_parquet(output) if output.endswith(".parquet") else gaps.sink_ndjson(output)
    compression = {"gz": "gzip", "zst": "zstd"}.get(output.rpartition(".")[2], "uncompressed")
    return gaps.sink_csv(
        output,
        separator="," if ".csv" in output else "\t",
        datetime_format=ISO,
        compression=compression,
    )


@peer
def sample_shuf(output, table):
    shell('(head -1 "$1"; shuf -n 100000 "$1") > "$2"', table, output)


@peer
def sample_per_duckdb(output, table):
    rows = f"SELECT *, random() AS lot FROM read_csv('{table}', delim='\t', types={{timestamp: VARCHAR}})"
    lucky = "row_number() OVER (PARTITION BY user ORDER BY lot) <= 3"
    duck(f"SELECT * EXCLUDE (lot) FROM ({rows}) QUALIFY {lucky}", output)


@peer
def sample_per_polars(output, table):
    import polars as pl

    lucky = pl.int_range(pl.len()).shuffle().over("user") < 3
    pl.scan_csv(table, separator="\t").filter(lucky).sink_csv(output, separator="\t")


@peer
def cat_duckdb(output, table):
    duck(f"FROM '{table}'", output)


@peer
def cat_polars(output, table):
    import polars as pl

    pl.scan_parquet(table).sink_csv(output, separator="\t", datetime_format=ISO)


def fitted_gaps(table):
    """The positive gaps' logarithms, the number of zeros, and a mixture fitted to a sample."""
    import numpy as np
    import polars as pl
    from sklearn.mixture import GaussianMixture

    gaps = pl.read_csv(table, separator="\t", columns=["intertime"]).to_series().to_numpy()
    logs = np.log2(gaps[gaps > 0], dtype=np.float32)
    sample = np.random.default_rng(0).choice(logs, 50_000)
    return logs, gaps.size - logs.size, GaussianMixture(2, random_state=0).fit(sample[:, None])


@peer
def fit_sklearn(output, table):
    import json

    logs, zeros, mixture = fitted_gaps(table)
    with open(output, "w") as out:
        json.dump({"gaps": logs.size, "zero_gaps": zeros, "means": mixture.means_.ravel().tolist()}, out)


@peer
def plot_matplotlib(output, table):
    import numpy as np
    from matplotlib.figure import Figure

    logs, _, mixture = fitted_gaps(table)
    heights, edges = np.histogram(logs, 120, (0, 30), density=True)
    axes = Figure().subplots()
    axes.stairs(heights, edges, fill=True)
    axes.plot(edges, np.exp(mixture.score_samples(edges[:, None])))
    axes.figure.savefig(output, dpi=150)


@peer
def stream_sort(output, table, reducer):
    shell(f'sort -S 400M -k1,1n -k2,2n "$1" | {reducer} > "$2"', table, output)


@peer
def decompress_only(_, dump):
    """The floor for any job on this file."""
    if dump.endswith(".7z"):
        shell('7z x -so "$1" > /dev/null', dump)
        return
    with open_dump(dump) as file:
        while file.read(1 << 20):
            pass


@peer
def ipcount_duckdb(output, log):
    duck(
        f"""SELECT split_part(line, ' ', 1) AS ip, count(*) AS count
             FROM read_csv('{log}', delim='\x01', quote='', escape='', header=false, auto_detect=false, columns={{line: VARCHAR}})
             GROUP BY 1 ORDER BY 2 DESC, 1""",
        output,
    )


@peer
def ipcount_polars(output, log):
    import polars as pl

    (
        pl.scan_csv(
            log,
            separator=" ",
            has_header=False,
            quote_char=None,
            schema={"ip": pl.String},
            truncate_ragged_lines=True,
            extra_columns="ignore",
        )
        .group_by("ip")
        .len("count")
        .sort("count", "ip", descending=[True, False])
        .sink_csv(output, separator="\t")
    )


@peer
def ipcount_awk(output, log):
    shell(
        """mawk '{n[$1]++} END {for (ip in n) print ip "\t" n[ip]}' "$1" | sort -k2,2nr > "$2" """,
        log,
        output,
    )


@peer
def ipcount_json_duckdb(output, log):
    duck(
        f"""SELECT request.client_ip AS ip, count(*) AS count FROM read_ndjson('{log}', columns={{request: 'STRUCT(client_ip VARCHAR)'}})
             GROUP BY 1 ORDER BY 2 DESC, 1""",
        output,
    )


@peer
def join_duckdb(output, edits, users, key="user_id"):
    duck(
        f"FROM read_csv('{edits}', delim='\t') e JOIN read_csv('{users}', delim='\t') u USING ({key})", output
    )


@peer
def join_polars(output, edits, users, key="user_id"):
    import polars as pl

    pl.scan_csv(edits, separator="\t").join(pl.scan_csv(users, separator="\t"), on=key).sink_csv(
        output, separator="\t"
    )


@peer
def tfidf_duckdb(output, docs):
    duck(
        f"""WITH docs AS (FROM read_csv('{docs}', delim='\t', quote='')),
             counts AS (SELECT doc, term, count(*) AS n FROM (SELECT doc, unnest(string_split(lower(text), ' ')) AS term FROM docs) GROUP BY ALL),
             sizes AS (SELECT doc, sum(n) AS size FROM counts GROUP BY doc),
             spread AS (SELECT term, ln((SELECT count(*) FROM sizes) / count(*)) AS idf FROM counts GROUP BY term)
             SELECT term, doc, n / size * idf AS tfidf FROM counts JOIN sizes USING (doc) JOIN spread USING (term)""",
        output,
    )


@peer
def tfidf_polars(output, docs):
    import polars as pl

    if docs.endswith(".txt"):
        texts = {path.name: path.read_text("utf-8").strip() for path in map(Path, glob.glob(docs))}
        table = pl.LazyFrame({"doc": list(texts), "text": list(texts.values())})
    else:
        table = pl.scan_csv(docs, separator="\t", quote_char=None)
    counts = (
        table.select("doc", term=pl.col("text").str.to_lowercase().str.split(" "))
        .with_columns(size=pl.col("term").list.len())
        .explode("term")
        .group_by("doc", "size", "term")
        .len("n")
        .collect()
    )
    spread = counts.group_by("term").agg(idf=(counts["doc"].n_unique() / pl.len()).log())
    (
        counts.lazy()
        .join(spread.lazy(), on="term")
        .select("term", "doc", tfidf=pl.col("n") / pl.col("size") * pl.col("idf"))
        .sink_csv(output, separator="\t")
    )


@peer
def tfidf_sklearn(output, docs):
    import polars as pl
    from sklearn.feature_extraction.text import TfidfVectorizer

    frame = pl.read_csv(docs, separator="\t", quote_char=None)
    vectorizer = TfidfVectorizer()
    scores = vectorizer.fit_transform(frame["text"]).tocoo()
    terms = pl.Series(vectorizer.get_feature_names_out().tolist())
    pl.DataFrame(
        {"term": terms.gather(scores.col), "doc": frame["doc"].gather(scores.row), "tfidf": scores.data}
    ).write_csv(output, separator="\t")


@peer
def wordcount_loop(output, docs):
    """The floor for a Python mapper: its generator feeding one dict, with no framework."""

    def mapper(key, value):
        for word in value.split():
            yield word, 1

    counts = {}
    for path in glob.glob(docs):
        with open(path, encoding="utf-8") as lines:
            for number, line in enumerate(lines):
                for word, n in mapper(number, line):
                    counts[word] = counts.get(word, 0) + n
    with open(output, "w", encoding="utf-8") as out:
        out.writelines(f"{word}\t{n}\n" for word, n in sorted(counts.items()))


@peer
def wordcount_mrjob(output, docs):
    job = os.path.join(os.path.dirname(os.path.abspath(__file__)), "mrjob_wordcount.py")
    shell('"$1" "$2" -q -r local "$3" > "$4"', sys.executable, job, docs, output)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit("\n".join(name for name in PEERS if not name.startswith("_")))
    PEERS[sys.argv[1]](*sys.argv[2:])
