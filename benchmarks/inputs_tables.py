"""Seeded workloads for the table readers."""

from pathlib import Path

import numpy as np
import polars as pl

FIRST, LAST = 1_670_000_000, 1_701_000_000
BATCH_ROWS = 250_000
HISTORY_WIDTH = 70


def _events(rng: np.random.Generator, rows: int) -> pl.DataFrame:
    """Edits in bursts per user, in time order, with a few user and page events among them."""
    burst = np.cumsum(rng.random(rows) < 0.35)
    users = np.exp(rng.uniform(0, np.log(max(rows // 4, 50)), burst[-1] + 1)).astype(np.int64)
    frame = pl.DataFrame(
        {
            "burst": burst,
            "start": rng.integers(FIRST, LAST, burst[-1] + 1)[burst],
            "gap": np.exp(rng.normal(4.4, 1.4, rows)).astype(np.int64),
            "user": users[burst] * 7919 % 49_999_991 + 1,
            "page": rng.integers(1, max(rows // 5, 20), rows),
            "entity": rng.choice(["revision", "user", "page"], rows, p=[0.9, 0.04, 0.06]),
        }
    )
    at = pl.from_epoch(pl.col("start") + pl.col("gap").cum_sum().over("burst"))
    return frame.with_columns(at=at).sort("at", maintain_order=True).with_row_index("rev", 1_100_000_000)


def _history_columns() -> list[pl.Expr]:
    user, page, rev = pl.col("user"), pl.col("page"), pl.col("rev").cast(pl.Int64)
    account, is_revision = user % 5 != 0, pl.col("entity") == "revision"
    address = pl.concat_str([user // 223**place % 223 + 1 for place in range(4)], separator=".")
    name = pl.when(account).then(pl.format("Editor Ñ{}", user)).otherwise(address)
    bot = pl.when(account & (user % 13 == 1)).then(pl.lit("name,group"))
    long_ago, title = pl.lit("2011-12-30 00:06:00.0"), pl.format("Topic_{}_(disambiguation)", page)
    sha1 = pl.concat_str([rev.hash(seed).cast(pl.String).str.slice(1, 16) for seed in (1, 2)]).str.head(31)
    false, true = pl.lit(False), pl.lit(True)
    by_position = {
        1: pl.lit("benchwiki"),
        2: pl.col("entity"),
        3: pl.lit("create"),
        4: pl.col("at").dt.strftime("%Y-%m-%d %H:%M:%S.0"),
        5: pl.format('/* Section {} */ fixed "link" per [[WP:MOS]]\\n→ done', rev % 977),
        6: pl.when(account).then(user),
        7: name,
        8: pl.when(account).then(name),
        **dict.fromkeys((11, 12), pl.when(account).then(pl.lit("extendedconfirmed"))),
        **dict.fromkeys((13, 14), bot),
        15: account,
        16: false,
        17: false,
        18: ~account,
        22: rev % 9973,
        23: pl.col("gap"),
        24: page,
        **dict.fromkeys((19, 20, 21), pl.when(account).then(long_ago)),
        25: title,
        26: title,
        27: page % 7 // 4,
        28: true,
        29: page % 7 // 4,
        30: true,
        31: false,
        32: false,
        33: long_ago,
        34: long_ago,
        35: rev % 499,
        36: rev % 99_991,
    }
    revision = {53: rev, 54: rev // 2, 55: rev % 4 == 0, 58: rev % 90_000, 59: rev % 199 - 99, 60: sha1}
    revision |= dict.fromkeys((57, 63, 65, 68, 69), false) | {70: pl.lit("wikieditor")}
    by_position |= {place: pl.when(is_revision).then(value) for place, value in revision.items()}
    empty = pl.lit(None, pl.String)
    return [by_position.get(place, empty).alias(str(place)) for place in range(1, HISTORY_WIDTH + 1)]


def write_mediawiki_history(path: Path, scale: float = 1.0, seed: int = 2027) -> None:
    """The 70-column layout, uncompressed. Scale 1 is 4 million events in about 1.9 GB."""
    events = _events(np.random.default_rng(seed), max(int(4e6 * scale), 100))
    with open(path, "wb") as file:
        for batch in events.iter_slices(BATCH_ROWS):
            batch.select(_history_columns()).write_csv(
                file, separator="\t", include_header=False, quote_style="never"
            )
