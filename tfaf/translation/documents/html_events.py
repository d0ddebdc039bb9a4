"""Reads HTML as a flat list of tags and texts, each with its place in the page."""

import collections
import html
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import Literal

from tfaf.text.readers.languages import language_by_code
from tfaf.translation.documents.edits import Edit, Lines, edited
from tfaf.translation.documents.parts import Part
from tfaf.translation.documents.templates import TEMPLATE_CODE, code_part


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


KEPT = names("code kbd math pre samp script style svg textarea var")
# Any other element, such as a button or a custom one, may stand inside a sentence.
BLOCKS = names(
    "address article aside audio base blockquote body canvas caption center col colgroup datalist "
    "dd details dialog dir div dl dt fieldset figcaption figure footer form frame frameset h1 h2 "
    "h3 h4 h5 h6 head header hgroup hr html iframe legend li link main menu meta nav noframes "
    "noscript object ol optgroup option p pre rp rt script search section select style summary "
    "table tbody td template tfoot th thead title tr ul video"
)
_VOID = names("area base br col embed hr img input link meta param source track wbr")
_SCOPE = names("ul ol menu dl table select td th button")
# The open elements that a start tag ends, unless one of the second group was opened in them.
_ENDS = {
    **dict.fromkeys(
        names("p div ul ol dl table pre blockquote section hr h1 h2 h3 h4 h5 h6"),
        (names("p"), _SCOPE),
    ),
    **dict.fromkeys(("td", "th"), (names("td th"), names("table"))),
    **dict.fromkeys(("dt", "dd"), (names("dt dd"), _SCOPE)),
    **{name: (names(name), _SCOPE) for name in ("li", "option")},
    "tr": (names("tr"), names("table")),
}
# The parser reads these noncharacters in place of code, so that every place stays the same.
_CODE_START, _CODE_REST = "\ufdee", "\ufded"
_HIDDEN = re.compile(f"{_CODE_START}{_CODE_REST}*")
_HUGE_REFERENCE = r"&#\d{100,};?"  # Python refuses to read so long a number.
_CODE = re.compile(f"{TEMPLATE_CODE.pattern}|{_HUGE_REFERENCE}", re.DOTALL)
_ATTRIBUTE = re.compile(r"""(?<=[\s"'/])([^\s=/>"']++)\s*+=\s*+("[^"]*"|'[^']*'|[^\s>]+)""")
_SPACES = re.compile(r"[ \t\n\r\f]+")


@dataclass(eq=False)
class Element:
    name: str
    attributes: dict[str, str] = field(default_factory=dict)
    has_translated_labels: bool = True
    is_translated: bool = True
    is_empty: bool = False  # Its start tag is all of it.


@dataclass
class Event:
    kind: Literal["start", "end", "text", "other"]
    element: Element  # A tag's own, or else the one that holds it.
    start: int
    end: int = 0


class Page(HTMLParser):
    """Parses a page. Each `hidden` stretch of its text is taken for `<hr>`, which is a block."""

    def __init__(self, text: str, language: str | None, hidden: Iterable[range] = ()) -> None:
        super().__init__()
        self.text, self._language = text, language_by_code(language)
        self._shown = _CODE.sub(lambda code: _filler(len(code[0])), _hide(text, hidden))
        self._line_starts = Lines(self._shown).starts
        self._open = [Element("")]
        self._depths: dict[str, list[int]] = collections.defaultdict(list)
        self.events = [Event("other", self._open[0], 0)]
        self.feed(self._shown)
        self.close()
        ends = [*(event.start for event in self.events[1:]), len(text)]
        for event, end in zip(self.events, ends, strict=True):
            event.end = end

    def parts(self, start: int, end: int) -> Iterator[Part]:
        """Reads a stretch of text or an attribute's value, with any code in it."""
        for code in _HIDDEN.finditer(self._shown, start, end):
            yield self._text(start, code.start())
            yield code_part(self.text[code.start() : code.end()])
            start = code.end()
        yield self._text(start, end)

    def values(self, tag: Event) -> dict[str, range]:
        """Returns where the value of each of a tag's attributes is, with its quotes."""
        found = _ATTRIBUTE.finditer(self._shown, tag.start, tag.end)
        return {each[1].lower(): range(*each.span(2)) for each in found}

    def has_code(self, stretch: range) -> bool:
        return bool(_HIDDEN.search(self._shown, stretch.start, stretch.stop))

    def is_in_own_language(self, element: Element) -> bool:
        stated = element.attributes.get("lang") or element.attributes.get("xml:lang")
        language = language_by_code(stated)
        return not (language and self._language) or language.code == self._language.code

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._start(tag, attrs).is_empty = True

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        element = self._start(tag, attrs)
        element.is_empty = tag in _VOID
        if not element.is_empty:
            self._depths[tag].append(len(self._open))
            self._open.append(element)

    def handle_endtag(self, tag: str) -> None:
        if depth := self._depth([tag]):
            self._add("end", self._open[depth])
            self._end(depth)
        else:
            self._add("end", Element(tag, is_translated=self._open[-1].is_translated))

    def handle_data(self, data: str) -> None:
        if self.events[-1].kind != "text":
            self._add("text", self._open[-1])

    def handle_comment(self, data: str) -> None:
        self._add("other", self._open[-1])

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """Takes an unknown section for a comment, as browsers do."""
        if re.compile(r"<!\[CDATA\[").match(self.rawdata, i):
            return super().parse_marked_section(i, report)
        return self.parse_bogus_comment(i)  # type: ignore[attr-defined,no-any-return,unused-ignore]

    def _start(self, tag: str, attrs: list[tuple[str, str | None]]) -> Element:
        ended, scope = _ENDS.get(tag, ((), ()))
        if (depth := self._depth(ended)) > self._depth(scope):
            self._end(depth)
        element = Element(tag, {name: value or "" for name, value in attrs})
        if tag == "html":
            self._language = self._language or language_by_code(element.attributes.get("lang"))
        is_foreign = tag not in ("html", "body") and not self.is_in_own_language(element)
        wish = element.attributes.get("translate", "").lower()
        forbids = wish == "no" or "notranslate" in element.attributes.get("class", "").split()
        inherited = self._open[-1].is_translated and not (forbids or is_foreign)
        element.has_translated_labels = inherited or wish == "yes"
        element.is_translated = (inherited and tag not in KEPT) or wish == "yes"
        self._add("start", element)
        return element

    def _depth(self, tags: Iterable[str]) -> int:
        """Returns the depth of the innermost open element among `tags`, or 0."""
        return max((self._depths[tag][-1] for tag in tags if self._depths[tag]), default=0)

    def _end(self, depth: int) -> None:
        while len(self._open) > depth:
            self._depths[self._open.pop().name].pop()

    def _add(self, kind: Literal["start", "end", "text", "other"], element: Element) -> None:
        line, column = self.getpos()
        self.events.append(Event(kind, element, self._line_starts[line - 1] + column))

    def _text(self, start: int, end: int) -> Part:
        return Part("text", _SPACES.sub(" ", html.unescape(self.text[start:end])))


def _filler(length: int) -> str:
    return (_CODE_START + _CODE_REST * length)[:length]


def _hide(text: str, stretches: Iterable[range]) -> str:
    """Replaces each stretch by a tag of the same length."""
    edits = []
    for stretch in stretches:
        tag = "<hr".ljust(len(stretch) - 1) + ">" if len(stretch) > 3 else _filler(len(stretch))
        edits.append(Edit(stretch.start, stretch.stop, tag))
    return edited(text, edits)
