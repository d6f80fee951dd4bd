"""Each page's number of edits and of editors: a job of batch steps.

Example:
  wikiflow run examples/batch.py datasets/edits.tsv --min-edits 50
"""

from dataclasses import dataclass

import polars as pl

from wikiflow import Key, Step, option, whole_groups


@dataclass(frozen=True)
class Options:
    min_edits: int = option(1, "Leave out pages with fewer edits.", metavar="N")


def build(flow, inputs, options):
    def mapper(edits):
        return edits.group_by("page_id", "user_id").agg(edits=pl.len().cast(pl.Int64))

    def reducer(batches):
        for pages in whole_groups(batches, "page_id"):
            totals = pages.group_by("page_id", maintain_order=True).agg(
                pl.col("edits").sum(), editors=pl.col("user_id").n_unique()
            )
            yield totals.filter(pl.col("edits") >= options.min_edits)

    edits = inputs.source("page_id", "user_id")
    return Step(edits, mapper=mapper, group_by=[Key("page_id", natural=True)], reducer=reducer)
