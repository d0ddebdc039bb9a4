"""Hands marked-up text to the translator as lines, in which short tags stand in for the markup."""

import html
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from tfaf.text.readers.lines import MAX_LINE_CHARACTERS, SURROGATE
from tfaf.translation.documents.hints import with_hints, without_hints
from tfaf.translation.documents.parts import (
    Part,
    cut,
    has_letters,
    merged,
    pair_up,
    text_of,
    tokens,
    trimmed,
)
from tfaf.translation.engines.results import LineWarning

NOT_TRANSLATED = "not_translated"
LOST_TAGS = LineWarning(NOT_TRANSLATED, "the translation lost the document's tags")

_CONTROL = re.compile("[\x00-\x1f\ufffe\uffff]")  # A model can spell these, and XML forbids them.
_STAND_IN = re.compile(r'(<(?:g|x|br|bx) id="\d+"/?>|</g>)')
_STAND_IN_NAMES = {"word": "x", "break": "br"}
_TAG = re.compile(r"<[A-Za-z/][^<>]*>")


class Translation(NamedTuple):
    text: str
    warnings: Sequence[LineWarning] = ()


# Each takes lines, and whether their `&`, `<` and `>` are escaped, and translates every line.
Translate = Callable[[list[str], bool], Iterable[str]]
TranslateWithWarnings = Callable[[list[str], bool], Iterable[Translation]]


class Outcome(NamedTuple):
    """Holds a translated segment. What could not be translated is there as in the source."""

    parts: list[Part]
    warnings: list[LineWarning]

    @property
    def is_complete(self) -> bool:
        return all(warning.kind != NOT_TRANSLATED for warning in self.warnings)


def translate_segments(
    segments: Sequence[Sequence[Part]], translate: TranslateWithWarnings, escaped: bool
) -> list[Outcome]:
    """Translates each different line once. A segment that comes back the same keeps its parts.

    With `escaped`, all text is prose. Without it, the text may hold tags of its own.
    """
    lines = [[_Line(stretch, escaped) for stretch in cut(parts)] for parts in segments]
    texts = list(dict.fromkeys(line.text for own in lines for line in own if line.has_words))
    answers = {
        text: Translation(text, [warning]) for text in texts if (warning := _unreadable(text))
    }
    if readable := [text for text in texts if text not in answers]:
        answers.update(zip(readable, translate(readable, escaped), strict=True))
    outcomes = []
    for source, own in zip(segments, lines, strict=True):
        parts: list[Part] = []
        warnings: list[LineWarning] = []
        for line in own:
            outcome = line.outcome(answers[line.text] if line.has_words else Translation(line.text))
            parts += outcome.parts
            warnings += outcome.warnings
        parts = list(source) if merged(parts) == merged(source) else merged(parts)
        outcomes.append(Outcome(parts, list(dict.fromkeys(warnings))))
    return outcomes


def _unreadable(text: str) -> LineWarning | None:
    if len(text) > MAX_LINE_CHARACTERS:
        return LineWarning(NOT_TRANSLATED, f"it is longer than {MAX_LINE_CHARACTERS:,} characters")
    if SURROGATE.search(text):
        return LineWarning(NOT_TRANSLATED, "it holds half of a character")
    return None


class _Line:
    """Holds a stretch of a segment, of which the translator is given the middle as `text`."""

    def __init__(self, parts: Sequence[Part], escaped: bool) -> None:
        self._before, self._words, self._after = trimmed(parts)
        self._escaped = escaped
        self.has_words = has_letters(text_of(self._words))
        self._stood_for: dict[str, Part] = {}
        self._closers: dict[str, Part] = {}
        self.text = "".join(self._pieces())

    def outcome(self, translation: Translation) -> Outcome:
        words, warnings = self._words, list(translation.warnings)
        if not translation.text.strip() and self.has_words:
            warnings.append(LineWarning(NOT_TRANSLATED, "the model wrote nothing"))
        elif translation.text != self.text:
            if restored := self._restored(translation.text):
                words = with_hints(words, tokens(restored))
            else:
                warnings.append(LOST_TAGS)
        return Outcome([*self._before, *words, *self._after], warnings)

    def _pieces(self) -> Iterator[str]:
        shown = merged(
            Part("text", without_hints(token)) if token.kind == "text" else token
            for token in self._words
        )
        if not self._escaped and len(shown) > 1:
            shown = [own for part in shown for own in _without_false_stand_ins(part)]
        closers = pair_up(shown)
        closing = set(closers.values())
        for place, part in enumerate(shown):
            if part.kind == "text":
                yield html.escape(part.content, quote=False) if self._escaped else part.content
            elif place in closing:
                yield "</g>"
            else:
                number = len(self._stood_for) + 1
                tag = f'<{_STAND_IN_NAMES.get(part.kind, "bx")} id="{number}"/>'
                if place in closers:
                    tag = f'<g id="{number}">'
                    self._closers[tag] = shown[closers[place]]
                self._stood_for[tag] = part
                yield tag

    def _restored(self, translation: str) -> list[Part] | None:
        """Returns the translation with the markup, or None unless each tag came back once."""
        translation = _CONTROL.sub(lambda c: c[0] if c[0] in self.text else " ", translation)
        pieces = _STAND_IN.split(translation) if self._stood_for else [translation]
        if self._stood_for and sorted(pieces[1::2]) != sorted(_STAND_IN.findall(self.text)):
            return None
        parts, waiting = [], []
        for place, piece in enumerate(pieces):
            if place % 2 == 0:
                parts.append(Part("text", self._unescaped(piece)))
            elif piece != "</g>":
                parts.append(self._stood_for[piece])
                waiting += [self._closers[piece]] if piece in self._closers else []
            elif waiting:
                parts.append(waiting.pop())
            else:
                return None
        return parts

    def _unescaped(self, text: str) -> str:
        if self._escaped:
            return html.unescape(text)
        # The translator takes a line with tags for XML, even if the only tags are stand-ins.
        if self._stood_for and "&" in text and not _TAG.search(text_of(self._words)):
            for character in "<>&":
                if (entity := html.escape(character)) not in self.text:
                    text = text.replace(entity, character)
        return text


def _without_false_stand_ins(part: Part) -> list[Part]:
    if part.kind != "text":
        return [part]
    pieces = enumerate(_STAND_IN.split(part.content))
    return [Part("point" if place % 2 else "text", piece) for place, piece in pieces]
