"""YAML with every value kept as it was typed, so that `007` and `2001:0:0:0:0:0:0:1` stay text."""

import itertools
import re
from pathlib import Path
from typing import Any

import yaml

from wikiflow.core.errors import UsageError
from wikiflow.launch.dates import PLACEHOLDER

MAX_CONFIG_BYTES = 4 << 20
MAX_DEPTH = 32
MAX_VALUES = 500_000  # with each alias expanded
MAX_EXPANDED_BYTES = 64 << 20

_NULLS = {"", "~", "null", "Null", "NULL"}
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}".encode()
# Text from a web page has those for spaces: in an indent, after a dash, and round a key's colon.
_PASTED_SPACES = re.compile(rb"(?m)^(?:[ -]|\xc2\xa0)*+(?:[\w-]++(?:\xc2\xa0)*+:(?: |\xc2\xa0)*+)?")
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def read_yaml(path: Path) -> Any:
    """Nested dicts and lists of text, with None for an empty value."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
        if len(content) > MAX_CONFIG_BYTES:
            raise UsageError(f"{path} is larger than a config's limit of {MAX_CONFIG_BYTES >> 20} MB.")
        content = _PASTED_SPACES.sub(lambda found: found[0].replace(_NO_BREAK_SPACE, b" "), content)
        _check_depth(path, content)
        node = yaml.compose(content, Loader=_Loader)
    except OSError as error:
        raise UsageError(f"Can't read the config {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if content.lstrip().startswith(b"```"):
            raise UsageError(f"{path} has Markdown's ``` lines round it. Delete them.") from None
        raise UsageError(f"{path}, line {line}: {error.problem}. {_advice(content, line)}") from None
    except yaml.YAMLError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return _Builder(path).build(node, 0) if node else None


def _advice(content: bytes, line: int) -> str:
    text = b"".join(content.splitlines()[line - 1 : line]).decode(errors="replace")
    if found := re.search(r"[:\[,-]\s+([%@`])", text):
        return f"Put single quotes round a value that starts with {found[1]}."
    if found := re.search(r"[\[,]\s*(:[^\s,\]]+|[^\s,\[\]'\"]+:(?=[,\]]))", text):
        return f"Within [ ], a value that starts or ends with a colon needs quotes: '{found[1]}'."
    return (
        "Indent with spaces, and put quotes round a value "
        "that starts with {, [ or *, or that holds ': ' or ends in a colon."
    )


def _check_depth(path: Path, content: bytes) -> None:
    """Composing recurses, so deep nesting must be refused before it."""
    events = yaml.parse(content, Loader=_Loader)
    steps = (
        isinstance(e, yaml.CollectionStartEvent) - isinstance(e, yaml.CollectionEndEvent) for e in events
    )
    try:
        too_deep = any(depth > MAX_DEPTH for depth in itertools.accumulate(steps))
    except yaml.MarkedYAMLError as error:  # libyaml looks ahead, and may meet its own limit first
        if not (too_deep := "nesting depth" in str(error.problem)):
            raise
    if too_deep:
        raise UsageError(f"{path} is nested deeper than the limit of {MAX_DEPTH} levels.")


class _Builder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._values = self._bytes = 0

    def build(self, node: yaml.Node, depth: int) -> Any:
        self._values += 1
        self._bytes += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if self._values > MAX_VALUES or self._bytes > MAX_EXPANDED_BYTES or depth > MAX_DEPTH:
            raise UsageError(
                f"{self._path}: with its aliases expanded, it passes the limit of {MAX_VALUES:,} values, "
                f"{MAX_EXPANDED_BYTES >> 20} MB or {MAX_DEPTH} levels."
            )
        if isinstance(node, yaml.ScalarNode):
            if node.style in (">", "|"):  # the line break that ends a block is not meant as part of it
                return node.value.removesuffix("\n")
            return None if not node.style and node.value in _NULLS else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, depth + 1) for item in node.value]
        mapping = self._mapping(node, depth)
        return _as_typed(mapping) or mapping

    def _mapping(self, node: yaml.Node, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key, value = self.build(key_node, depth + 1), self.build(value_node, depth + 1)
            where = f"{self._path}, line {key_node.start_mark.line + 1}"
            if not isinstance(key, str) or key in own:
                raise UsageError(f"{where}: " + (f"{key!r} is given twice." if key else "expected a name."))
            if key != "<<":
                own[key] = value
                continue
            for defaults in value if isinstance(value, list) else [value]:
                if not isinstance(defaults, dict):
                    raise UsageError(f"{where}: << needs a mapping.")
                merged = defaults | merged
        return merged | own


def _as_typed(mapping: dict[str, Any]) -> str | None:
    """YAML takes an unquoted `{date}` or `2001:db8::` for a mapping of one key with no value."""
    if list(mapping.values()) != [None]:
        return None
    (key,) = mapping
    return f"{{{key}}}" if PLACEHOLDER.fullmatch(f"{{{key}}}") else f"{key}:" if key.endswith(":") else None
