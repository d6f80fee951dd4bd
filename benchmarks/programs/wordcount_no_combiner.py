"""Word count with no combiner."""

from wikiflow import run


def mapper(offset, line):
    for word in line.split():
        yield word, 1


def reducer(word, counts):
    yield word, sum(counts)


if __name__ == "__main__":
    run(mapper, reducer)
