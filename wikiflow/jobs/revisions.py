"""A MediaWiki dump as a table, with one row for each revision."""

from wikiflow.core.errors import InputError
from wikiflow.core.groups import group_starts, where, with_previous
from wikiflow.core.step import Batches, Flow, Node, Step
from wikiflow.formats.dump.columns import REVISION_SCHEMA
from wikiflow.formats.inputs import Inputs

_IDENTITY = ("wiki", "rev_id", "timestamp")


def build(flow: Flow, inputs: Inputs, options: object) -> Node:
    for reader in inputs.readers:
        if reader.kind != "revisions":
            raise InputError(f"{reader.name} is not a MediaWiki dump or a mediawiki_history file.")
    revisions = inputs.source(*REVISION_SCHEMA)
    if len(inputs.readers) == 1:
        return revisions
    return Step(revisions, group_by=_IDENTITY, reducer=_each_once, name="revisions")


def _each_once(batches: Batches) -> Batches:
    """Inputs may overlap, as a history dump and a current one do."""
    for batch, previous in with_previous(batches):
        new = group_starts(batch, _IDENTITY, previous) | batch["rev_id"].is_null().to_numpy()
        yield where(batch, new, "duplicate revisions")
