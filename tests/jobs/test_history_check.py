"""A dump of current revisions is refused by an exact count of pages, however they are spread."""

import random
from collections import defaultdict
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import wikiflow

from wikiflow.core.budget import Budget
from wikiflow.core.errors import InputError
from wikiflow.core.step import Step
from wikiflow.formats.inputs import Inputs
from wikiflow.formats.reader import ReadOptions
from wikiflow.jobs.shared.event_columns import EventColumns
from wikiflow.jobs.shared.full_history import require_full_history
from wikiflow.runners.local import LocalRunner


def dump(revisions):
    pages = (
        f"<page><id>{page}</id><ns>0</ns><revision><id>{rev}</id><parentid>{parent}</parentid>"
        f"<timestamp>2020-01-01T00:00:{rev % 60:02}Z</timestamp></revision></page>"
        for page, rev, parent in revisions
    )
    return f"<mediawiki>{''.join(pages)}</mediawiki>"


@settings(max_examples=12)
@given(st.integers(), st.integers(5, 80), st.booleans())
def test_the_verdict_is_that_of_a_plain_count(tmp_path_factory, seed, size, in_order):
    rng, path = random.Random(seed), tmp_path_factory.mktemp("check") / "dump.xml"
    revisions = [(rng.randrange(size // 2), rng.randrange(3), rng.choice([0, 7, 7])) for _ in range(size)]
    revisions += [(page, 1, 7) for page in range(100, 100 + rng.randrange(size // 4))]
    path.write_text(dump(sorted(revisions) if in_order else revisions))
    ids, with_parent = defaultdict(set), {page for page, _, parent in revisions if parent}
    for page, rev, _ in revisions:
        ids[page].add(rev)
    lone = sum(len(ids[page]) == 1 for page in with_parent)

    with closing(LocalRunner(replace(Budget.of(1 << 28, 2), chunk_bytes=400, batch_bytes=100))) as runner:
        events = require_full_history(
            runner, EventColumns(Inputs.find([str(path)], ReadOptions()).readers), False
        )
        step = Step(events, sort_by=["rev_id"])
        if len(ids) >= 10 and 4 * lone > len(ids):
            with pytest.raises(InputError, match=f": {lone} of {len(ids)} pages"):
                runner.collect(step)
        else:
            assert runner.collect(step).height == len(revisions)


@pytest.mark.parametrize("options", [[], ["--sorted"], ["--workers", 0]])
def test_nothing_is_written_before_the_verdict(options):
    revisions = [(1, 1, 0), (1, 2, 1), *((page, page + 1, 1) for page in range(2, 12))]
    arguments = "run", "intertime", "-", "--dim", "page", *options
    refused = wikiflow(*arguments, stdin=dump(revisions).encode(), status=1)
    assert "10 of 11 pages" in refused.stderr and not refused.stdout
    assert len(wikiflow(*arguments, stdin=dump(revisions[:10]).encode()).stdout.splitlines()) == 2
