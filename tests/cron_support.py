"""Small programs and logs for the tests of nightly runs."""

HEAD = "import os, sys\nfrom wikiflow import *\n"
MAPPER = "def mapper(key, line):\n    yield line, 1\n"
RUN = "run(mapper)\n"


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def hits(*times, day=2):
    return "".join(
        f'10.0.0.{n} - - [{day:02}/Mar/2026:{hour:02}:00:00 +0000] "GET / HTTP/1.1" 200 5\n'
        for n, hour in times
    )
