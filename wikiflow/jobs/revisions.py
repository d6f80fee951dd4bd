"""A MediaWiki dump as a table, with one row for each revision."""

from dataclasses import dataclass

import polars as pl

from wikiflow.core.errors import InputError
from wikiflow.core.groups import group_starts, where, with_previous
from wikiflow.core.options import option
from wikiflow.core.slices import Mask
from wikiflow.core.step import Batches, Flow, Node, Step
from wikiflow.formats.dump.columns import REVISION_SCHEMA
from wikiflow.formats.inputs import Inputs

_IDENTITY = ("wiki", "rev_id", "timestamp")


@dataclass(frozen=True, kw_only=True)
class Options:
    keep_duplicates: bool = option(False, "Write each revision as it is read, with no spill, even a repeat.")


def build(flow: Flow, inputs: Inputs, options: Options) -> Node:
    for reader in inputs.readers:
        if reader.kind != "revisions":
            raise InputError(f"{reader.name} is not a MediaWiki dump or a mediawiki_history file.")
    revisions = inputs.source(*REVISION_SCHEMA)
    if options.keep_duplicates:
        return revisions
    if len(inputs.readers) == 1:
        # A file keeps its order, unless it repeats itself, as joined exports and resumed WikiTeam dumps do.
        revisions = flow.store(revisions)
        if not _has_repeats(flow, revisions):
            return revisions
    return Step(revisions, group_by=_IDENTITY, reducer=_each_once, name="revisions")


def _has_repeats(flow: Flow, revisions: Node) -> bool:
    def verdict(batches: Batches) -> Batches:
        yield pl.DataFrame({"repeats": [not all(_is_new(*pair).all() for pair in with_previous(batches))]})

    def identities(batch: pl.DataFrame) -> pl.DataFrame:
        return batch[list(_IDENTITY)]

    check = Step(revisions, mapper=identities, group_by=_IDENTITY, reducer=verdict, name="duplicate check")
    return bool(flow.collect(check)["repeats"].any())


def _each_once(batches: Batches) -> Batches:
    """Inputs may overlap, as a history dump and a current one do."""
    for batch, previous in with_previous(batches):
        yield where(batch, _is_new(batch, previous), "duplicate revisions")


def _is_new(batch: pl.DataFrame, previous: pl.DataFrame | None) -> Mask:
    new: Mask = group_starts(batch, _IDENTITY, previous) | batch["rev_id"].is_null().to_numpy()
    return new
