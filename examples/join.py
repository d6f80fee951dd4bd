"""Count requests by host name, joining a log with a list of addresses and their names.

Example:
  wikiflow run examples/join.py examples/data/hostnames.txt datasets/access.log
"""

from wikiflow import JoinReducer, MultiMapper, identitymapper, main, primary, secondary, sumreducer


@primary
def hostnames(offset, line):
    address, name = line.split()
    yield address, name


@secondary
def requests(offset, line):
    yield line.partition(" ")[0], 1


class Name(JoinReducer):
    def primary(self, address, names):
        self.name = next(names)

    def secondary(self, address, hits):
        yield self.name, sum(hits)


def runner(job):
    mappers = MultiMapper()
    mappers.add("hostnames", hostnames)
    mappers.add(".log", requests)
    job.additer(mappers, Name)
    job.additer(identitymapper, sumreducer)  # a host may have several addresses


if __name__ == "__main__":
    main(runner)
