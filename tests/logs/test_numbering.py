"""Line numbers of a log that is read once, whatever order its stretches are scanned in."""

import pickle

from hypothesis import given
from hypothesis import strategies as st

from wikiflow.formats.logs.numbering import Stretch


@given(st.lists(st.integers(0, 5), min_size=1, max_size=8), st.data())
def test_first_lines_in_any_order(sizes, data):
    stretches = []
    for size in sizes:
        stretches.append(Stretch(b"x\n" * size, stretches[-1] if stretches else 1))
    events = [(event, place) for event in ("scan", "ask", "send") for place in range(len(sizes))]
    for event, place in data.draw(st.permutations(events)):
        stretch = stretches[place]
        if event == "scan":
            stretch.counted(sizes[place])
        else:
            asked = stretch if event == "ask" else pickle.loads(pickle.dumps(stretch))
            assert asked.first_line() == 1 + sum(sizes[:place])
