"""The job behind `wikiflow sample`."""

from dataclasses import dataclass

from wikiflow.analysis.group_sampling import sample_per_group, sample_whole_groups
from wikiflow.analysis.sampling import uniform_sample
from wikiflow.core.errors import UsageError
from wikiflow.core.options import at_least, option
from wikiflow.core.step import Flow, Node
from wikiflow.formats.inputs import Inputs


@dataclass(frozen=True, kw_only=True)
class Options:
    seed: int = option(0, "Another seed draws another sample. [default: 0]", metavar="S", parse=at_least(0))
    per: tuple[str, ...] = option((), "Draw N rows for each value of this column.", metavar="COL")
    whole: tuple[str, ...] = option((), "Draw N values of this column, with all their rows.", metavar="COL")


@dataclass(frozen=True, kw_only=True)
class SizedOptions(Options):
    size: int = option(1, "How many to draw.", parse=at_least(1))


def build(flow: Flow, inputs: Inputs, options: SizedOptions) -> Node:
    if options.per and options.whole:
        raise UsageError("Give --per or --whole, not both.")
    rows = inputs.source()
    columns = list(dict.fromkeys(inputs.readers[0].column(name) for name in options.per or options.whole))
    if columns:
        return (sample_per_group if options.per else sample_whole_groups)(
            rows, columns, options.size, options.seed
        )
    return uniform_sample(rows, options.size, options.seed)
