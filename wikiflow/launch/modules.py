"""Letting each program import the modules beside it, where one process runs several programs."""

import importlib
import sys
from collections.abc import Sequence
from pathlib import Path

from wikiflow.core.errors import UsageError

_entered: list[tuple[Path, frozenset[str]]] = []  # the last program's folder, and the modules from before it


def import_beside(program: Path) -> None:
    """Forget the last program's own modules, so that this one gets its `helpers.py`, as that is now."""
    if _entered:
        folder, earlier = _entered.pop()
        if str(folder) in sys.path:
            sys.path.remove(str(folder))
        for name in sys.modules.keys() - earlier:
            file, top = getattr(sys.modules[name], "__file__", None), name.partition(".")[0]
            if (
                file
                and top != "wikiflow"
                and {folder / top, folder / f"{top}.py"} & {Path(file), *Path(file).parents}
            ):
                del sys.modules[name]
    folder = program.resolve().parent
    _entered.append((folder, frozenset(sys.modules)))
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()


def import_from(libraries: Sequence[str]) -> None:
    """The program's own top level may import from a --libegg, so that comes before the program is read."""
    for library in libraries:
        if not Path(library).exists():
            raise UsageError(f"--libegg {library}: there is no such file or folder.")
    sys.path[:0] = [str(Path(library).absolute()) for library in libraries]
