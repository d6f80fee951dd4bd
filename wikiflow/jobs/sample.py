"""The job behind `wikiflow sample`."""

from dataclasses import dataclass
from functools import partial

from wikiflow.analysis.group_sampling import sample_per_group, sample_whole_groups
from wikiflow.analysis.sampling import uniform_sample
from wikiflow.core.errors import UsageError
from wikiflow.core.options import at_least, option
from wikiflow.core.step import Flow, Step
from wikiflow.formats.ids import as_whole_numbers, columns_of, spelled_both_ways
from wikiflow.formats.inputs import Inputs
from wikiflow.formats.tables.recognise import recorded_schema
from wikiflow.formats.tables.result_types import with_types
from wikiflow.formats.tables.unparsed import unparsed_rows
from wikiflow.storage.run_records import read_record


@dataclass(frozen=True, kw_only=True)
class Options:
    seed: int = option(0, "Another seed draws another sample. [default: 0]", metavar="S", parse=at_least(0))
    per: tuple[str, ...] = option((), "Draw N rows for each value of this column.", metavar="COL")
    whole: tuple[str, ...] = option((), "Draw N values of this column, with all their rows.", metavar="COL")


@dataclass(frozen=True, kw_only=True)
class SizedOptions(Options):
    size: int = option(1, "How many to draw.", parse=at_least(1))


def build(flow: Flow, inputs: Inputs, options: SizedOptions) -> Step:
    if options.per and options.whole:
        raise UsageError("Give --per or --whole, not both.")
    recorded = list(map(recorded_schema, inputs.contents))
    sample = _sample(flow, inputs, options, _recorded_rows(inputs) if all(recorded) else 0)
    # Rows pass through as they were typed, unless run records say what types they had.
    return Step(sample, mapper=partial(with_types, recorded=recorded)) if all(recorded) else sample


def _recorded_rows(inputs: Inputs) -> int:
    rows = ((read_record(content.file.name) or {}).get("rows") for content in inputs.contents)
    return sum(number for number in rows if isinstance(number, int))


def _sample(flow: Flow, inputs: Inputs, options: SizedOptions, recorded_rows: int) -> Step:
    size, seed = options.size, options.seed
    if names := options.per or options.whole:
        columns = list(dict.fromkeys(map(inputs.readers[0].column, names)))
        mixed = [name for name in columns if spelled_both_ways(columns_of(inputs.readers, name))]
        rows = as_whole_numbers(inputs.source(keys=columns), mixed)
        if options.whole:
            return sample_whole_groups(rows, columns, size, seed)
        return sample_per_group(rows, columns, size, seed, flow.spare_memory)
    if unparsed := unparsed_rows(inputs.readers):
        rows, parse = unparsed
        return Step(uniform_sample(rows, size, seed, recorded_rows), mapper=parse)
    return uniform_sample(inputs.source(), size, seed, recorded_rows)
