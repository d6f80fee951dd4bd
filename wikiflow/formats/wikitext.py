"""The prose of wikitext, a whole batch at a time. Templates are removed, not expanded."""

import html
from collections.abc import Iterable

import polars as pl

MAX_NESTING = 100  # of templates or tables, as in MediaWiki; deeper ones leave their names behind

# Those of one group don't hold each other, so any of its end tags can end one: that keeps the search linear.
_NOT_PROSE = (
    "ref",
    "math|chem|ce|score|hiero|graph|timeline|mapframe|maplink|syntaxhighlight|source|style|script",
    "references|gallery|imagemap|inputbox|templatedata|categorytree|indicator|includeonly|table",
)
_INLINE = "b|i|u|s|em|strong|span|font|small|big|sub|sup|abbr|nowiki|noinclude|onlyinclude"
_MEDIA = "jpe?g|png|svg|gif|tiff?|webp|xcf|pdf|djvu|og[gav]|webm|mp3|wav|flac|midi?"
_URL = r"""(?:(?:[hH]ttps?|HTTPS?|ftps?|ircs?)://|mailto:)[^\s\[\]<>"]*"""
_COMMENT = r"(?s)<!--.*?(?:-->|\z)"
_ELEMENTS = [rf"(?si)<(?:{names})(?:\s(?:[^<>]*[^<>/])?)?>.*?</(?:{names})\s*>" for names in _NOT_PROSE]
_QUOTED_MARKUP = r"<nowiki>[^<{}\[\]]*(?:[{}\[\]]|<[^/])(?s:.*?)</nowiki>"
_INNERMOST_TEMPLATE = r"\{\{\{[^{}]*\}\}\}|\{\{(?:[^{}](?:[^{}]|\{[^{]|\}[^}])*?)?\}\}"
_INNERMOST_TABLE = r"(?m)^[ \t:]*\{\|.*\n(?:[ \t:]*(?:[^{ \t:\n].*|\{(?:[^|\n].*)?)?\n)*?[ \t]*\|\}"
_STRAY_TABLE_LINE = r"(?m)^[ \t]*(?:\{\||[|!]).*"  # of a table that a template opens or closes
_LINK_REST = r"(?:[^\[\]]|\[\[[^\[\]]*\]\]|\[[^\[\]]*\])*\]\]"
_OTHER_LANGUAGE = r"\[\[(?:[a-z]{2,3}(?:-[a-z]+)*|simple):[^\[\]|]*\]\]"
_BREAKS = rf"\[(?:{_URL}|//[^\s\]]*)|{_URL}|</?[a-zA-Z][a-zA-Z0-9]*(?:\s[^<>]*)?/?>|__\p{{Lu}}[\p{{Lu}}_]*__"
_JOINS = rf"\[\[(?:[^\[\]|]*\|)?|\]\]|''+|</?(?i:{_INLINE})(?:\s[^<>]*)?/?>"
_VARIANTS = r"-\{(?:[A-Za-z;]*\|)?\s*[a-z]{2}-[A-Za-z-]+\s*:([^;{}]*)[^{}]*\}-"  # of a word, by script
_ENTITY = r"&#?[a-zA-Z0-9]{1,32};"


def prose(texts: pl.Series, namespaces: Iterable[str] = ()) -> pl.Series:
    """Without templates, references, tables, tags, images, categories and the targets of links.

    `namespaces` are the wiki's own names for File and Category.
    """
    names = "|".join(pl.escape_regex(name) for name in ("File", "Image", "Category", *namespaces))
    not_shown = (
        rf"\[\[ *(?i:(?:{names}) *:|[^\[\]|:]+:[^\[\]|]+\.(?:{_MEDIA}) *\|){_LINK_REST}|{_OTHER_LANGUAGE}"
    )
    texts = texts.str.replace_all(f"{_COMMENT}|\N{SOFT HYPHEN}", "").str.replace_all(_VARIANTS, "${1}")
    for pattern in (_QUOTED_MARKUP, *_ELEMENTS):
        texts = texts.str.replace_all(pattern, " ")
    texts = _without_nested(_without_nested(texts, _INNERMOST_TEMPLATE, "{{"), _INNERMOST_TABLE, "{|")
    texts = texts.str.replace_all(not_shown, " ").str.replace_all(_JOINS, "")
    texts = texts.str.replace_all(_STRAY_TABLE_LINE, " ").str.replace_all(_BREAKS, " ")
    entities = texts.str.extract_all(_ENTITY).explode().drop_nulls().unique().to_list()
    return texts.str.replace_many({entity: _character(entity) for entity in entities}) if entities else texts


def _character(entity: str) -> str:
    return "" if entity == "&shy;" else html.unescape(entity)


def _without_nested(texts: pl.Series, innermost: str, opening: str) -> pl.Series:
    """Each round goes over only the texts that the last one changed."""
    texts = texts.clone()
    rows = texts.str.contains(opening, literal=True).arg_true()
    for _ in range(MAX_NESTING):
        if rows.is_empty():
            break
        before = texts.gather(rows)
        after = before.str.replace_all(innermost, " ")
        texts.scatter(rows, after)
        changed = after.str.len_bytes() < before.str.len_bytes()
        rows = rows.filter(changed & after.str.contains(opening, literal=True))
    return texts
