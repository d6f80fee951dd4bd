"""datasets/edits.tsv: who edited which page when, as a query on a wiki's database gives it."""

import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

USERS, PAGES = 60, 150
START, END = datetime(2025, 1, 1, tzinfo=UTC), datetime(2026, 1, 1, tzinfo=UTC)


def _times(rng: random.Random) -> list[datetime]:
    """Bursts of edits a minute or two apart, with about a day between bursts."""
    times = [START + (END - START) * rng.random() * 0.8]
    for _ in range(int(rng.lognormvariate(3, 1))):
        log2_gap = rng.gauss(6.8, 2.0) if rng.random() < 0.75 else rng.gauss(16.4, 1.9)
        times.append(times[-1] + timedelta(seconds=1 + int(2**log2_gap)))
    return [time for time in times if time < END]


def write(folder: Path) -> None:
    rng = random.Random(6)
    users = rng.sample(range(1, 50_000), USERS)
    edits = sorted((time, user, int(PAGES ** rng.random())) for user in users for time in _times(rng))
    rows = (
        f"{rev_id}\t{page}\t{user}\t{time:%Y%m%d%H%M%S}\n"
        for rev_id, (time, user, page) in enumerate(edits, 1)
    )
    (folder / "edits.tsv").write_text("rev_id\tpage_id\tuser_id\ttimestamp\n" + "".join(rows))
