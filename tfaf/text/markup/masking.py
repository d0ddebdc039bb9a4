"""A line as the model reads it: without tags, and with a mark such as `[1]` for a placeholder.

A line is masked in two steps. First `WORD_SIGN` stands in for each placeholder, and the sentences
can be found. Then `numbered` writes the marks.
"""

import bisect
import html
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from tfaf.text.markup.sentences import WORD_SIGN
from tfaf.text.markup.spans import Role, Span
from tfaf.text.readers.lines import SPACES, clean
from tfaf.text.spelling import Spelling

_RUN = re.compile(f"[{SPACES}]+|[^{SPACES}]+")
_ENTITY = re.compile(r"&(?:[A-Za-z]\w{1,31}|#\d{1,7}|#[xX][\da-fA-F]{1,6});")
_NOT_IN_XML = re.compile("[\ufffe\uffff]")


class Placeholder(NamedTuple):
    text: str
    at: int  # Where its sign or its mark starts in the masked text.
    is_carried: bool = False  # It is no markup, but a word, a number or a sign of the sentence.
    number: str = ""  # The model reads it in square brackets.

    @property
    def mark(self) -> str:
        return f"[{self.number}]"

    def adapted_to(self, spelling: Spelling) -> "Placeholder":
        """Writes a carried name or number in the other side's digits and letter case."""
        is_text = self.is_carried and not _ENTITY.search(self.text)
        return self._replace(text=spelling.adapted(self.text)) if is_text else self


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


def without_markup(line: str, spans: list[Span], escaped: bool = False) -> Masked:
    """Takes a line's tags out of it, and puts `WORD_SIGN` in place of its placeholders.

    `escaped` says that the line is XML or HTML, even if it has no tag.
    """
    if not spans and not escaped and clean(line) == line:
        return Masked(line, range(len(line)), [], [])
    edges = [0, *(edge for span in spans for edge in (span.start, span.end)), len(line)]
    between = [line[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    escapes = "&<>" if escaped else _escapes(spans, between)
    decode = _unescaped if "&" in escapes else str
    text, placeholders, tags = _Writer(), [], []
    for index, span in enumerate([*spans, None]):
        for run in _RUN.finditer(between[index]):
            for word in map(clean, _RUN.findall(decode(run[0]))):  # An entity may be a space.
                text.add(word, edges[2 * index] + run.start())
        if span is None:
            break
        own, before, after = line[span.start : span.end], between[index], between[index + 1]
        if span.role is Role.WORD:
            text.add(WORD_SIGN, span.start)
            placeholders.append(Placeholder(own, len(text.origins) - 1))
            continue
        spaces = before[len(before.rstrip()) :], after[: len(after) - len(after.lstrip())]
        tags.append(Tag(own, span.role, len(text.origins), span.breaks, *spaces))
        if span.breaks:
            text.gap = "\n"
        elif span.role is Role.POINT:
            text.parts_words = True
    return Masked("".join(text.parts), text.origins, placeholders, tags, escapes)


def carrying(masked: Masked, spans: Sequence[tuple[int, int]]) -> Masked:
    """Makes placeholders of these stretches of the text, which are in order."""
    if not spans:
        return masked
    texts = (escape(masked.text[start:end], masked.escapes) for start, end in spans)
    carried = [
        Placeholder(text, start, True) for text, (start, _) in zip(texts, spans, strict=True)
    ]
    placeholders = sorted([*masked.placeholders, *carried], key=lambda each: each.at)
    edits = [(start, end, WORD_SIGN) for start, end in spans]
    return _edited(masked._replace(placeholders=placeholders), edits)[0]


def numbered(masked: Masked, numbers: Iterable[int]) -> tuple[Masked, Callable[[int], int]]:
    """Writes a mark for each placeholder, and returns a function from old places to new ones."""
    pairs = zip(masked.placeholders, numbers, strict=True)
    placeholders = [each._replace(number=str(number)) for each, number in pairs]
    edits = [(each.at, each.at + 1, each.mark) for each in placeholders]
    return _edited(masked._replace(placeholders=placeholders), edits)


def filled(masked: Masked, texts: Iterable[str]) -> str:
    """Returns the text on one line, with one of `texts` in place of each `WORD_SIGN`."""
    first, *rest = masked.text.replace("\n", " ").split(WORD_SIGN)
    return first + "".join(text + after for text, after in zip(texts, rest, strict=True))


def partners(source: Sequence[Placeholder], target: Sequence[Placeholder]) -> dict[int, int]:
    """Maps the target's placeholders to the source's: equal ones first, then the rest in order."""
    unused, found = dict(enumerate(source)), {}
    for must_be_equal in (True, False):
        for place, own in enumerate(target):
            fitting = (
                n for n, each in unused.items() if each.text == own.text or not must_be_equal
            )
            if place not in found and (partner := next(fitting, None)) is not None:
                found[place] = partner
                del unused[partner]
    return found


def escape(text: str, escapes: str) -> str:
    """Writes each of the characters in `escapes` as an entity."""
    if not escapes:
        return text
    return "".join(html.escape(c) if c in escapes else c for c in _NOT_IN_XML.sub("", text))


def _edited(
    masked: Masked, edits: Sequence[tuple[int, int, str]]
) -> tuple[Masked, Callable[[int], int]]:
    """Replaces stretches of the text. A place inside one of them moves to its end."""
    if not edits:
        return masked, lambda at: at
    parts: list[str] = []
    origins: list[int] = []
    old_ends, new_ends = [0], [0]
    for start, end, new in edits:
        parts += [masked.text[old_ends[-1] : start], new]
        origins += [*masked.origins[old_ends[-1] : start], *[masked.origins[start]] * len(new)]
        old_ends.append(end)
        new_ends.append(len(origins))

    def moved(at: int) -> int:
        before = bisect.bisect_left(edits, at, key=lambda edit: edit[0])
        return new_ends[before] + max(at - old_ends[before], 0)

    return Masked(
        "".join(parts) + masked.text[old_ends[-1] :],
        [*origins, *masked.origins[old_ends[-1] :]],
        [each._replace(at=moved(each.at)) for each in masked.placeholders],
        [tag._replace(at=moved(tag.at)) for tag in masked.tags],
        masked.escapes,
    ), moved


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


def _escapes(spans: list[Span], between: list[str]) -> str:
    """Returns which of `&<>` to escape: in a line with tags, those that it never writes bare."""
    if not any(span.is_tag for span in spans):
        return ""
    text = _ENTITY.sub("", " ".join(between))
    return "".join(character for character in "&<>" if character not in text)


def _unescaped(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
