"""The dump reader against mwxml, on real files and on generated ones in any layout."""

import bz2
import gzip
import io
import pickle
import subprocess
import sys
from datetime import UTC, datetime
from xml.sax.saxutils import escape

import mwxml
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, counters, real_file, tsv_rows, wikiflow

from wikiflow.core.counters import BadLimit, Tally
from wikiflow.core.errors import InputError
from wikiflow.formats.dump import fragments
from wikiflow.formats.dump.columns import SCHEMA, parse_dump
from wikiflow.formats.dump.pages import page_source
from wikiflow.formats.inputs import Inputs
from wikiflow.formats.reader import ReadOptions
from wikiflow.storage.files import find_files

REAL_DUMPS = [
    "aawiki-20260101-pages-meta-history.xml.7z",
    "aawiki-20260101-pages-meta-current.xml.bz2",
    "content-export-simplewiki-sample.xml",
    "elwikivoyage-p2566p2583-multistream.xml.bz2",
    "elwikivoyage-pages-articles.xml.bz2",
    "elwikivoyage-stub-history-sample.xml.gz",
    "enwiki-20140102.tiny.xml.gz",
    "enwiki-schema-0.3-pear.xml",
]
COMPARED = [
    *("page_id", "namespace", "title", "rev_id", "parent_id", "timestamp", "user_id", "user_text"),
    *("minor", "bytes", "sha1", "comment", "model", "text"),
]
SITE = "<siteinfo><dbname>{}</dbname><namespaces><namespace key='1'>Talk</namespace></namespaces></siteinfo>"


def inputs(path):
    return Inputs([find_files(str(path))], ReadOptions())


def parsed(source, split_bytes=None, chunk_bytes=1 << 20):
    splits = pickle.loads(pickle.dumps(source.splits(split_bytes)))
    return [
        pickle.loads(pickle.dumps(chunk.parse))() for split in splits for chunk in split.chunks(chunk_bytes)
    ]


def read(path, columns=COMPARED, **sizes):
    return pl.concat(parsed(inputs(path).source(*columns), **sizes))


def rows(path, **sizes):
    return read(path, **sizes).with_columns(pl.col("text").replace("", None)).rows()


def described(pages):
    """A row for each of mwxml's revisions. wikiflow gives null for ids and sizes that stand for none."""
    return [
        (
            *(page.id, page.namespace, page.title, revision.id, revision.parent_id or None),
            datetime.fromtimestamp(revision.timestamp.unix(), UTC),
            *((revision.user.id or None, revision.user.text) if revision.user else (None, None)),
            *(revision.minor, None if revision.bytes == -1 else revision.bytes, revision.slots.sha1),
            *(revision.comment, revision.model, revision.text),
        )
        for page in pages
        for revision in page
    ]


def by_mwxml(xml):
    return mwxml.Dump.from_file(io.BytesIO(xml))


def unpacked(path):
    if path.suffix == ".7z":
        try:
            return subprocess.run(["7z", "x", "-so", path], capture_output=True, check=True).stdout
        except FileNotFoundError:
            pytest.skip("no 7z program")
    return {".gz": gzip.decompress, ".bz2": bz2.decompress, ".xml": bytes}[path.suffix](path.read_bytes())


def whole(pages):
    """All that pages hold, but for where a stub's text is stored."""
    found = []
    for page in pages:
        for revision in page:
            record = revision.to_json()
            main = record["slots"]["contents"]["main"]
            for name in [
                "location",
                *["bytes"] * (main.get("bytes") == -1),
                *["sha1"] * (not main.get("sha1")),
            ]:
                main.pop(name, None)
            found.append(record)
    return found


@pytest.mark.parametrize("name", REAL_DUMPS)
def test_real_dumps_equal_mwxml(name):
    path = real_file(f"wiki/{name}")
    xml = unpacked(path)
    expected = described(by_mwxml(xml))
    assert rows(path) == expected
    assert rows(path, split_bytes=path.stat().st_size // 5, chunk_bytes=len(xml) // 23) == expected
    pages = (page for chunk in parsed(page_source(inputs(path).readers)) for page in chunk)
    assert whole(pages) == whole(by_mwxml(xml))


texts = st.lists(
    st.sampled_from([*"ab <>&\"'\n\té語😀]", "<page>", "</revision>", "<revision>", "]]>", "<!--", "&amp;"]),
    max_size=6,
).map("".join)
names = texts.map(lambda text: f"N{text}")
numbers = st.integers(1, 10**12)
contributors = st.one_of(
    st.tuples(st.tuples(st.just("username"), names), st.tuples(st.just("id"), st.integers(0, 99))).map(list),
    st.ip_addresses().map(lambda address: [("ip", str(address))]),
)
revisions = st.fixed_dictionaries(
    {
        "id": numbers,
        "timestamp": st.datetimes(datetime(1970, 1, 1), datetime(2100, 1, 1)).map(
            "{:%Y-%m-%dT%H:%M:%SZ}".format
        ),
        "contributor": contributors,
        "text": texts,
    },
    optional={"parentid": numbers, "minor": st.just(""), "comment": texts, "sha1": st.just("0abc")},
).map(lambda fields: ("revision", list(fields.items())))
pages = st.tuples(names, st.integers(0, 3), numbers, st.lists(revisions, max_size=4)).map(
    lambda page: ("page", [("title", page[0]), ("ns", page[1]), ("id", page[2]), *page[3]])
)


def tidy(name, value):
    inner = "".join(tidy(*child) for child in value) if isinstance(value, list) else escape(str(value))
    return f"<{name}>{inner}</{name}>"


def untidy(name, value, rng, prefix, hiding):
    """The same element as XML also allows it. `hiding` puts tags within comments and CDATA."""
    if isinstance(value, list):
        children = value if name == "page" else rng.sample(value, len(value))
        noise = ["", "\r\n  ", "<x a='>'><id>0</id><y/></x>", "<upload><timestamp>1</timestamp></upload>"]
        noise += ["<!-- <page><revision> -->", "<?note <page> ?>"] * hiding
        inner = "".join(rng.choice(noise) + untidy(*child, rng, prefix, hiding) for child in children)
    else:
        text = str(value)
        references = "".join(rng.choice(["&#{};", "&#x{:X};"]).format(ord(character)) for character in text)
        cdata = "<![CDATA[" + text.replace("]]>", "]]]]><![CDATA[>") + "]]>"
        inner = rng.choice([escape(text).replace("\n", "\r\n"), references, *[cdata] * hiding])
    tag = prefix + name + rng.choice(["", " ", "\n", ' arvcontinue="1/>2"'])
    return f"<{tag}>{inner}</{prefix}{name}{rng.choice(['', ' '])}>" if inner else f"<{tag}/>"


def document(body, wiki="testwiki"):
    return (
        f'<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/">{SITE.format(wiki)}{body}</mediawiki>'
    )


@given(
    documents=st.lists(st.lists(pages, max_size=4), min_size=1, max_size=3),
    rng=st.randoms(use_true_random=True),
    prefix=st.sampled_from(["", "", "ns0:"]),
    chunk_bytes=st.integers(30, 2000),
    split_bytes=st.none() | st.integers(50, 2000),
    compress=st.booleans(),
)
def test_any_layout_and_any_cuts(
    tmp_path_factory, documents, rng, prefix, chunk_bytes, split_bytes, compress
):
    clean = (document("".join(tidy(*page) for page in pages)).encode() for pages in documents)
    expected = [row for xml in clean for row in described(by_mwxml(xml))]
    bodies = ("".join(untidy(*page, rng, prefix, not split_bytes) for page in pages) for pages in documents)
    xml = "".join(f"\ufeff<?xml version='1.0'?>\n{document(body)}\n" for body in bodies)
    data = (
        xml.replace("mediawiki x", prefix + "mediawiki x").replace("</mediaw", f"</{prefix}mediaw").encode()
    )
    path = tmp_path_factory.mktemp("dump") / "file"
    streams = (bz2.compress(data[start : start + 333]) for start in range(0, len(data), 333))
    path.write_bytes(b"".join(streams) if compress else data)
    sizes = {"split_bytes": split_bytes, "chunk_bytes": chunk_bytes}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fragments, "WHOLE_PAGE_BYTES", 0)
        assert rows(path, **sizes) == expected
        chunks = parsed(page_source(inputs(path).readers), **sizes)
        found = [described([page]) for chunk in chunks for page in chunk]
    assert [row for page in found for row in page] == expected
    assert len(found) == sum(len(children) > 3 for pages in documents for _, children in pages)


def revision(number=1, who="<ip>1.2.3.4</ip>", time="2020-01-01T00:00:00Z", more=""):
    fields = f"<id>{number}</id><timestamp>{time}</timestamp><contributor>{who}</contributor>"
    return f"<revision>{fields}{more}</revision>"


def page(body=None, number=1, title="A"):
    return f"<page><title>{title}</title><id>{number}</id>{revision() if body is None else body}</page>"


def scanned(body, *columns):
    return parse_dump(document(body).encode(), columns).rows()


@pytest.mark.parametrize(
    ("who", "expected"),
    [
        ("<username>Ann</username><id>7</id>", (7, "Ann", "account")),
        ("<username>1.2.3.4</username><id>7</id>", (7, "1.2.3.4", "account")),
        ("<username>~2025-12345-67</username><id>7</id>", (7, "~2025-12345-67", "temporary")),
        ("<username>~2</username><id>7</id>", (7, "~2", "account")),
        ("<ip>010.1.1.1</ip>", (None, "010.1.1.1", "ip")),
        ("<ip>2601:0:502:440:1119:806:F740:B3C9</ip>", (None, "2601:0:502:440:1119:806:F740:B3C9", "ip")),
        ("<username>2001:db8::1</username><id>0</id>", (None, "2001:db8::1", "ip")),
        ("<username>en&gt;Ann</username><id>0</id>", (None, "en>Ann", "imported")),
        ("<ip>Conversion script</ip>", (None, "Conversion script", "unknown")),
        ("<username>216.39.146.xxx</username><id>-1</id>", (None, "216.39.146.xxx", "unknown")),
        ("<username>15.22</username><id/>", (None, "15.22", "unknown")),
        ("<username/><id>0</id>", (None, None, None)),
        ("", (None, None, None)),
    ],
)
def test_kinds_of_user(who, expected):
    assert scanned(page(revision(who=who)), "user_id", "user_text", "user_kind") == [expected]


@pytest.mark.parametrize(
    ("base", "wiki"),
    [
        ("http://en.wikipedia.org/wiki/Main_Page", "enwiki"),
        ("https://zh-min-nan.wiktionary.org/wiki/X", "zh_min_nanwiktionary"),
        ("https://commons.wikimedia.org/wiki/Main_Page", "commonswiki"),
        ("https://www.wikidata.org/wiki/Wikidata:Main_Page", "wikidatawiki"),
        ("https://cats.fandom.com/de/wiki/Haupt/Seite", "cats.fandom.com/de"),
        ("http://example.org/index.php?title=Main", "example.org"),
        ("", "unknown"),
    ],
)
def test_an_old_dump_is_named_by_its_base(base, wiki):
    xml = f"<mediawiki><siteinfo><base>{base}</base></siteinfo>{page()}</mediawiki>"
    assert parse_dump(xml.encode(), ["wiki"]).item() == wiki


def test_an_old_dump_has_its_namespace_in_the_title():
    titles = ["Talk:A", "Talk", "Talk: A film", "Other:A"]
    assert scanned("".join(page(title=title) for title in titles), "namespace") == [(1,), (0,), (0,), (0,)]


def test_a_pages_fields_may_follow_its_revisions():
    assert scanned(f"<page>{revision()}<id>4</id><title>T</title></page>", "page_id", "title") == [(4, "T")]


def test_late_fields_of_a_long_page_are_refused_rather_than_lost(tmp_path):
    (tmp_path / "file").write_text(document(page(revision() * 9000 + "<ns>1</ns>")))
    with pytest.raises(InputError, match="'<ns>' must come before"):
        read(tmp_path / "file", chunk_bytes=100_000)


def test_text_is_the_main_slots_and_null_where_the_dump_lacks_it():
    slot = "<content><role>mediainfo</role><model>json</model><text bytes='2'>{}</text></content>"
    texts = [
        "<text>a</text>" + slot,
        "<text bytes='0'/>",
        "<text bytes='5' id='1'/>",
        "<text deleted='deleted'/>",
    ]
    body = page("".join(revision(more=text) for text in texts))
    assert scanned(body, "text", "model") == [("a", None), ("", None), (None, None), (None, None)]


def test_pages_have_every_slot(tmp_path):
    slot = "<content><role>info</role><model>json</model><text bytes='2' sha1='b'>{}</text></content>"
    xml = document(page(revision(more=f"<text sha1='a'>a</text>{slot}<sha1>c</sha1>"))).encode()
    (tmp_path / "file").write_bytes(xml)
    (chunk,) = parsed(page_source(inputs(tmp_path / "file").readers))
    assert whole(chunk) == whole(by_mwxml(xml))


def test_checksums_are_alike_in_every_kind_of_dump():
    hexadecimal, base_36 = "da39a3ee5e6b4b0d3255bfef95601890afd80709", "phoiac9h4m842xq45sp7s6u21eteeq1"
    kinds = [f"<sha1>{base_36}</sha1>", f"<sha1>{hexadecimal}</sha1>", "<text/>", "<text>a</text><sha1/>"]
    assert scanned(page("".join(revision(more=kind) for kind in kinds)), "checksum") == [(base_36,)] * 3 + [
        (None,)
    ]


@pytest.mark.parametrize("chunk_bytes", [40, 300, 10**6])
def test_joined_documents_keep_their_own_wikis(tmp_path, chunk_bytes):
    (tmp_path / "file").write_text("".join(document(page() * 3, wiki) for wiki in "aba"))
    assert "".join(read(tmp_path / "file", ["wiki"], chunk_bytes=chunk_bytes)["wiki"]) == "aaabbbaaa"
    assert "".join(read(tmp_path / "file", ["wiki"], split_bytes=chunk_bytes)["wiki"]) == "aaabbbaaa"


def test_parts_of_a_large_file_never_take_one_wiki_for_another(tmp_path):
    (tmp_path / "file").write_text("".join(document(page() * 600, wiki) for wiki in "ab"))
    with pytest.raises(InputError, match="cannot be read in parts"):
        read(tmp_path / "file", split_bytes=30_000)


def test_small_files_share_a_chunk_and_keep_their_own_wikis_and_names(tmp_path):
    for number, wiki in enumerate("aabba"):
        (tmp_path / str(number)).write_text(document(page(number=number), wiki))
    (batch,) = parsed(inputs(tmp_path).source("page_id", "wiki"))
    assert batch.rows() == list(enumerate("aabba"))
    (tmp_path / "2").write_text("<mediawiki><page>")
    with pytest.raises(InputError, match="/2, byte 17 of the XML"):
        read(tmp_path)


GOOD = document(page() * 3)


@pytest.mark.parametrize("sizes", [{}, {"chunk_bytes": 50}, {"split_bytes": 170}])
@pytest.mark.parametrize(
    "xml",
    [
        GOOD.removesuffix("</mediawiki>"),
        GOOD.replace("</page>", "", 1),
        GOOD.replace("</page>", "</page></page>", 1),
        GOOD.replace("</revision></page>", "<text>cut", 1),
        GOOD.replace("</revision>", "</revisions>", 1),
        GOOD.replace("<page><title>A</title><id>1</id>", "", 1).replace("</page>", "", 1),
        GOOD.replace("</revision>", "<comment>a < b</comment></revision>", 1),
        GOOD.replace("</revision>", "<a>" * 200 + "</a>" * 200 + "</revision>", 1),
        GOOD.removesuffix("</mediawiki>") + GOOD,
        GOOD + page(),
        GOOD + "rubbish",
        '<!DOCTYPE mediawiki [<!ENTITY a "b">]>' + GOOD,
    ],
    ids=range(12),
)
def test_damaged_dumps_fail_with_file_and_position(tmp_path, xml, sizes):
    (tmp_path / "file").write_text(xml)
    with pytest.raises(InputError, match=r"file, byte \d+ of the XML: "):
        read(tmp_path / "file", **sizes)


def test_a_dump_cut_anywhere_fails():
    xml = document(page(revision(more="<text a='b'><![CDATA[x]]></text><!-- c -->"))).encode()
    for size in range(1, len(xml)):
        with pytest.raises(InputError):
            parse_dump(xml[:size])


@given(st.lists(st.tuples(st.integers(0, 10**4), st.integers(0, 9), st.sampled_from(b"<>/&;'!\xff\0a"))))
def test_mutations_give_rows_or_a_clear_error(changes):
    xml = bytearray(
        document(page(revision(more="<text bytes='1'>&lt;é</text><comment>c</comment>")) * 2).encode()
    )
    for place, size, byte in changes:
        xml[place % len(xml) : place % len(xml) + size] = [byte]
    try:
        assert len(parse_dump(bytes(xml)).rows()) <= 2
    except InputError as error:
        assert "byte" in str(error)


@pytest.mark.parametrize(
    "bad",
    [
        revision(time="2021-02-29T00:00:00Z"),
        revision(time=""),
        revision(number="x"),
        revision(more="<id>2</id>"),
        revision(more="<comment>&nbsp;</comment>"),
        revision(more="<comment>\udcff</comment>"),
    ],
)
def test_bad_revisions_fail_or_are_counted(bad):
    xml = document(page(revision(1) + bad + revision(3))).encode(errors="surrogateescape")
    with pytest.raises(
        InputError, match=f"byte {xml.index(b'</revision>') + 11} of the XML: a revision is bad"
    ):
        parse_dump(xml)
    with Tally(BadLimit(1)).active() as tally:
        assert parse_dump(xml).select("rev_id", "title").rows() == [(1, "A"), (3, "A")]
    assert +tally.counters == {"records read": 3, "bad records": 1}


def test_a_revision_past_the_limit_is_refused(tmp_path):
    (tmp_path / "file").write_bytes(gzip.compress(b"<mediawiki><page><revision><text>" + bytes(150 << 20), 1))
    with pytest.raises(InputError, match="longer than the limit of 64 MB"):
        read(tmp_path / "file")


def test_an_empty_dump_has_its_columns():
    assert parse_dump(b"<mediawiki/>").schema == SCHEMA


def test_the_scanner_keeps_no_references():
    xml = document(page()).encode()
    before = sys.getrefcount(xml)
    for _ in range(200):
        parse_dump(xml, ["title"])
    assert sys.getrefcount(xml) == before


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("simplewiki-pages-logging.xml", "is a logging dump"),
        ("elwikivoyage-p2566p2583-multistream-index.xml.bz2", "is the index of a multistream dump"),
    ],
)
def test_other_files_of_a_dump_are_named(name, message):
    assert message in wikiflow("run", "revisions", real_file(f"wiki/{name}"), status=1).stderr


def test_the_revisions_job_on_the_sample_and_from_a_pipe():
    sample = (ROOT / "datasets" / "history.xml.bz2").read_bytes()
    done = wikiflow("run", "revisions", cwd=ROOT)
    header, *table = tsv_rows(done.stdout)
    expected = described(by_mwxml(bz2.decompress(sample)))
    assert header == ["wiki", *COMPARED[:8], "user_kind", *COMPARED[8:12]]
    assert [(row[3], int(row[4]), row[13] or None) for row in table] == [
        (r[2], r[3], r[11]) for r in expected
    ]
    assert {row[9] for row in table} == {"account", "ip", "temporary", "imported", "unknown", ""}
    assert counters(done)["records read"] == len(expected)
    assert wikiflow("run", "revisions", "-", "--workers", 1, stdin=sample).stdout == done.stdout


def test_a_truncated_dump_publishes_nothing(tmp_path):
    (tmp_path / "cut").write_bytes((ROOT / "datasets" / "history.xml.bz2").read_bytes()[:-20_000])
    done = wikiflow("run", "revisions", tmp_path / "cut", "-o", tmp_path / "out.tsv", status=1)
    assert "cut, byte" in done.stderr and "truncated" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["cut"]
