"""Markup never becomes words, and prose always does."""

import bz2
import re
from collections import Counter

import mwparserfromhell
import mwxml
import polars as pl
import pytest
from mwparserfromhell import nodes
from support import real_file

from wikiflow.formats.wikitext import prose


def words(text):
    return re.findall(r"[^\W_]+", text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a {{x|y={{z|{{{1|w}}}}}|{v} }} b", "a b"),
        ("a {{x\n|t=\n{|\n|c\n|}}} b", "a b"),
        ("a {{}} b {{unclosed", "a b unclosed"),
        ('a<ref name="n/m" /> b<REF group=g>x {{y}}</Ref > c<references/>', "a b c"),
        ("a <math>\\frac{{x}}{y}</math> <gallery>\nx.jpg|y\n</gallery> b", "a b"),
        ('a\n{| class="x"\n|y\n:{|\n|z\n|}\n|w\n|}\nb', "a b"),
        ("a\n{{start}}\n|-\n| x || y\n! z\n{{end}}\nb", "a b"),
        ("[[tree]]s [[Target#x|label]] [[Star Trek: Voyager]]", "trees label Star Trek Voyager"),
        ("a [[File:x.jpg|thumb|y [[z|w]] [http://u.org v]]] b [[Bild:x.PNG|y]]", "a b"),
        ("a [[Category: x|y]] [[κατηγορία:z]] [[de:Baum]] [[zh-min-nan:w]] b", "a b"),
        ("[https://x.org/y?z=1 a b] http://x.org/w [//x.org c]", "a b c"),
        ("'''a'''b H<sub>2</sub>O c<br/>d <div style='x'>e</div>", "ab H2O c d e"),
        ("a <!-- x {{ --> b __NOTOC__ <!-- y", "a b"),
        ("caf&eacute; a&nbsp;b &#955;&#x3BB; c&shy;d &amp;", "café a b λλ cd"),
        ("<nowiki>{{</nowiki> a <nowiki>b</nowiki> }} 1 < 2 > 0", "a b 1 2 0"),
        ("a <table><td><math>x</math> y</td></table> b", "a b"),
        ("<ref><ref/><math><ce/>" * 50_000 + "a", "a"),
        ("c\N{SOFT HYPHEN}d -{zh-hans:计算机; zh-hant:電腦}- -{x}-", "cd 计算机 x"),
        ("== a ==\n* b\n; c : d", "a b c d"),
        ("{{x|" * 90 + "}}" * 90 + " a", "a"),
    ],
    ids=lambda text: text[:30],
)
def test_markup(text, expected):
    assert words(prose(pl.Series([text]), ["Κατηγορία"]).item()) == expected.split()


def shown(code):
    """The prose in mwparserfromhell's tree. Its own strip_code keeps references, tables and image options."""
    for node in code.nodes:
        if isinstance(node, nodes.Text):
            yield node.value
        elif isinstance(node, nodes.HTMLEntity):
            yield node.normalize()
        elif isinstance(node, nodes.Heading):
            yield from shown(node.title)
        elif isinstance(node, nodes.ExternalLink):
            yield from [" ", *shown(node.title)] if node.title else " "
        elif isinstance(node, nodes.Wikilink):
            hidden = re.match(r"(?i:\s*(file|image|category|αρχείο|εικόνα|κατηγορία)\s*:)", str(node.title))
            language = re.match("[a-z]{2,3}:", str(node.title)) and not node.text
            yield from " " if hidden or language else shown(node.text or node.title)
        elif isinstance(node, nodes.Tag) and node.contents and node.tag not in ("ref", "table", "gallery"):
            yield from shown(node.contents)
        elif not isinstance(node, nodes.Comment):
            yield " "


def test_real_articles_agree_with_mwparserfromhell():
    with bz2.open(real_file("wiki/elwikivoyage-pages-articles.xml.bz2")) as dump:
        pages = (page for page in mwxml.Dump.from_file(dump) if page.namespace == 0 and not page.redirect)
        texts = [revision.text or "" for page in pages for revision in page][::4]
    extra, missing, total = Counter(), Counter(), 0
    for text, stripped in zip(texts, prose(pl.Series(texts), ["Αρχείο", "Κατηγορία"]), strict=True):
        tree = mwparserfromhell.parse(text, skip_style_tags=True)
        expected = Counter(words(re.sub(r"''+|__[A-Z]+__", "", "".join(shown(tree)))))
        found = Counter(words(stripped))
        extra, missing, total = (
            extra + (found - expected),
            missing + (expected - found),
            total + expected.total(),
        )
    assert total > 30_000
    assert extra.total() < total / 1000 and missing.total() < total / 1000
