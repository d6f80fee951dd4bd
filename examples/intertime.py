"""The seconds between each user's edits, by secondary sort: no user's edits are held in memory.

Example:
  wikiflow run examples/intertime.py datasets/edits.tsv
"""

from datetime import UTC, datetime
from itertools import pairwise

from wikiflow import opt, run


@opt("inputformat", "rows")
class Mapper:
    def __call__(self, _, row):
        user = int(row["user_id"] or 0)
        if not user:
            self.counters["anonymous edits"] += 1
            return
        time = datetime.strptime(row["timestamp"], "%Y%m%d%H%M%S").replace(tzinfo=UTC)
        seconds = int(time.timestamp())
        yield (user, seconds), seconds


def reducer(user, times):
    for earlier, later in pairwise(times):
        yield user, later - earlier


if __name__ == "__main__":
    run(Mapper, reducer, group_by=1)
