"""A line as the model reads it: without tags, and with a mark such as `[1]` for a placeholder."""

import html
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from tfaf.text.markup.names import Names, next_mark
from tfaf.text.markup.spans import Role, Span, find_line_breaks, find_spans
from tfaf.text.markup.spelling import Spelling
from tfaf.text.readers.lines import SPACES, clean

_RUN = re.compile(f"[{SPACES}]+|[^{SPACES}]+")
_ENTITY = re.compile(r"&(?:[A-Za-z]\w{1,31}|#\d{1,7}|#[xX][\da-fA-F]{1,6});")
_SENTENCE_START = re.compile(r"(?:^|[.!?]\s|\n)[\W\d]*+(\w)|\b(i)\b(?!\.\w)")
_NUMBER = re.compile(r"\d+")
_NOT_IN_XML = re.compile("[\ufffe\uffff]")


class Placeholder(NamedTuple):
    text: str
    number: str  # The model reads it in square brackets.
    at: int  # Where that mark starts in the masked text.

    @property
    def mark(self) -> str:
        return f"[{self.number}]"


class Tag(NamedTuple):
    """Holds a span that the model does not see."""

    text: str
    role: Role
    at: int  # Its place in the masked text, before any space there.
    breaks: bool
    space_before: str  # As the line has them.
    space_after: str


class Masked(NamedTuple):
    text: str  # Clean, except that a line break stands wherever no sentence may continue.
    origins: Sequence[int]  # For each character, a place in its word in the line.
    placeholders: list[Placeholder]
    tags: list[Tag]
    escapes: str = ""  # The characters that a translation must write as entities.


class Protection(NamedTuple):
    """Says what is kept from the model."""

    plain: bool = True  # Only what is also masked in training text.
    keep: Sequence[re.Pattern[str]] = ()  # A project's own placeholders.
    spelling: Spelling | None = None  # With it, currency signs and unspellable words are carried.
    names: Names | None = None  # With them, rare names and numbers are carried.
    spared: Collection[str] = ()  # Words that are read although `names` would carry them.

    def pieces(self, word: str) -> Iterator[tuple[str, bool]]:
        """Cuts text without spaces into pieces, each with whether it is carried."""
        for piece, is_carried in self.spelling.pieces(word) if self.spelling else [(word, False)]:
            if self.names and not is_carried:
                yield from self.names.pieces(piece, self.spared)
            else:
                yield piece, is_carried

    def reads_whole(self, line: str) -> bool:
        """Tells whether no word or sign of a line is carried or replaced."""
        has_name = self.names and any(is_carried for _, is_carried in self.names.pieces(line))
        return not has_name and (not self.spelling or self.spelling.reads_whole(line))


AS_IN_TRAINING = Protection()


def mask(
    line: str,
    protection: Protection | None = AS_IN_TRAINING,
    escaped: bool = False,
    firsts: Collection[int] = (),
) -> Masked:
    """Takes a line's tags out of it, and puts marks in place of its placeholders.

    Without `protection`, only line breaks are taken out. `escaped` says that the line is XML or
    HTML, even if it has no tag. Marks are numbered anew from each placeholder whose place among
    them all is in `firsts`.
    """
    spans = find_spans(line, protection.plain, protection.keep) if protection else None
    spans = find_line_breaks(line) if spans is None else spans
    protection = protection or AS_IN_TRAINING
    if not spans and not escaped and clean(line) == line and protection.reads_whole(line):
        return Masked(line, range(len(line)), [], [])
    edges = [0, *(edge for span in spans for edge in (span.start, span.end)), len(line)]
    between = [line[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    escapes = "&<>" if escaped else _escapes(spans, between)
    decode = _unescaped if "&" in escapes else str
    taken = set(_NUMBER.findall(decode(" ".join(between))))  # No number may be taken for a mark.
    text, tags = _Writer(), []
    placeholders: list[Placeholder] = []
    places = itertools.count(1)

    def add_placeholder(own: str, origin: int) -> None:
        nonlocal places
        places = itertools.count(1) if len(placeholders) in firsts else places
        number = next_mark(places, taken, bool(protection.names) and own.isdecimal())
        text.add(f"[{number}]", origin)
        placeholders.append(Placeholder(own, number, len(text.origins) - len(number) - 2))

    for index, span in enumerate([*spans, None]):
        for run in _RUN.finditer(between[index]):
            origin = edges[2 * index] + run.start()
            for word in map(clean, _RUN.findall(decode(run[0]))):  # An entity may be a space.
                for piece, is_carried in protection.pieces(word):
                    if is_carried:
                        add_placeholder(escape(piece, escapes), origin)
                    else:
                        text.add(piece, origin)
        if span is None:
            break
        own, before, after = line[span.start : span.end], between[index], between[index + 1]
        if span.role is Role.WORD:
            add_placeholder(own, span.start)
            continue
        spaces = before[len(before.rstrip()) :], after[: len(after) - len(after.lstrip())]
        tags.append(Tag(own, span.role, len(text.origins), span.breaks, *spaces))
        if span.breaks:
            text.gap = "\n"
        elif span.role is Role.POINT:
            text.parts_words = True
    return Masked("".join(text.parts), text.origins, placeholders, tags, escapes)


def mask_pair(source: str, target: str, capitals: bool = True) -> tuple[str, str]:
    """Masks a training pair as the model meets such text when it translates.

    With `capitals`, a pair in capitals is put in sentence case.
    """
    if find_spans(source, plain=True) or find_spans(target, plain=True):
        read, written = mask(source), mask(target)
        source, target = clean(read.text), clean(_with_marks_of(read, written))
    if capitals and in_capitals(source) and _is_upper(target):
        return sentence_case(source), sentence_case(target)
    return source, target


def escape(text: str, escapes: str) -> str:
    """Writes each of the characters in `escapes` as an entity."""
    if not escapes:
        return text
    return "".join(html.escape(c) if c in escapes else c for c in _NOT_IN_XML.sub("", text))


def in_capitals(text: str) -> bool:
    """Tells whether text is in capitals. Short words alone, as in "EU GDP", are abbreviations."""
    return _is_upper(text) and bool(re.search(r"[^\W\d_]{4}", text))


def sentence_case(text: str) -> str:
    """Puts text in sentence case, with every character keeping its place."""
    letters = list(text.replace("İ", "I").lower())
    for found in _SENTENCE_START.finditer("".join(letters)):
        place = max(found.start(1), found.start(2))
        letters[place] = text[place]
    return "".join(letters)


class _Writer:
    """Joins words with at most one space or line break between them."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.origins: list[int] = []
        self.gap = ""
        self.parts_words = False  # Something was left out that kept two words apart.

    def add(self, word: str, origin: int) -> None:
        """Appends a word, or notes a space if the word is empty."""
        if not word:
            self.gap = self.gap or " "
            return
        if self.parts and self.parts_words and word[0].isalnum():
            self.gap = self.gap or ("" if self.parts[-1][-1] in "([“‘«'’-/" else " ")
        self.parts.append(self.gap + word if self.parts else word)
        self.origins += [origin] * len(self.parts[-1])
        self.gap, self.parts_words = "", False


def _is_upper(text: str) -> bool:
    """Tells whether all letters are capitals. `str.isupper` passes Chinese with an acronym."""
    return text.isupper() and all(letter.isupper() for letter in text if letter.isalpha())


def _escapes(spans: list[Span], between: list[str]) -> str:
    """Returns which of `&<>` to escape: in a line with tags, those that it never writes bare."""
    if not any(span.is_tag for span in spans):
        return ""
    text = _ENTITY.sub("", " ".join(between))
    return "".join(character for character in "&<>" if character not in text)


def _unescaped(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _with_marks_of(source: Masked, target: Masked) -> str:
    """Gives the target the source's marks: equal placeholders first, then the rest in order."""
    unused, marks = list(source.placeholders), {}
    for must_be_equal in (True, False):
        for own in target.placeholders:
            fitting = (each for each in unused if each.text == own.text or not must_be_equal)
            if own not in marks and (partner := next(fitting, None)):
                marks[own] = partner.mark
                unused.remove(partner)
    text = target.text
    for own in reversed(target.placeholders):
        text = text[: own.at] + marks.get(own, own.text) + text[own.at + len(own.mark) :]
    return text
