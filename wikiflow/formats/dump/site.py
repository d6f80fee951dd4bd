"""What a dump's <siteinfo> says about its wiki."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from xml.parsers import expat

UNKNOWN_WIKI = "unknown"

_PROJECTS = "wiktionary|wikibooks|wikinews|wikiquote|wikisource|wikiversity|wikivoyage"
_DBNAMES = {
    r"(?:www\.)?(wikidata|mediawiki|wikifunctions)\.org": r"\1wiki",
    r"(?:www\.)?wikisource\.org": "sourceswiki",
    r"([a-z-]+)\.(?:m\.)?wiki[pm]edia\.org": r"\1wiki",
    rf"([a-z-]+)\.(?:m\.)?({_PROJECTS})\.org": r"\1\2",
}


@dataclass(frozen=True)
class Site:
    wiki: str
    namespaces: Mapping[str, int]  # by their local names


@lru_cache(maxsize=64)
def read_site(siteinfo: bytes) -> Site:
    """Raises ValueError if it is not well formed."""
    texts: dict[str, str] = {}
    namespaces: dict[str, int] = {}
    open_elements: list[tuple[dict[str, str], list[str]]] = []

    def end(name: str) -> None:
        attributes, parts = open_elements.pop()
        name, text = name.rpartition(":")[2], "".join(parts).strip()
        if len(open_elements) == 1:
            texts[name] = text
        elif name == "namespace" and "key" in attributes:
            namespaces[text] = int(attributes["key"])

    parser = expat.ParserCreate()
    parser.StartElementHandler = lambda _, attributes: open_elements.append((attributes, []))
    parser.CharacterDataHandler = lambda text: open_elements[-1][1].append(text)
    parser.EndElementHandler = end
    try:
        parser.Parse(siteinfo or b"<siteinfo/>", True)
    except expat.ExpatError as error:
        raise ValueError(expat.ErrorString(error.code)) from None
    wiki = texts.get("dbname") or _wiki_at(texts.get("base", "")) or texts.get("sitename") or UNKNOWN_WIKI
    return Site(wiki, namespaces)


def _wiki_at(base: str) -> str:
    """Wikimedia's dbname for the address of a main page; for other wikis, the host and any folder."""
    host, _, path = base.split("//", 1)[-1].partition("/")
    for pattern, dbname in _DBNAMES.items():
        if match := re.fullmatch(pattern, host.lower()):
            return match.expand(dbname).replace("-", "_")
    folder = re.match(r"(.*?)(?:/w(?:iki)?/|/index\.php|/[^/]*$)", "/" + path)
    return host.lower() + (folder[1] if folder else "")
