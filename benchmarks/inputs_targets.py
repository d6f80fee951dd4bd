"""The seeded workloads that the speed targets are stated on."""

import numpy as np
import polars as pl

FIRST, LAST = 1_010_000_000, 1_790_000_000  # 2002 to 2026


def skewed(rng, size, distinct):
    """Ranks below `distinct` whose frequency falls as 1/rank."""
    return np.exp(rng.uniform(0, np.log(distinct), size)).astype(np.int64)


def ipv4(numbers):
    mixed = (numbers * 2654435761) % 2**32
    return pl.concat_str([(mixed // 256**i % 223 + 1).cast(pl.String) for i in range(4)], separator=".")


def edits(rng, rows):
    """Edits in bursts per user, ordered by page and time as dumps are."""
    burst = np.cumsum(rng.random(rows) < 0.35)
    starts = rng.integers(FIRST, LAST, burst[-1] + 1)
    users = skewed(rng, burst[-1] + 1, max(rows // 4, 50)) * 7919 % 49_999_991 + 1
    gaps = np.exp(rng.normal(4.4, 1.4, rows)).astype(np.int64)
    frame = pl.DataFrame(
        {
            "burst": burst,
            "gap": gaps,
            "start": starts[burst],
            "user_id": users[burst],
            "page_id": skewed(rng, rows, max(rows // 5, 20)) + rng.integers(0, 2000, rows),
        }
    )
    return (
        frame.with_columns(at=pl.from_epoch(pl.col("start") + pl.col("gap").cum_sum().over("burst")))
        .sort("at", maintain_order=True)
        .with_row_index("rev_id", 1)
        .sort("page_id", "rev_id")
    )


def write_tsv(rng, path, rows):
    edits(rng, rows).select("user_id", timestamp=pl.col("at").dt.strftime("%Y%m%d%H%M%S")).write_csv(
        path, separator="\t"
    )


def write_text_keys(path, edits_path):
    """The same edits, with names for ids and ISO 8601 times."""
    user = pl.col("user_id").cast(pl.Int64)
    pl.scan_csv(edits_path, separator="\t", infer_schema=False).select(
        user_text=pl.when(user % 5 == 0).then(ipv4(user)).otherwise(pl.format("Editor Ñ{}", user)),
        timestamp=pl.col("timestamp").str.to_datetime("%Y%m%d%H%M%S", cache=False),
    ).sink_csv(path, separator="\t", datetime_format="%Y-%m-%dT%H:%M:%SZ")


def write_large_side(path, rows, side):
    """One of two shuffled tables of revisions, each larger than the budget, that share nine in ten ids."""
    rev, first = pl.col("rev_id"), 1 if side == "left" else rows // 10
    if side == "left":
        columns = {"title": pl.format("Topic {} and more", rev * 31 % 999_983), "bytes": rev % 90_000}
    else:
        columns = {"model": pl.format("damaging-0.5.{}", rev % 7), "score": rev % 1000}
    pl.select(rev_id=pl.int_range(first, first + rows).shuffle(first)).with_columns(**columns).write_csv(
        path, separator="\t"
    )


def write_stub(rng, path, rows, reverts=False):
    user, page, rev = pl.col("user_id"), pl.col("page_id"), pl.col("rev_id").cast(pl.Int64)
    who = (
        pl.when(user % 5 == 0)
        .then(pl.format("        <ip>{}</ip>\n", ipv4(user)))
        .otherwise(pl.format("        <username>Editor Ñ{}</username>\n        <id>{}</id>\n", user, user))
    )
    # One edit in ten restores the text before the last, for the reverts job to find.
    content = pl.when(reverts & (rev % 10 == 0)).then(rev.shift(2).fill_null(0)).otherwise(rev)
    sha = pl.concat_str([content.hash(i).cast(pl.String).str.slice(1, 16) for i in (1, 2)]).str.slice(0, 31)
    head = pl.format(
        "  <page>\n    <title>Topic {} &amp; more</title>\n    <ns>{}</ns>\n    <id>{}</id>\n",
        page,
        page % 7 // 4,
        page,
    )
    # As in a real history, a page's first revision has no parent. Otherwise the dump would be refused as partial.
    parent = (
        pl.when(page.is_first_distinct())
        .then(pl.lit(""))
        .otherwise(pl.format("      <parentid>{}</parentid>\n", rev // 2 + 1))
    )
    body = pl.format(
        "    <revision>\n      <id>{}</id>\n{}      <timestamp>{}</timestamp>\n"
        "      <contributor>\n{}      </contributor>\n      <comment>/* Section {} */ fixed &quot;link&quot; per [[WP:MOS]]</comment>\n"
        "      <origin>{}</origin>\n      <model>wikitext</model>\n      <format>text/x-wiki</format>\n"
        '      <text bytes="{}" sha1="{}" location="tt:{}" id="{}" />\n      <sha1>{}</sha1>\n    </revision>',
        rev,
        parent,
        pl.col("at").dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        who,
        rev % 977,
        rev,
        rev % 90_000,
        sha,
        rev,
        rev,
        sha,
    )
    text = pl.concat_str(
        pl.when(page.is_first_distinct()).then(head).otherwise(pl.lit("")),
        body,
        pl.when(page.is_last_distinct()).then(pl.lit("\n  </page>")).otherwise(pl.lit("")),
    )
    with open(path, "wb") as out:
        out.write(
            b'<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" version="0.11" xml:lang="en">\n'
            b"  <siteinfo>\n    <sitename>Bench</sitename>\n    <dbname>benchwiki</dbname>\n    <namespaces>\n"
            b'      <namespace key="0" case="first-letter" />\n      <namespace key="1" case="first-letter">Talk</namespace>\n'
            b"    </namespaces>\n  </siteinfo>\n"
        )
        out.flush()
        edits(rng, rows).select(text).write_csv(out, include_header=False, quote_style="never")
        out.write(b"</mediawiki>\n")


def write_log(rng, path, rows):
    frame = pl.DataFrame(
        {
            "ip": skewed(rng, rows, rows // 5),
            "url": skewed(rng, rows, 10**6),
            "t": np.sort(rng.integers(LAST - 86400, LAST, rows)),
            "n": rng.integers(200, 90_000, rows),
        }
    )
    frame.select(
        pl.format(
            '{} - - [{} +0000] "GET /wiki/Topic_{} HTTP/1.1" 200 {} "https://example.org/wiki/Topic_{}" '
            '"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/1{}.0.0.0 Safari/537.36"',
            ipv4(pl.col("ip")),
            pl.from_epoch("t").dt.strftime("%d/%b/%Y:%H:%M:%S"),
            "url",
            "n",
            pl.col("n") % 999,
            pl.col("ip") % 40,
        )
    ).write_csv(path, include_header=False, quote_style="never")


def write_docs(rng, path, docs):
    lengths = np.exp(rng.normal(5.2, 0.9, docs)).astype(np.int64) + 1
    letters = np.array(list("etaoinshrdlcumwfgypbvkéö"))
    words = pl.Series(
        ["".join(rng.choice(letters, 2 + int(np.log(rank + 1) / 2) + rank % 3)) for rank in range(400_000)]
    )
    frame = pl.DataFrame(
        {
            "doc": np.repeat(np.arange(docs), lengths),
            "word": words.gather(skewed(rng, lengths.sum(), len(words))),
        }
    )
    frame.group_by("doc", maintain_order=True).agg(text=pl.col("word").str.join(" ")).write_csv(
        path, separator="\t"
    )


def write_users(rng, path, edits_path):
    ids = pl.scan_csv(edits_path, separator="\t").select(pl.col("user_id").unique().sort()).collect()
    ids.sample(fraction=0.9, shuffle=True, seed=int(rng.integers(2**31))).with_columns(
        name=pl.format("Editor {}", "user_id"), cohort=2002 + pl.col("user_id") % 25
    ).write_csv(path, separator="\t")
