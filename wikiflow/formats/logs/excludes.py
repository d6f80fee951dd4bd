"""Rules that name clients: addresses, networks and host names."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import polars as pl

from wikiflow.core.errors import UsageError
from wikiflow.formats.logs.networks import IPV4_MAPPED, Network, address_number

NO_RULE = -1

_HOST = re.compile(r"(?:[\w-]{1,63}\.)*[\w-]*[a-z][\w-]*", re.ASCII)
_MISTYPED_ADDRESS = re.compile(r"\d+(?:\.[\w-]+){0,2}\.(?:x+|[a-z]|(?!xn--)[a-z_-]*\d[\w-]*)")
_FILE_ENDINGS = (".txt", ".lst", ".list", ".csv", ".tsv", ".conf")  # none is a top-level domain

Numbers = npt.NDArray[Any]
Rule = Network | str


def parse_rule(text: str) -> Rule:
    """Raises ValueError."""
    if (
        text[-1:].isdigit()
        and text[:1].isdigit()
        and not text.strip("0123456789./")
        or ":" in text
        or "/" in text
    ):
        return Network.parse(text)
    host = text.lower().removesuffix(".")
    if "*" in host or host.startswith("."):
        raise ValueError(
            "wildcards are not understood. Write a network such as 10.0.0.0/8, or a whole host name"
        )
    if len(host) > 253 or not _HOST.fullmatch(host) or _MISTYPED_ADDRESS.fullmatch(host):
        raise ValueError("expected one address, one network such as 10.0.0.0/8, or one host name")
    return host


class Excludes:
    """Finds each client's rule, in time that hardly depends on their number. The narrowest rule wins."""

    def __init__(self, given: Sequence[str], files: Sequence[Path]) -> None:
        rules: dict[Rule, str] = {}
        for text, source, line in _entries(given, files):
            try:
                rules.setdefault(parse_rule(text), text)
            except ValueError as error:
                place = f"{source}, line {line}" if line else source
                raise UsageError(f"{place}: {text[:100]!r}: {error}.") from None
        self.names = list(rules.values())
        self._hosts = {rule: number for number, rule in enumerate(rules) if isinstance(rule, str)}
        networks = [(rule, number) for number, rule in enumerate(rules) if not isinstance(rule, str)]
        self._ipv4 = _Ranges([pair for pair in networks if pair[0].is_ipv4], np.int64)
        self._ipv6 = _Ranges([pair for pair in networks if not pair[0].is_ipv4], object)

    def rule_numbers(self, ipv4: pl.Series, not_ipv4: pl.Series) -> Numbers:
        """For clients as LogReader gives them, each one's place in `names`, or NO_RULE."""
        numbers = self._ipv4.find(ipv4.to_numpy() + IPV4_MAPPED)
        is_ipv6 = not_ipv4.str.contains(":", literal=True)
        is_host = (not_ipv4 != "") & ~is_ipv6
        numbers[is_host.to_numpy()] = [self._hosts.get(host, NO_RULE) for host in not_ipv4.filter(is_host)]
        addresses = np.array(list(map(address_number, not_ipv4.filter(is_ipv6))), object)
        numbers[is_ipv6.to_numpy()] = self._ipv6.find(addresses)
        return numbers


class _Ranges:
    """The addresses, cut wherever a network begins or ends, with the rule that owns each piece."""

    def __init__(self, networks: Sequence[tuple[Network, int]], dtype: Any) -> None:
        firsts = np.array([network.first for network, _ in networks], dtype)
        lengths = np.array([network.length for network, _ in networks], np.int64)
        numbers = np.array([number for _, number in networks], np.int64)
        edges = np.concatenate([firsts, firsts + (1 << (128 - lengths).astype(dtype))])
        self._cuts, places = np.unique(edges, return_inverse=True)
        starts, ends = np.split(places + 1, 2)
        self._owners = np.full(len(self._cuts) + 1, NO_RULE)
        for length in np.unique(lengths):  # networks of one length never overlap
            steps, alike = np.zeros(len(self._owners), np.int64), lengths == length
            steps[starts[alike]] += numbers[alike] + 1
            steps[ends[alike]] -= numbers[alike] + 1
            covering = steps.cumsum()
            self._owners = np.where(covering, covering - 1, self._owners)

    def find(self, addresses: Numbers) -> Numbers:
        owners: Numbers = self._owners[np.searchsorted(self._cuts, addresses, side="right")]
        return owners


def _entries(given: Sequence[str], files: Sequence[Path]) -> Iterator[tuple[str, str, int]]:
    for text in map(str.strip, given):
        if _names_file(text):
            raise UsageError(
                f"--exclude takes one rule, but {text} names a file. Give --excludes {text}. "
                "If it is a host, end its name with a dot."
            )
        yield text, "--exclude", 0
    for name in map(str, files):
        for number, line in enumerate(_lines(name), 1):
            if text := line.partition("#")[0].strip():
                yield text, name, number


def _names_file(text: str) -> bool:
    """A config's file need not be in the working folder, so its ending counts too."""
    is_address = ":" in text or not text.strip("0123456789./")
    return not is_address and (text.lower().endswith(_FILE_ENDINGS) or os.path.isfile(text))


def _lines(name: str) -> Iterable[str]:
    """A comment may be in any encoding; elsewhere, bytes that are not UTF-8 make an entry that is refused."""
    try:
        text = Path(name).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise UsageError(f"--excludes {name}: {error.strerror}. Check the path.") from None
    if "\0" in text:
        raise UsageError(f"--excludes {name} is not UTF-8 text. If it is UTF-16, save it again as UTF-8.")
    return text.split("\n")
