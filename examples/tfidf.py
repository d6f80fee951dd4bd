"""TF-IDF in three steps, with no document or vocabulary held in memory. Each file is a document.

Example:
  wikiflow run examples/tfidf.py examples/data/books --param documents=3
"""

import math
import os

from wikiflow import JoinReducer, MultiMapper, main, opt, primary, secondary, sumreducer


@opt("addpath", "yes")
def words(key, line):
    path, offset = key
    for word in line.split():
        yield (os.path.basename(path), word), 1


@primary
def document_size(key, count):
    yield key[0], count


@secondary
def by_document(key, count):
    document, word = key
    yield document, (word, count)


@primary
def document_count(key, tf):
    yield key[0], 1


@secondary
def by_word(key, tf):
    word, document = key
    yield word, (document, tf)


class SumPrimaries(JoinReducer):
    def primary(self, key, counts):
        yield key, sum(counts)


class WithTotal(JoinReducer):
    def primary(self, key, counts):
        self.total = sum(counts)


class Tf(WithTotal):
    def secondary(self, document, counts):
        for word, count in counts:
            yield (word, document), count / self.total


class TfIdf(WithTotal):
    def secondary(self, word, frequencies):
        idf = math.log(self.params.get_int("documents") / self.total)
        for document, tf in frequencies:
            yield (word, document), tf * idf


def both(*mappers):
    each = MultiMapper()
    for mapper in mappers:
        each.add("", mapper)
    return each


def runner(job):
    if not job.getparam("documents"):
        return "Give the number of documents: --param documents=N"
    job.additer(words, sumreducer, combiner=sumreducer)
    job.additer(both(document_size, by_document), Tf, combiner=SumPrimaries)
    job.additer(both(document_count, by_word), TfIdf, combiner=SumPrimaries)
    return None


if __name__ == "__main__":
    main(runner)
