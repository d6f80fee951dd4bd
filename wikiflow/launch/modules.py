"""Letting each program import the modules beside it and in its libraries, where one process runs several."""

import importlib
import sys
from collections.abc import Sequence
from pathlib import Path

from wikiflow.core.errors import UsageError

_entered: list[tuple[list[Path], frozenset[str]]] = []  # the last program's places, and the earlier modules


def import_beside(program: Path, libraries: Sequence[str] = ()) -> None:
    """Call it before the program is read, since its top level may import from a --libegg too."""
    for library in libraries:
        if not Path(library).exists():
            raise UsageError(f"--libegg {library}: there is no such file or folder.")
    if _entered:
        _forget(*_entered.pop())
    places = [program.resolve().parent, *(Path(library).absolute() for library in libraries)]
    _entered.append((places, frozenset(sys.modules)))
    sys.path[:0] = map(str, places)
    importlib.invalidate_caches()


def _forget(places: Sequence[Path], earlier: frozenset[str]) -> None:
    """The last program's own modules, so that the next gets its own `helpers.py`, as that is now."""
    for place in map(str, places):
        if place in sys.path:
            sys.path.remove(place)
    for name in sys.modules.keys() - earlier:
        file, top = getattr(sys.modules[name], "__file__", None), name.partition(".")[0]
        homes = {place / own for place in places for own in (top, f"{top}.py", f"{top}.pyc")}
        if file and top != "wikiflow" and homes & {Path(file), *Path(file).parents}:
            del sys.modules[name]
