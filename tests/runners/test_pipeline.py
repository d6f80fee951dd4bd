import contextvars
import threading

import pytest

from wikiflow.core.counters import Tally
from wikiflow.core.errors import InputError
from wikiflow.runners.pipeline import Lane, run_lanes


def test_a_pipeline_that_is_cancelled_by_another_reports_that_ones_failure():
    def bad_work():
        raise InputError("line 7 is bad")

    def feeder():
        with pytest.raises(InputError):
            run_lanes([Lane(iter([bad_work]), print)], workers=1)

    def wait_for_the_feeder():
        thread = threading.Thread(target=contextvars.copy_context().run, args=[feeder])
        thread.start()
        thread.join()
        return []

    with Tally().active(), pytest.raises(InputError, match="line 7 is bad"):
        run_lanes([Lane(iter([wait_for_the_feeder]), print)], workers=2)
