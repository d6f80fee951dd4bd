"""The dump scanner and the landmarks, alone and under the reader that cuts a dump into fragments."""

import bz2
import re

from targets import DATASETS, Held, batches, exact, one_in, reading, settings, touch
from wikiflow.core.arrow import to_frame
from wikiflow.formats.dump._landmarks import landmarks
from wikiflow.formats.dump._scan import scan
from wikiflow.formats.dump.columns import SCHEMA
from wikiflow.formats.inputs import Inputs
from wikiflow.formats.reader import ReadOptions

COLUMNS = (
    *("page_ordinal", "page_id", "title", "namespace", "redirect", "restrictions", "rev_id", "parent_id"),
    *("timestamp", "user_id", "written_user_id", "user_text", "minor", "comment", "sha1", "model", "format"),
    *("bytes", "slot_sha1", "text", "unhashed_text", "extra_slots", "user_hidden", "text_hidden"),
)
ODD = """<?xml version="1.0"?><!-- c --><mediawiki xml:lang='en'><siteinfo><dbname>x</dbname><namespaces>
<namespace key="1">Talk</namespace></namespaces></siteinfo><page><title>Talk:É &amp; &#x1F600;</title>
<id>1</id><redirect title="a&quot;"/><restrictions>e</restrictions><revision><id>2</id><minor/>
<timestamp>2001-02-03T04:05:06.5+01:00</timestamp><contributor deleted="deleted"/><comment>a\r\n</comment>
<text bytes="3" sha1="abc"><![CDATA[<page>]]>&#10;</text><content><role>r</role><text>t</text></content>
</revision><upload><a><b/></a></upload></page></mediawiki>""".encode()
WORDS = [
    *sorted(set(re.findall(rb"</?\w+>", ODD))),
    *(b"<![CDATA[", b"]]>", b"<!--", b"-->", b"<?", b"?>", b"<!DOCTYPE ", b"&#x", b"&#1114112;", b"&lt;"),
    *(b"<ip>", b"</ip>", b"\xef\xbb\xbf", b"\xed\xa0\x80", b"9223372036854775808", b"9999-12-31T23:59:60Z"),
]


def seeds():
    real = bz2.decompress((DATASETS / "history.xml.bz2").read_bytes())
    real = re.sub(rb"(<text[^>]*>[^<&]{0,40})[^<]*", rb"\1", real[: real.index(b"</revision>")])
    real = real.decode(errors="ignore").encode() + b"</revision></page></mediawiki>"
    prefixed = re.sub(rb"<(/?)(?=\w)", rb"<\1m:", ODD)
    return [b"\x40\x00" + dump for dump in (real, ODD, ODD[31:] * 2, prefixed)]


def check(data):
    size, cut, dump = settings(data, 2)
    assert all(-1 <= offset < len(dump) for offset in landmarks(exact(dump)))
    try:
        capsules = scan(exact(dump[:cut]), exact(dump[cut:]), exact(b""), COLUMNS)[0]
    except ValueError as error:
        _, offset = error.args
        assert -1 <= offset <= len(dump)
    else:
        if one_in(4, data):
            touch(to_frame(capsules))
    if one_in(32, data):
        with reading():
            inputs = Inputs([[Held(dump)]], ReadOptions())
            for batch in batches(inputs.source(*SCHEMA), 400 + cut * 8 if cut else None, 64 + size * 8):
                touch(batch)
