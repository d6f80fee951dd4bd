"""Count contacts by city, with a reader for records of `name: value` lines that blank lines separate.

Example:
  wikiflow run examples/reader.py examples/data/contacts.txt
"""

from itertools import groupby

from wikiflow import run, sumreducer


def reader(file):
    lines = (line.decode().strip() for line in file)
    for filled, paragraph in groupby(lines, bool):
        if filled:
            fields = dict(line.split(": ", 1) for line in paragraph)
            yield fields["name"], fields


def mapper(name, contact):
    yield contact["city"], 1


if __name__ == "__main__":
    run(mapper, sumreducer, reader=reader)
