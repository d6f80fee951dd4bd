"""Seeded inputs unlike those of the targets: other sizes, layouts, alphabets, orders and skews."""

import numpy as np
import polars as pl
from inputs_targets import ipv4

ISO = "%Y-%m-%dT%H:%M:%SZ"


def visits(rng, rows):
    """A year of visits in time order, by users whose activity is log-normal."""
    weights = rng.lognormal(0, 1.5, max(rows // 30, 10))
    return pl.DataFrame(
        {
            "user": rng.choice(weights.size, rows, p=weights / weights.sum()) * 13 + 1000,
            "timestamp": np.sort(rng.integers(1_700_000_000, 1_731_536_000, rows)),
        }
    ).with_columns(pl.from_epoch("timestamp"))


def non_latin(frame):
    names = pl.Series(["Участник:Пётр ", "利用者・山田", "مستخدم ", "सदस्य "])
    return frame.with_columns(user=names.gather(frame["user"] % 4) + frame["user"].cast(pl.String))


def wide(frame):
    number = pl.int_range(pl.len())
    notes = {f"note{n}": pl.format('said "item {}", then left', number * n % 9973) for n in range(1, 7)}
    return frame.with_columns(
        **notes, **{f"count{n}": number % (n * 31) for n in range(1, 21)}, text=pl.lit("two\nlines")
    )


SHAPES = {
    "plain": lambda frame: frame,
    "non-latin": non_latin,
    "wide": lambda frame: wide(frame.head(frame.height // 4)),
    "distinct": lambda frame: frame.with_columns(user=pl.int_range(1, pl.len() + 1).shuffle(1)),
    "one-key": lambda frame: frame.with_columns(
        user=pl.when(pl.int_range(pl.len()) % 2 == 0).then(77).otherwise("user")
    ),
    "sorted": lambda frame: frame.sort("user", "timestamp"),
    "reversed": lambda frame: frame.sort("user", "timestamp", descending=True),
}


def write_visits(rng, path, rows, shape="plain"):
    frame = SHAPES[shape](visits(rng, rows))
    if ".jsonl" in path.name:
        frame.with_columns(pl.col("timestamp").dt.strftime(ISO)).write_ndjson(path)
    else:
        frame.write_csv(path, separator="," if ".csv" in path.name else "\t", datetime_format=ISO)


def write_many(folder, source, files, header):
    """The lines of a file, dealt out over many."""
    lines = source.read_bytes().splitlines(keepends=True)
    top = lines.pop(0) if header else b""
    folder.mkdir()
    for number, part in enumerate(np.array_split(np.arange(len(lines)), files)):
        (folder / f"{number:04}{source.suffix}").write_bytes(top + b"".join(lines[n] for n in part))


def write_people(path, visits_path):
    """A row for each user of some visits."""
    users = pl.read_csv(visits_path, separator="\t", columns=["user"]).unique(maintain_order=True)
    number = pl.int_range(pl.len())
    users.with_columns(name=pl.format("Person {}", number), cohort=2002 + number % 25).write_csv(
        path, separator="\t"
    )


def write_cyrillic(path, docs_path):
    """The same documents in another alphabet, with a capital for one of its letters."""
    latin, cyrillic = "etaoinshrdlcumwfgypbvkéö", "етаоинсхрдлцуМшфгыпбвкэю"
    text = pl.col("text").str.replace_many(list(latin), list(cyrillic))
    pl.read_csv(docs_path, separator="\t").with_columns(text).write_csv(path, separator="\t")


def write_texts(folder, docs_path, files):
    """The documents' texts, a few to a file."""
    texts = pl.read_csv(docs_path, separator="\t")["text"].to_list()
    folder.mkdir()
    for number in range(min(files, len(texts))):
        (folder / f"{number:04}.txt").write_text(" ".join(texts[number::files]) + "\n", encoding="utf-8")


def write_caddy_log(rng, path, rows):
    frame = visits(rng, rows)
    user = pl.col("user")
    client = (
        pl.when(user % 3 == 0)
        .then(pl.format("2001:db8:{}::{}", user % 9973 + 1, user % 97 + 1))
        .otherwise(ipv4(user))
    )
    request = pl.struct(
        remote_ip=pl.lit("10.0.0.1"),
        client_ip=client,
        method=pl.lit("GET"),
        uri=pl.format("/item/{}", user % 4999),
    )
    frame.select(
        level=pl.lit("info"),
        ts=pl.col("timestamp").dt.epoch("s") + 0.25,
        logger=pl.lit("http.log.access"),
        msg=pl.lit("handled request"),
        request=request,
        status=200,
    ).write_ndjson(path)
