"""A program's own modules: which they are, and letting it import them where one process runs several."""

import ast
import importlib
import os
import site
import sys
from collections.abc import Iterator, Sequence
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
    for name, file in {name: _place_of(sys.modules[name]) for name in sys.modules.keys() - earlier}.items():
        top = name.partition(".")[0]
        homes = {place / own for place in places for own in (top, f"{top}.py", f"{top}.pyc")}
        if file and top != "wikiflow" and homes & {Path(file), *Path(file).parents}:
            del sys.modules[name]
    for place in map(str, places):
        if place in sys.path:
            sys.path.remove(place)


def _place_of(module: object) -> str | None:
    """Its file, or the folder of a package with no __init__.py."""
    names = getattr(module, "__dict__", {})
    return names.get("__file__") or next(iter(names.get("__path__") or ()), None)


def loaded_modules() -> Iterator[Path]:
    """The files of those that are neither installed nor wikiflow's, however they were found."""
    homes = (sys.prefix, sys.base_prefix, site.getusersitepackages(), Path(__file__).parents[1])
    # A prefix such as /usr also holds /usr/src/app, so only its libraries are left out.
    installed = (*(f"{home}/lib" for home in homes[:2]), *(f"{home}/" for home in homes[2:]))
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if name != "__main__" and file and not file.startswith(installed) and os.path.isfile(file):
            yield Path(file).absolute()


def imported_by(program: Path) -> list[Path]:
    """The modules beside a program that it imports, even indirectly or only in a task. It is not run."""
    files = [program.resolve()]
    for file in files:
        for folder, name in _imports(file, files[0].parent):
            for part in name.split("."):
                folder /= part
                found = (folder / "__init__.py", Path(f"{folder}.py"))
                files += [path for path in found if path not in files and os.path.isfile(path)]
    return files[1:]


def _imports(file: Path, top: Path) -> Iterator[tuple[Path, str]]:
    """Each dotted name, and the folder that it starts from."""
    try:
        tree = ast.parse(file.read_bytes())
    except OSError, SyntaxError, ValueError:  # whoever imports it will say so
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((top, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(file.parents):
            folder = file.parents[node.level - 1] if node.level else top
            yield from ((folder, f"{node.module or ''}.{alias.name}") for alias in node.names)
