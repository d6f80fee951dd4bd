"""Which code a task can need: what its program imports, wherever the import stands, and all that that needs.

Not every package: YARN sets the mode of each unpacked file, which for all of them can take minutes.
"""

import dis
import importlib.metadata
import importlib.util
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import CodeType

_EXTRAS_FOR_TASKS = ("hdfs", "pages")


def imports_in(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME":
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from imports_in(constant)


@dataclass
class Needs:
    modules: list[Path] = field(default_factory=list)  # the user's own, and editable installs
    installed: dict[str, importlib.metadata.Distribution] = field(default_factory=dict)
    _seen: set[str] = field(default_factory=lambda: {"", "__main__", "wikiflow", *sys.stdlib_module_names})

    @classmethod
    def of(cls, imported: Iterable[str], code: Iterable[Path]) -> Needs:
        needs = cls()
        for name in (
            "hdfs-native",
            *_required(importlib.metadata.distribution("wikiflow"), _EXTRAS_FOR_TASKS),
        ):
            needs._add_distribution(name)
        needs._seen |= {path.name for path in needs.top_level_paths()}
        for name in imported:
            needs._add_import(name)
        for path in code:
            needs._add_imports_of(path)
        return needs

    def top_level_paths(self) -> list[Path]:
        """The installed packages' files and folders."""
        paths = set()
        for distribution in self.installed.values():
            names = {file.parts[0] for file in distribution.files or ()}
            for module in (distribution.read_text("top_level.txt") or "").split():
                names |= {module, f"{module}.py"}
            paths |= {Path(str(distribution.locate_file(name))) for name in names - {"..", "__pycache__"}}
        return sorted(path for path in paths if path.exists() and not path.name.startswith("__editable__"))

    def _add_distribution(self, name: str) -> None:
        name = re.sub(r"[-_.]+", "-", name).lower()
        if name not in self.installed and name != "wikiflow":
            with suppress(importlib.metadata.PackageNotFoundError):  # as one for another platform is
                self.installed[name] = distribution = importlib.metadata.distribution(name)
                for required in _required(distribution):
                    self._add_distribution(required)

    def _add_import(self, module: str) -> None:
        if (name := module.partition(".")[0]) in self._seen:
            return
        self._seen.add(name)
        spec = None
        with suppress(ImportError, ValueError):
            spec = importlib.util.find_spec(name)
        if not spec:
            return
        for place in map(Path, spec.submodule_search_locations or filter(None, [spec.origin])):
            if place.parent.name in ("site-packages", "dist-packages") and (owners := _owners().get(name)):
                for owner in owners:
                    self._add_distribution(owner)
            elif place.exists():
                self.modules.append(place)
                self._add_imports_of(place)

    def _add_imports_of(self, path: Path) -> None:
        for file in sorted(path.rglob("*.py")) if path.is_dir() else [path]:
            with suppress(SyntaxError, ValueError, OSError):  # then no task can import it either
                for module in imports_in(compile(file.read_bytes(), file, "exec", dont_inherit=True)):
                    self._add_import(module)


_owners = cache(importlib.metadata.packages_distributions)


def _required(distribution: importlib.metadata.Distribution, extras: Iterable[str] = ()) -> Iterator[str]:
    for requirement in distribution.requires or ():
        extra = re.search(r"""extra\s*==\s*["']([^"']+)""", requirement)
        if not extra or extra[1] in extras:
            yield re.split(r"[^\w.-]", requirement)[0]
