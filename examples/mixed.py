"""Words by how often they occur: a record step counts them, and a batch step ranks them.

Example:
  wikiflow run examples/mixed.py examples/data/books
"""

from wikiflow import Key, RecordStep, Step, sumreducer


def words(offset, line):
    for word in line.split():
        yield word, 1


def build(flow, inputs, options):
    counts = RecordStep(
        inputs.pairs("lines"),
        mapper=words,
        combiner=sumreducer,
        reducer=sumreducer,
        columns={"word": str, "count": int},
    )
    return Step(counts, sort_by=[Key("count", descending=True), "word"])
