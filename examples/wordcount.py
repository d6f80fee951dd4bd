"""Count words.

Example:
  wikiflow run examples/wordcount.py examples/data/books -o counts.tsv
"""

from wikiflow import run, sumreducer


def mapper(offset, line):
    for word in line.split():
        yield word, 1


if __name__ == "__main__":
    run(mapper, sumreducer, combiner=sumreducer)
