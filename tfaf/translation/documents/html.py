"""Translates HTML. Only text is written anew, so markup and template code stay byte for byte."""

import bisect
import html
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from babel import Locale

from tfaf.errors import UserError
from tfaf.text.readers.languages import language_by_code
from tfaf.translation.documents.edits import Edit, Lines, edited
from tfaf.translation.documents.hints import WORD_BREAK
from tfaf.translation.documents.html_events import BLOCKS, Element, Event, Page, names
from tfaf.translation.documents.parts import Part, has_letters, pair_up, text_of
from tfaf.translation.documents.request import Request, Review, Segment
from tfaf.translation.documents.segments import LOST_TAGS, Translate, Translation

_READ_ATTRIBUTES = names("alt aria-description aria-label label placeholder title")
_DESCRIPTIONS = names("description og:description og:title twitter:description twitter:title")
_CONTROLS = names("a button label")
_CHARSET = re.compile(r"""(charset\s*=\s*["']?)(?!utf-8)[\w-]+""", re.IGNORECASE)
_XML_ENCODING = r"""\A\s*<\?xml[^<>]*encoding\s*=\s*["']"""
DECLARED_ENCODING = re.compile(rf"{_XML_ENCODING}([\w.-]+)".encode())
_WORD_BREAK = re.compile(r"<wbr\s*/?>", re.IGNORECASE)


class _Piece(NamedTuple):
    part: Part
    start: int  # Where the event that it belongs to starts and ends in the page.
    end: int


def translate_text(text: str, request: Request) -> str:
    page = Page(text, request.source_language)
    tags = [event for event in page.events if event.kind == "start"]
    translated = edited(text, page_edits(page, request))
    translated = re.sub(rf"(?i)({_XML_ENCODING})(?!utf-8)[\w.-]+", r"\1UTF-8", translated)
    is_page = any(tag.element.name == "html" for tag in tags)
    has_charset = any(_states_charset(tag.element) for tag in tags)
    # A page in ASCII needed no charset. Browsers would misread its new letters in UTF-8.
    if is_page and text.isascii() and not has_charset:
        return translated.encode("ascii", "xmlcharrefreplace").decode()
    return translated


def translate_fragment(text: str, translate: Translate) -> str:
    """Translates a piece of HTML for a caller that has no place for warnings."""

    def check(review: Review) -> None:
        if LOST_TAGS in review.warnings:
            raise UserError(f"{LOST_TAGS.message}; leave out --noprotect")

    def with_no_warnings(lines: list[str], escaped: bool) -> Iterable[Translation]:
        return map(Translation, translate(lines, escaped))

    request = Request(Path(), with_no_warnings, on_review=check)
    return edited(text, page_edits(Page(text, None), request))


def page_edits(page: Page, request: Request) -> list[Edit]:
    """Translates the attributes first, so that a tag takes them along wherever it moves."""
    lines, writer = Lines(page.text), _Writer(page.text)
    request = request.rewording(lambda text: text.replace(WORD_BREAK, "").strip())
    tags = _new_tags(page, request, lines, writer)
    runs = [run for run in _runs(_pieces(page, tags)) if has_letters(text_of(p.part for p in run))]
    segments = [Segment(lines.where(run[0].start), [p.part for p in run]) for run in runs]
    edits = []
    for run, segment, outcome in zip(runs, segments, request.translated(segments), strict=True):
        if outcome.parts != segment.parts:
            start, end = run[0].start, run[-1].end
            edits.append(Edit(start, end, writer.run(outcome.parts, page.text[start:end])))
    starts = [edit.start for edit in edits]

    def is_outside_runs(tag: Edit) -> bool:
        before = bisect.bisect(starts, tag.start)
        return not before or edits[before - 1].end <= tag.start

    return [*edits, *filter(is_outside_runs, tags.values())]


class _Writer:
    """Writes text as the page does."""

    def __init__(self, page: str) -> None:
        found = _WORD_BREAK.search(page)
        self._spellings = {ord(WORD_BREAK): found[0] if found else ""}
        self._spellings |= {0xA0: "&nbsp;"} if "&nbsp;" in page else {}

    def run(self, parts: Sequence[Part], source: str) -> str:
        """Keeps the indentation around the text."""
        before, after = source.rstrip(" \t\n"), source.lstrip(" \t\n")
        text = self._escaped(parts, "&<>").strip(" \t\n")
        return source[: len(source) - len(after)] + text + source[len(before) :]

    def value(self, parts: Sequence[Part], quote: str) -> str:
        return quote + self._escaped(parts, f"&<>{quote}") + quote

    def _escaped(self, parts: Sequence[Part], characters: str) -> str:
        table = self._spellings | {ord(each): html.escape(each) for each in characters}
        return "".join(p.content.translate(table) if p.kind == "text" else p.content for p in parts)


def _new_tags(page: Page, request: Request, lines: Lines, writer: _Writer) -> dict[int, Edit]:
    """Returns the start tags that change, by their place and in their order."""
    starts = [event for event in page.events if event.kind == "start"]
    changes = {tag.start: list(_declarations(page, tag, request.target_language)) for tag in starts}
    labels = []
    for tag in starts:
        wanted = _labels(tag.element)
        for place in (own for name, own in page.values(tag).items() if name in wanted):
            is_quoted = page.text[place.start] in "\"'"
            parts = list(page.parts(place.start + is_quoted, place.stop - is_quoted))
            labels.append((tag, place, Segment(lines.where(place.start), parts)))
    outcomes = request.translated([segment for *_, segment in labels])
    for (tag, place, segment), outcome in zip(labels, outcomes, strict=True):
        if outcome.parts != segment.parts:
            value = writer.value(outcome.parts, "'" if page.text[place.start] == "'" else '"')
            changes[tag.start].append(Edit(place.start, place.stop, value))
    tags = {}
    for tag in (tag for tag in starts if changes[tag.start]):
        own = (Edit(a - tag.start, b - tag.start, text) for a, b, text in changes[tag.start])
        tags[tag.start] = Edit(tag.start, tag.end, edited(page.text[tag.start : tag.end], own))
    return tags


def _labels(element: Element) -> frozenset[str]:
    """Returns the names of the attributes that people read."""
    name, attributes = element.name, element.attributes
    if not element.has_translated_labels:
        return frozenset()
    subject = attributes.get("name") or attributes.get("property", "")
    if name == "meta" and subject.lower() in _DESCRIPTIONS:
        return names("content")
    if name == "input" and attributes.get("type", "").lower() in ("button", "reset", "submit"):
        return _READ_ATTRIBUTES | {"value"}
    return _READ_ATTRIBUTES


def _states_charset(element: Element) -> bool:
    attributes = element.attributes
    in_header = "http-equiv" in attributes and "charset" in attributes.get("content", "").lower()
    return element.name == "meta" and ("charset" in attributes or in_header)


def _declarations(page: Page, tag: Event, target_language: str | None) -> Iterator[Edit]:
    """Makes a tag state the translation's charset, language and direction."""
    element = tag.element
    if _states_charset(element):
        for found in _CHARSET.finditer(page.text, tag.start, tag.end):
            yield Edit(found.end(1), found.end(), "utf-8")
    is_root = element.name in ("html", "body")
    has_language = element.attributes.keys() & {"lang", "xml:lang"}
    if not target_language or not (is_root or (has_language and element.is_translated)):
        return
    wanted = dict.fromkeys(has_language, target_language.replace("_", "-"))
    direction = _direction(target_language)
    is_stated = element.attributes.get("dir", "").lower() in ("ltr", "rtl")
    is_needed = element.name == "html" and direction == "rtl" and "dir" not in element.attributes
    if direction and (is_stated or is_needed):
        wanted["dir"] = direction
    places = page.values(tag)
    end = tag.start + len(page.text[tag.start : tag.end].rstrip("/> \t\n"))
    for name, value in wanted.items():
        quoted = f'"{html.escape(value)}"'
        if name not in element.attributes:
            yield Edit(end, end, f" {name}={quoted}")
        elif (place := places.get(name)) and not page.has_code(place):
            yield Edit(place.start, place.stop, quoted)


def _direction(code: str) -> str | None:
    if not (language := language_by_code(code)):
        return None
    script = language.variant[:4]
    if script in ("arab", "hebr", "latn", "cyrl"):
        return "rtl" if script in ("arab", "hebr") else "ltr"
    return Locale(language.code).text_direction if language.has_locale else None


def _pieces(page: Page, tags: dict[int, Edit]) -> list[_Piece]:
    """Reads every event. An inline element that is not translated becomes one word."""
    pieces: list[_Piece] = []
    kept: tuple[Element, int] | None = None  # Such an element, and the place of its first piece.
    for event in page.events:
        element, span = event.element, (event.start, event.end)
        is_new = event.kind == "start" and event.start in tags
        written = tags[event.start].text if is_new else page.text[event.start : event.end]
        if element.is_translated:
            kept = None
            pieces += (_Piece(part, *span) for part in _parts(page, event, written))
            continue
        if not kept and event.kind == "start" and element.name not in BLOCKS:
            kept = element, len(pieces)
        pieces.append(_Piece(Part("fixed", written, element), *span))
        is_empty = event.kind == "start" and element.is_empty
        if kept and kept[0] is element and (event.kind == "end" or is_empty):
            own = pieces[kept[1] :]
            word = Part("word", "".join(piece.part.content for piece in own))
            pieces[kept[1] :], kept = [_Piece(word, own[0].start, event.end)], None
    return pieces


def _parts(page: Page, event: Event, written: str) -> Iterable[Part]:
    element = event.element
    if event.kind == "text":
        return page.parts(event.start, event.end)
    if event.kind == "other":
        return [Part("point", written)] if written else []
    if element.name in BLOCKS:
        return [Part("fixed", written, element)]
    if _WORD_BREAK.fullmatch(written):
        return [Part("text", WORD_BREAK)]
    if element.name == "br":
        return [Part("break", written)]
    if element.is_empty:
        return [Part("word" if element.name in ("img", "input") else "point", written)]
    return [Part("open" if event.kind == "start" else "close", written, element)]


def _runs(pieces: Sequence[_Piece]) -> Iterator[list[_Piece]]:
    """Yields each text with the inline elements in it."""
    start = 0
    for place, piece in enumerate([*pieces, None]):
        if piece is None or (piece.part.kind == "fixed" and piece.part.key):
            yield from _apart(pieces[start:place])
            start = place + 1


@dataclass
class _Holder:
    """Describes an inline element, or the block around the inline elements."""

    is_control: bool = False
    has_text: bool = False
    holds_sentence: bool = False


def _apart(pieces: Sequence[_Piece]) -> Iterator[list[_Piece]]:
    """Splits off the elements that no sentence runs through, such as the links of a menu."""
    closers = pair_up([piece.part for piece in pieces])
    closing = set(closers.values())
    holders = _holders([piece.part for piece in pieces], closers)
    in_sentence, start = [holders[-1].holds_sentence], 0
    for place in range(len(pieces)):
        if place in closing:
            in_sentence.pop()
        if (place in closers or place in closing) and not in_sentence[-1]:
            yield list(pieces[start:place])
            start = place + 1
        if place in closers:
            in_sentence.append(in_sentence[-1] or holders[place].holds_sentence)
    yield list(pieces[start:])


def _holders(parts: Sequence[Part], closers: dict[int, int]) -> dict[int, _Holder]:
    """Finds which elements hold a sentence, by the place of their start tag, or -1 for the block.

    Such an element has words of its own, or a later child that starts in small letters.
    """
    holders, closing = {-1: _Holder()}, set(closers.values())
    opened = [holders[-1]]
    for place, (kind, content, element) in enumerate(parts):
        if place in closers:
            holders[place] = _Holder(isinstance(element, Element) and element.name in _CONTROLS)
            opened.append(holders[place])
        elif place in closing:
            opened.pop()
        elif kind == "text" and has_letters(content):
            opened[-1].holds_sentence, goes_on = True, content.lstrip(" ,;")[:1].islower()
            for holder in reversed(opened):
                if holder.has_text:
                    holder.holds_sentence |= goes_on
                    break
                holder.has_text, goes_on = True, goes_on and not holder.is_control
    return holders
