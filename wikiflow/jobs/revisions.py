"""A MediaWiki dump as a table, with one row for each revision, in the order of the input."""

from dataclasses import dataclass

from wikiflow.core.errors import InputError
from wikiflow.core.step import Flow, Node
from wikiflow.formats.dump.columns import REVISION_SCHEMA
from wikiflow.formats.inputs import Inputs


@dataclass(frozen=True, kw_only=True)
class Options:
    pass


def build(flow: Flow, inputs: Inputs, options: Options) -> Node:
    for reader in inputs.readers:
        if reader.kind != "revisions":
            raise InputError(f"{reader.name} is not a MediaWiki dump or a mediawiki_history file.")
    return inputs.source(*REVISION_SCHEMA)
