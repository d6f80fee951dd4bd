"""Where a run spends its time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wikiflow.core.progress import Progress

SHOWN_FUNCTIONS = 15

_PACKAGE = str(Path(__file__).parents[1])


@contextmanager
def profiling(progress: Progress) -> Iterator[None]:
    """Notes the functions outside wikiflow that took the most time on this thread."""
    import cProfile  # no other run need load these
    import pstats

    with cProfile.Profile() as profile:
        yield
    timed = [
        (own, with_callees, calls, name if file == "~" else f"{name} ({Path(file).name}:{line})")
        for (file, line, name), (_, calls, own, with_callees, _) in pstats.Stats(profile).stats.items()  # type: ignore[attr-defined]
        if not file.startswith((_PACKAGE, "<frozen")) and "wikiflow." not in name
    ]
    lines = [
        "{:>9.3f}{:>14.3f}{:>14,}  {}".format(*row) for row in sorted(timed, reverse=True)[:SHOWN_FUNCTIONS]
    ]
    progress.note("\n".join(["  seconds  with callees         calls  function", *lines]))
