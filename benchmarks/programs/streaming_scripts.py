"""Plain Hadoop Streaming scripts, as tutorials have them: streaming_scripts.py gaps|words|sums"""

import sys
from datetime import datetime


def gaps():
    last_user = last_time = None
    write = sys.stdout.write
    for line in sys.stdin:
        user, stamp = line.split()
        if stamp == "timestamp":
            continue
        time = datetime.fromisoformat(f"{stamp[:8]}T{stamp[8:]}")
        if user == last_user:
            write(f"{user}\t{stamp}\t{int((time - last_time).total_seconds())}\n")
        last_user, last_time = user, time


def words():
    write = sys.stdout.write
    for line in sys.stdin:
        for word in line.split():
            write(f"{word}\t1\n")


def sums():
    last_word, total = None, 0
    for line in sys.stdin:
        word, number = line.split("\t")
        if word != last_word:
            if last_word is not None:
                print(f"{last_word}\t{total}")
            last_word, total = word, 0
        total += int(number)
    if last_word is not None:
        print(f"{last_word}\t{total}")


if __name__ == "__main__":
    {"gaps": gaps, "words": words, "sums": sums}[sys.argv[1]]()
