"""What a program would go on to do after its launch. It is stopped there, so its text has to tell."""

import ast
import linecache
import re
import sys
import traceback
from collections.abc import Iterator
from itertools import pairwise
from types import TracebackType

_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda
_LOOPS = ast.For, ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp
_EXITS = ("exit", "quit", "sys.exit", "SystemExit")
# Calls that only report or tidy up, so that no result depends on them.
_HARMLESS = re.compile(
    r"print|str|len|round|(sys|time|logging|logger|log)\.[\w.]+|.*\.(close|format)|" + "|".join(_EXITS)
)


def work_after(launch: TracebackType | None) -> str | None:
    """The file and line of the first loop, call or import that the user's code has yet to come to."""
    frames = zip(traceback.walk_tb(launch), traceback.extract_tb(launch), strict=False)
    for (frame, _), place in reversed(list(frames)):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package in ("wikiflow", *sys.stdlib_module_names) or "-packages/" in place.filename:
            continue
        tree = ast.parse("".join(linecache.getlines(place.filename, frame.f_globals)))
        path = _path_to(tree, (place.end_lineno or 0, place.end_colno or 0))
        for node in _following(path):
            if isinstance(node, (*_LOOPS, ast.Import, ast.ImportFrom)) or _is_weighty_call(node):
                return f"{place.filename}, line {getattr(node, 'lineno', place.lineno)}"
    return None


def _is_weighty_call(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and not _HARMLESS.fullmatch(ast.unparse(node.func))


def _path_to(node: ast.AST, end: tuple[int, int]) -> list[ast.AST]:
    """The nodes round the code that ends at this line and column, the innermost first."""
    for child in ast.iter_child_nodes(node):
        if path := _path_to(child, end):
            return [*path, node]
    holds = isinstance(node, ast.stmt | ast.expr) and (
        (node.lineno, node.col_offset) < end <= (node.end_lineno, node.end_col_offset)
    )
    return [node] if holds else []


def _following(path: list[ast.AST]) -> Iterator[ast.AST]:
    """What may run once the path's first node has, until its function returns."""
    for child, parent in pairwise(path):
        yield parent
        for later in _later_children(parent, child):
            yield from _evaluated(later)
            if _leaves(later):
                return
        if isinstance(parent, _FUNCTIONS) or _leaves(parent):
            return


def _later_children(parent: ast.AST, child: ast.AST) -> list[ast.AST]:
    """Without the branches that were not taken."""
    children = list(ast.iter_child_nodes(parent))
    later = children[children.index(child) + 1 :]
    if isinstance(parent, ast.If) and child in parent.body:
        return [node for node in later if node in parent.body]
    if isinstance(child, ast.match_case) or (isinstance(parent, ast.IfExp) and child is parent.body):
        return []
    return [node for node in later if not isinstance(node, ast.ExceptHandler)]


def _evaluated(node: ast.AST) -> Iterator[ast.AST]:
    """A later loop matters only by what is in it, and a function only if it is called."""
    if not isinstance(node, _LOOPS):
        yield node
    for child in () if isinstance(node, _FUNCTIONS) else ast.iter_child_nodes(node):
        yield from _evaluated(child)


def _leaves(node: ast.AST) -> bool:
    call = node.value if isinstance(node, ast.Expr) else None
    exits = isinstance(call, ast.Call) and ast.unparse(call.func) in _EXITS
    return exits or isinstance(node, ast.Return | ast.Raise)
