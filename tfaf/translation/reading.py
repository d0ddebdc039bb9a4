"""Turns a line into the parts that the model reads."""

import bisect
import html
import itertools
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import regex

from tfaf.text.markup.glossary import Glossary
from tfaf.text.markup.masking import Masked, Protection, escape, in_capitals, mask, sentence_case
from tfaf.text.markup.names import words_in
from tfaf.text.markup.patterns import RUN_OF_CAPITALS
from tfaf.text.markup.sentences import inside_lone_quote, sentences_of
from tfaf.text.markup.spans import find_spans
from tfaf.text.readers.lines import clean
from tfaf.text.tokens import UNKNOWN_ID
from tfaf.text.vocabulary.vocabularies import Vocabulary
from tfaf.translation.parts import Line, Part
from tfaf.translation.resources import Memory

_RUN_OF_CAPITALS = regex.compile(rf"(?<!\w){RUN_OF_CAPITALS}(?!\w)")
_OTHER_SPACES = re.compile(r"[^\S \t\n\u00a0\u202f]|[\x00-\x08\x0e-\x1f\x7f-\x9f\ufeff]")


def prefers_sentence_case(vocabulary: Vocabulary, text: str) -> bool:
    """Tells whether `text` is in capitals, and has fewer unknown or fewer tokens if it is not."""
    if not in_capitals(text):
        return False
    typed, lowered = (vocabulary.encode([each]).values for each in (text, sentence_case(text)))
    return (sum(lowered == UNKNOWN_ID), len(lowered)) < (sum(typed == UNKNOWN_ID), len(typed))


@dataclass(frozen=True)
class Reader:
    vocabulary: Vocabulary  # The source's.
    protection: Protection | None
    language: str | None  # Its rules split a line into sentences. With none, lines stay whole.
    glossary: Glossary | None
    memory: Memory | None
    escaped: bool

    def line(self, text: str, seed: int) -> Line:
        """Masks a line, and splits it into sentences."""
        known = self._remembered(text)
        if known is None and self._spares_the_model and not any(map(str.isalpha, text)):
            known = _OTHER_SPACES.sub(" ", text).strip()
        if known is not None:
            return Line(text, mask(""), "", [], seed, known=known)
        line = self._split(text, seed)
        counts = [len(part.placeholders) for part in line.parts if part.placeholders]
        if len(counts) > 1:  # A model knows only as many marks as one sentence needs.
            return self._split(text, seed, firsts=set(itertools.accumulate(counts)))
        return line

    def part(self, line: Line, start: int, end: int) -> Part:
        """Returns the part between two places of a masked line."""
        text, marks = line.shown[start:end], line.masked.placeholders
        first, last = (bisect.bisect_left(marks, at, key=lambda e: e.at) for at in (start, end))
        left, right = inside_lone_quote(text) if self.language else (0, len(text))
        if (self._spares_the_model or last > first) and not any(map(str.isalpha, text)):
            left = right = 0  # It has nothing to translate.
        typed = line.masked.text[start + left : start + right]
        terms = self.glossary.find(typed) if self.glossary else []
        opening, read, closing = text[:left], text[left:right], text[right:]
        return Part(line, start, end, marks[first:last], opening, closing, read, terms)

    @property
    def _spares_the_model(self) -> bool:
        return bool(self.protection and not self.protection.plain)

    def _split(self, text: str, seed: int, firsts: Collection[int] = ()) -> Line:
        protection = self.protection
        if protection and protection.names and self.glossary:
            terms = " ".join(term.source for term in self.glossary.find(text))
            protection = protection._replace(spared=words_in(terms))
        masked = mask(text, protection, self.escaped, firsts)
        capitals = self._capitals(masked.text)
        line = Line(text, masked, self._in_small_letters(masked, capitals), capitals, seed)
        line.parts = [self._sentence(line, *edges) for edges in self._sentences(line)]
        return line

    def _sentences(self, line: Line) -> Iterator[tuple[int, int]]:
        start = 0
        for block in line.shown.split("\n"):
            for sentence in sentences_of(block, self.language) if self.language else [block]:
                yield start, start + len(sentence.rstrip())
                start += len(sentence)
            start += 1

    def _sentence(self, line: Line, start: int, end: int) -> Part:
        part = self.part(line, start, end)
        if self.memory and not any(start < tag.at < end for tag in line.masked.tags):
            typed = part.unmasked(escape(line.masked.text[start:end], line.masked.escapes))
            part.known = self._remembered(typed, line.masked.escapes)
            if part.known is not None:
                part.read = ""
        return part

    def _remembered(self, text: str, escapes: str = "") -> str | None:
        """Looks `text` up in the memory, whose entries are plain text, or XML if they have tags."""
        if not self.memory:
            return None
        escapes = "&<>" if self.escaped else escapes
        if not escapes or any(span.is_tag for span in find_spans(text)):
            return self.memory.find(text)
        found = self.memory.find(html.unescape(text))
        return found and escape(found, escapes)

    def _capitals(self, text: str) -> list[tuple[int, int]]:
        if not self.protection:
            return []
        if prefers_sentence_case(self.vocabulary, clean(text)):
            return [(0, len(text))]
        runs = _RUN_OF_CAPITALS.finditer(text) if self._spares_the_model else ()
        return [run.span() for run in runs if prefers_sentence_case(self.vocabulary, run[0])]

    def _in_small_letters(self, masked: Masked, capitals: list[tuple[int, int]]) -> str:
        """Lowers the stretches in capitals, except a glossary's abbreviations, such as WHO."""
        if not capitals:
            return masked.text
        letters, small = list(masked.text), sentence_case(masked.text)
        for start, end in capitals:
            letters[start:end] = small[start:end]
        for term in self.glossary.find(masked.text) if self.glossary else ():
            if term.source.isupper():
                letters[term.start : term.end] = masked.text[term.start : term.end]
        return "".join(letters)
