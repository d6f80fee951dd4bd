"""datasets/users.tsv: a name and a cohort for most of the users in edits.tsv."""

import csv
import random
from pathlib import Path

SYLLABLES = [
    "an",
    "bel",
    "cor",
    "da",
    "el",
    "fi",
    "gun",
    "ha",
    "is",
    "jo",
    "ké",
    "lu",
    "mar",
    "ño",
    "ri",
    "sa",
]


def write(folder: Path) -> None:
    draw = random.Random(4)
    with open(folder / "edits.tsv", encoding="utf-8") as edits:
        ids = sorted({int(row["user_id"]) for row in csv.DictReader(edits, delimiter="\t")})
    lines = [
        f"{user}\t{''.join(draw.choices(SYLLABLES, k=3)).title()}\t{2004 + 21 * rank // len(ids)}\n"
        for rank, user in enumerate(ids)
        if draw.random() < 0.9
    ]
    (folder / "users.tsv").write_text("user_id\tname\tcohort\n" + "".join(lines), encoding="utf-8")
