"""What every kind of file shares: refusals, and a meaning that translation does not change."""

import io
import json
import re
import subprocess
import sys
from pathlib import Path

import lxml.html
import polib
import pysubs2
import pytest
import webvtt
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from markdown_it import MarkdownIt

from tfaf import UserError
from tfaf.translation.documents.formats import FORMATS, check_is_text, translate_document
from tfaf.translation.documents.request import Request
from tfaf.translation.documents.segments import Translation

WORDS = ["zoo", "The zip", "z", " ", " ", ". ", ", ", "é", "7", "'", "日本", "\xa0", "😀"]


def texts(*pieces, size=12):
    return st.lists(st.sampled_from([*WORDS, *pieces]), max_size=size).map("".join)


def lists_of(items):
    return st.lists(items, min_size=1, max_size=4)


def tree(element):
    """Returns what a browser or a tool takes from an element, with runs of spaces as one."""
    text, tail = (re.sub("[ \n]+", " ", own or "") for own in (element.text, element.tail))
    return [str(element.tag), dict(element.attrib), text, list(map(tree, element)), tail]


def page(text):
    return tree(lxml.html.document_fromstring(f"<div>{text}</div>"))


def rendered(markdown):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    return " ".join(parser.render(markdown).split())


def as_po(entries):
    catalogue = polib.POFile()
    for number, (text, flags) in enumerate(entries):
        catalogue.append(polib.POEntry(msgctxt=str(number), msgid=f"z{text}", flags=flags))
    return str(catalogue)


def as_xliff(sources):
    units = (f'<trans-unit xml:space="{b}"><source>z{a}</source></trans-unit>' for a, b in sources)
    return f'<xliff version="1.2"><file><body>{"".join(units)}</body></file></xliff>'


def xliff_contents(text):
    units = etree.fromstring(text.encode()).iter("trans-unit")
    contents = [unit[-1] for unit in units]  # The target, once there is one.
    return [
        (tree(own)[2:4], own.getparent().values() == ["preserve"] and own.xpath("string()"))
        for own in contents
    ]


def as_cues(speeches, mark):
    lines = ([f"z{line}" for line in speech] for speech in speeches)
    cue = "{0}\n00:00:0{0}{1}000 --> 00:00:0{0}{1}900\n{2}\n\n".format
    return "".join(cue(number, mark, "\n".join(own)) for number, own in enumerate(lines, 1))


INLINE = ["<b>zoo</b>", "<i>a <b>zip</b></i>", "&amp;", "&lt;"]
HTML = ["<p>", "</p>", "<b>", "</b>", "<br>", "<li>", "<code>z</code>", "<!--z-->", "\n", "&nbsp;"]
HTML += ['<a href="z" title="a &quot;z">', "</a>", "<img alt=z>", "<pre> z </pre>", "{{ z }}"]
MARKDOWN = ["\n", "\n\n", "\n- ", "\n> ", "\n# ", "\n1. ", "  \n", "*", "**", "_", "`", "\\*", "["]
MARKDOWN += ["](z)", "![z](z)", "~~", "<", "!", "\n    ", "\n\n|z|z\\||\n|-|-|\n|", "|", "\n===\n"]
STRING = [
    "\n",
    "\t",
    "   ",
    '"',
    "\\",
    " & ",
    "E&xit",
    "&amp;",
    "<b>",
    "</g>",
    "%s",
    "%B",
    "{z}",
    "\u2028",
]
XLIFF = [
    '<g id="1">zip</g>',
    '<x id="2"/>',
    '<bx id="3"/>',
    '<ex id="3"/>',
    "\n",
    " &amp; ",
    "&lt;",
]
SPEECH = lists_of(lists_of(texts(*INLINE, "?", "- ", size=5)))
# For each format, its files and how its own library reads one.
MEANINGS = {
    "html": (texts(*INLINE, *HTML, size=20), page),
    "markdown": (texts(*INLINE, *MARKDOWN, size=20), rendered),
    "json": (
        st.dictionaries(texts(), lists_of(texts(*STRING)), max_size=3).map(json.dumps),
        json.loads,
    ),
    "po": (
        lists_of(st.tuples(texts(*STRING[:-1], "%%"), st.sampled_from([[], ["c-format"]]))).map(
            as_po
        ),
        lambda text: [(each.msgctxt, each.msgstr or each.msgid) for each in polib.pofile(text)],
    ),
    "xliff": (
        lists_of(st.tuples(texts(*XLIFF), st.sampled_from(["default", "preserve"]))).map(as_xliff),
        xliff_contents,
    ),
    "srt": (
        SPEECH.map(lambda own: as_cues(own, ",")),
        lambda text: [
            (c.start, c.end, c.plaintext.split()) for c in pysubs2.SSAFile.from_string(text, "srt")
        ],
    ),
    "vtt": (
        SPEECH.map(lambda own: "WEBVTT\n\n" + as_cues(own, ".")),
        lambda text: [
            (c.identifier, c.start, c.end, c.text.split())
            for c in webvtt.from_buffer(io.StringIO(text))
        ],
    ),
}


@pytest.mark.parametrize("kind", FORMATS)
@settings(max_examples=25)
@given(data=st.data())
def test_a_translator_that_keeps_the_words_keeps_the_meaning(kind, data, tmp_path_factory):
    """Text that comes back the same is not written anew, so one translator changes a letter."""
    files, meaning = MEANINGS[kind]
    source, path = data.draw(files), tmp_path_factory.getbasetemp() / "meaning"
    path.write_text(source, encoding="utf-8")
    for letter in "zж":

        def translate(lines, escaped, letter=letter):
            return [Translation(re.sub("(?<![{%])z(?!})", letter, line)) for line in lines]

        result = translate_document(Request(path, translate), kind)
        assert meaning(result.replace("ж", "z")) == meaning(source)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '{"a": "b",}', "a.json is not valid JSON: .*line 1"),
        ("a.json", "[" * 10**5, "not valid JSON"),
        ("a.po", 'msgid "a"\nmsgstr "b', "not valid PO: line 2"),
        ("a.po", 'msgstr "a"\nmsgid "b"', "not valid PO: .*line 1"),
        ("a.srt", "Just text", "not valid SRT: it has no times"),
        ("a.srt", "Text".encode("utf-16-le"), "not valid utf-8 text: .*--encoding"),
        ("a.vtt", "00:01.000 --> 00:02.000\nHello", "first line is not WEBVTT"),
        ("a.html", "<p>é".encode("cp1252"), "not valid utf-8 text"),
        ("a.xlf", "<xliff>\n<file>", "not valid XML: .*line 2"),
        ("a.xlf", "<tmx/>", "its root is <tmx>"),
        (
            "a.CSV",
            "id,text\na,A chair",
            "a.CSV is a table, .*save the column .*--input_format=text",
        ),
        ("a.xml", "<resources><string>Go</string></resources>", "a.xml is XML, .*itstool"),
        ("a.yml", "a: Go", "a.yml is YAML, .*yaml2po"),
        ("a.docx", b"PK", "a.docx is a document, .*pandoc"),
    ],
    ids=range(14),
)
def test_a_file_that_cannot_be_read_is_refused_before_any_translation(
    name, content, message, translated, translator
):
    with pytest.raises(UserError, match=message):
        translated(name, content)
    assert not translator.lines


def test_a_structured_file_is_known_by_its_first_line():
    for line, kind in {"WEBVTT": "vtt", "<!DOCTYPE html>": "html", '{"a": "b"}': "json"}.items():
        with pytest.raises(UserError, match=f"standard input is .*--input_format={kind}"):
            check_is_text(Path("-"), line)
    for line in ("{name} is here.", "[1] See this.", "<b>Bold</b> text"):
        check_is_text(Path("-"), line)


def test_a_missing_library_is_named(translated, monkeypatch):
    monkeypatch.delitem(sys.modules, "tfaf.translation.documents.po", raising=False)
    monkeypatch.setitem(sys.modules, "polib", None)
    with pytest.raises(UserError, match=r'need polib; run pip install "\.\[documents\]"'):
        translated("a.po", "")


def test_no_kind_of_file_imports_tensorflow():
    program = f"import sys; from tfaf.translation.documents import formats, {', '.join(FORMATS)}; "
    subprocess.run(
        [sys.executable, "-c", program + "assert 'tensorflow' not in sys.modules"], check=True
    )
