"""Count each address's requests, leaving out the addresses in a file.

Example:
  wikiflow run examples/ipcount.py datasets/access.log --param excludes=bots.txt --file examples/data/bots.txt
"""

from pathlib import Path

from wikiflow import main, sumreducer


class Mapper:
    def __init__(self):
        name = self.params["excludes"]
        self.excludes = set(Path(name).read_text().split()) if name else set()

    def __call__(self, offset, line):
        address = line.partition(" ")[0]
        if address in self.excludes:
            self.counters["excluded requests"] += 1
        else:
            yield address, 1


def runner(job):
    job.additer(Mapper, sumreducer, combiner=sumreducer)


def starter(program):
    """Lets `-excludes FILE` stand for both the parameter and the file."""
    if path := program.delopt("excludes"):
        program.addopt("file", path)
        program.addparam("excludes", Path(path).name)


if __name__ == "__main__":
    main(runner, starter)
