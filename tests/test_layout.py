"""Imports point one way, and only the command line talks to the terminal."""

import ast

import pytest
from support import ROOT

PACKAGE = ROOT / "wikiflow"
LAYERS = ["core", "storage", "formats", "runners", "analysis", "jobs", "launch", "public", "cli"]
MODULES = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))


def level(name):
    """The modules at the top of the package are its public face."""
    return LAYERS.index(name if name in LAYERS else "public")


def imported_names(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            yield from (part.value for part in ast.walk(node.args[0]) if isinstance(part, ast.Constant))


@pytest.mark.parametrize("module", MODULES, ids=str)
def test_imports_point_down(module):
    entry_point = str(module) in ("__main__.py", "__init__.py")  # Dumbo's `run` and `main` are commands
    own = level("cli" if entry_point else module.parts[0])
    for name in imported_names(ast.parse((PACKAGE / module).read_text())):
        top, _, rest = name.partition(".")
        if top == "wikiflow" and rest and rest != "__version__":
            assert level(rest.partition(".")[0]) <= own, name
        assert top != "click" or module.parts[0] == "cli"
