"""Count words, with one output for each first letter.

Example:
  wikiflow run examples/splitcount.py examples/data/books -o by-letter
"""

from wikiflow import opt, run, sumreducer


def mapper(offset, line):
    for word in line.split():
        yield word, 1


@opt("getpath", "yes")
def reducer(word, counts):
    yield (word[0].upper(), word), sum(counts)


if __name__ == "__main__":
    run(mapper, reducer, combiner=sumreducer)
