"""A made-up wiki's full history: editors who work in bursts, on articles about made-up places."""

import bz2
import hashlib
import random
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np

START, YEAR = 1_672_531_200, 365 * 86_400  # 2023
SYLLABLES = "al bar cor den el fen gar hal is kel lin mor nor or pel ros sel tor ul ven wick by ton é"
WORDS = {
    "kind": "town village river island mountain lake forest castle abbey harbour valley railway",
    "trade": "fishing wool timber salt mining weaving brewing shipbuilding tourism pottery cheese wine",
    "sight": "bridge lighthouse market museum cathedral mill library theatre canal observatory garden",
    "animal": "otters herons salmon deer wolves eagles beavers puffins badgers seals storks",
    "event": "flood fire siege famine storm strike election treaty earthquake festival",
    "quality": "ancient narrow prosperous remote famous ruined wooden medieval modern quiet",
    "side": "north south east west",
}
SENTENCES = [
    "It lies {number} km {side} of [[{place}]], on the road to the {quality} {sight}.",
    "In {year} a {event} destroyed the {sight}, which {name} rebuilt over {number} years.",
    "The economy rests on [[{trade}]], and has done so since the {event} of {year}.",
    "Its {quality} {sight} was designed by [[{name} (architect)|{name}]] and opened in {year}.",
    "About {number} {animal} live along the {side} shore, where {trade} is forbidden.",
    "The name comes from an old word, ''{name}'', meaning \"{quality} {kind}\".",
    "{name} & Sons brought {trade} from [[{place}]] after the {event}.{{{{citation needed|date={year}}}}}",
    "A census counted {number} households."
    "<ref>{{{{cite book|last={name}|title=The {sight}|year={year}}}}}</ref>",
]
SECTIONS = ["History", "Geography", "Economy", "Wildlife", "Landmarks", "Transport", "Culture"]
COMMENTS = ["expand", "typo", "add a source", "copyedit", "link [[{place}]]", 'clarify "{trade}"', ""]
HEADER = """<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" version="0.11" xml:lang="en">
  <siteinfo>
    <sitename>Sample Wiki</sitename>
    <dbname>samplewiki</dbname>
    <base>https://wiki.example.org/wiki/Main_Page</base>
    <case>first-letter</case>
    <namespaces>
      <namespace key="0" case="first-letter" />
      <namespace key="1" case="first-letter">Talk</namespace>
      <namespace key="14" case="first-letter">Category</namespace>
    </namespaces>
  </siteinfo>
"""


@dataclass(frozen=True)
class Edit:
    time: int
    page: int
    contributor: str
    vandal: bool
    id: int = 0


class Wiki:
    def __init__(self, seed: int, pages: int, revisions: int, sentences: int) -> None:
        """Articles grow to about `sentences` sentences."""
        self.rng, self.revisions, self.sentences = random.Random(seed), revisions, sentences
        self.places = self._names(pages)

    def xml(self) -> Iterator[str]:
        by_page = defaultdict(list)
        for number, edit in enumerate(sorted(self._edits(), key=lambda edit: edit.time), 1):
            by_page[edit.page].append(replace(edit, id=number))
        yield HEADER
        for page, edits in sorted(by_page.items()):
            yield from self._page(page, edits)
        yield "</mediawiki>\n"

    def _name(self) -> str:
        return "".join(self.rng.choices(SYLLABLES.split(), k=self.rng.randint(2, 3))).capitalize()

    def _names(self, number: int) -> list[str]:
        names: dict[str, None] = {}
        while len(names) < number:
            names[self._name() + (f" {self._name()}" if len(names) > 2000 else "")] = None
        return list(names)

    def _contributor(self, number: int, name: str) -> tuple[str, bool]:
        """Its XML, and whether it has no lasting account."""
        identified = "<username>{}</username>\n        <id>{}</id>".format
        unregistered = {
            3: f"<ip>192.0.2.{number % 255}</ip>",
            7: f"<ip>198.51.100.{number % 255}</ip>",
            11: f"<ip>2001:DB8:0:0:0:0:0:{number:X}</ip>",
            15: identified(f"~2025-{10000 + number}-{number % 90 + 10}", number),
        }
        if number % 16 in unregistered:
            return unregistered[number % 16], True
        odd = {12: identified(f"imported&gt;{name}", 0), 20: identified("Conversion script", 0), 24: ""}
        return odd.get(number, identified(name, number)), False

    def _edits(self) -> Iterator[Edit]:
        """Gaps are a minute or two within a session, and about a day between sessions."""
        rng, names = self.rng, self._names(self.revisions // 30 + 25)
        popularity = list(accumulate(1 / (rank + 8) for rank in range(len(self.places))))
        activity = [1 / (rank + 2) for rank in range(len(names))]
        scale = self.revisions / sum(activity)
        for number, (name, share) in enumerate(zip(names, activity, strict=True), 1):
            contributor, unregistered = self._contributor(number, name)
            time, page = START + rng.randrange(2 * YEAR) + ("~" in contributor) * YEAR, None
            for _ in range(round(share * scale)):
                within = rng.random() < 0.75
                time += 1 + int(2 ** min(rng.gauss(6.5, 1.9) if within else rng.gauss(16.6, 1.9), 24))
                if page is None or not within or rng.random() < 0.4:
                    (page,) = rng.choices(range(len(self.places)), cum_weights=popularity)
                yield Edit(time, page, contributor, unregistered and rng.random() < 0.15)

    def _fill(self, template: str, topic: dict[str, str]) -> str:
        rng = self.rng
        words = {
            role: topic[role] if rng.random() < 0.7 else rng.choice(WORDS[role].split()) for role in WORDS
        }
        numbers = {"number": rng.randint(2, 900), "year": rng.randint(1200, 2020)}
        text = template.format(name=self._name(), place=rng.choice(self.places), **words, **numbers)
        return re.sub(r" a (?=[aeiou])", " an ", text)

    def _texts(self, title: str, edits: list[Edit]) -> Iterator[tuple[str, str]]:
        """Each revision's text and comment."""
        rng = self.rng
        topic = {role: rng.choice(words.split()) for role, words in WORDS.items()}
        lead = self._fill(
            "{{{{Infobox place|type={kind}|founded={year}}}}}\n"
            f"'''{title}''' is a {{quality}} [[{{kind}}]] in the {{side}} of [[{{place}}]].",
            topic,
        )
        sections: dict[str, list[str]] = {name: [] for name in rng.sample(SECTIONS, 3)}
        text, vandalised = "", False
        for edit in edits:
            if text and edit.vandal:
                vandalised = True
                yield rng.choice(["", f"{text}\n{self._name()} was here!!!"]), ""
            elif vandalised:
                vandalised = False
                yield text, "Reverted vandalism"
            else:
                section, body = rng.choice(list(sections.items()))
                for _ in range(1 if text else self.sentences // 2):
                    part = body if text else rng.choice(list(sections.values()))
                    place, full = rng.randint(0, len(part)), len(part) >= self.sentences // 3
                    part[place - full * bool(place) : place] = [self._fill(rng.choice(SENTENCES), topic)]
                parts = [f"== {name} ==\n{' '.join(held)}" for name, held in sections.items() if held]
                text = "\n\n".join([lead, *parts, f"[[Category:{topic['kind'].capitalize()}s]]"])
                yield text, f"/* {section} */ {self._fill(rng.choice(COMMENTS), topic)}".strip()

    def _page(self, page: int, edits: list[Edit]) -> Iterator[str]:
        talk, title, texts = page % 9 == 8, self.places[page], self._texts(self.places[page], edits)
        yield f"  <page>\n    <title>{'Talk:' * talk}{title}</title>\n"
        yield f"    <ns>{talk:d}</ns>\n    <id>{page + 1}</id>\n"
        parent = 0
        for edit in edits:
            text, comment = next(texts)
            if page % 25 == 24 and not talk and edit is edits[-1]:
                text, comment = f"#REDIRECT [[{self.places[0]}]]", "merge"
            if page % 25 == 24 and not talk and not parent:
                yield f'    <redirect title="{self.places[0]}" />\n'
            yield _revision(edit, parent, text, comment, minor="typo" in comment)
            parent = edit.id
        yield "  </page>\n"


def _revision(edit: Edit, parent: int, text: str, comment: str, minor: bool) -> str:
    encoded, quotes = text.encode(), {'"': "&quot;"}
    sha1 = np.base_repr(int.from_bytes(hashlib.sha1(encoded).digest()), 36).lower().zfill(31)
    lines = [
        f"<id>{edit.id}</id>",
        f"<parentid>{parent}</parentid>" if parent else "",
        f"<timestamp>{datetime.fromtimestamp(edit.time, UTC):%Y-%m-%dT%H:%M:%SZ}</timestamp>",
        f"<contributor>\n        {edit.contributor}\n      </contributor>" if edit.contributor else "",
        "" if edit.contributor else '<contributor deleted="deleted" />',
        "<minor />" if minor else "",
        f"<comment>{escape(comment, quotes)}</comment>" if comment else "",
        f"<origin>{edit.id}</origin>",
        "<model>wikitext</model>",
        "<format>text/x-wiki</format>",
        f'<text bytes="{len(encoded)}" sha1="{sha1}" xml:space="preserve">{escape(text, quotes)}</text>',
        f"<sha1>{sha1}</sha1>",
    ]
    return "    <revision>\n" + "".join(f"      {line}\n" for line in lines if line) + "    </revision>\n"


def write(folder: Path) -> None:
    xml = "".join(Wiki(seed=2015, pages=150, revisions=4000, sentences=9).xml())
    (folder / "history.xml.bz2").write_bytes(bz2.compress(xml.encode()))
