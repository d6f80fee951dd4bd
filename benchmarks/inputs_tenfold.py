"""Write ten copies of an input as one file, each with other keys: users, documents or addresses.

usage: inputs_tenfold.py SOURCE TARGET
"""

import os
import sys

import numpy as np
import polars as pl


def copy_table(source, out, copy):
    table = pl.read_csv(source, separator="\t", quote_char=None)
    table.with_columns(pl.nth(0) + copy * 50_000_000).write_csv(out, separator="\t", include_header=not copy)


def copy_log(source, out, copy):
    """Turns the last digit of each address's first number."""
    with open(source, "rb") as log:
        while block := log.read(1 << 22) + log.readline():
            data = np.frombuffer(bytearray(block), np.uint8)
            digits = np.concatenate([[0], np.flatnonzero(data[:-1] == ord("\n")) + 1])
            for _ in range(2):
                digits += data[digits + 1] != ord(".")
            data[digits] = (data[digits] - ord("0") + copy) % 10 + ord("0")
            out.write(data)


if __name__ == "__main__":
    source, target = sys.argv[1:]
    with open(f"{target}.unfinished", "wb") as out:
        for copy in range(10):
            (copy_log if source.endswith(".log") else copy_table)(source, out, copy)
    os.rename(f"{target}.unfinished", target)
