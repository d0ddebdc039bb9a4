"""Turns a line into the parts that the model reads."""

import bisect
import html
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

from tfaf.config.search_options import Rewards, SearchOptions
from tfaf.errors import UserError
from tfaf.text.capitals import Cased
from tfaf.text.markup.glossary import Glossary
from tfaf.text.markup.masking import Masked, Placeholder, escape, numbered
from tfaf.text.markup.names import Kind
from tfaf.text.markup.sentences import sentences_of
from tfaf.text.markup.spans import find_spans
from tfaf.text.preparation import Preparation
from tfaf.text.spelling import Spelling
from tfaf.text.vocabulary.vocabularies import Vocabularies
from tfaf.translation.parts import Line, Part
from tfaf.translation.repairs import QUOTE
from tfaf.translation.resources import TranslationMemory

_OTHER_SPACES = re.compile(r"[^\S \t\n\u00a0\u202f]|[\x00-\x08\x0e-\x1f\x7f-\x9f\ufeff]")
_QUOTE = re.compile(QUOTE)


def preparation_for(
    vocabularies: Vocabularies, options: SearchOptions, keep: Sequence[re.Pattern[str]] = ()
) -> Preparation:
    """Returns how a search with these options prepares its sources."""
    if keep and not options.protect:
        raise UserError("--keep needs the protection that --noprotect ends; drop one of them")
    fitted = options.rewards or Rewards()
    kinds: tuple[Kind, ...] = ("capitalised", "first") if fitted.copies_names else ()
    kinds = get_args(Kind) if fitted.copies_words else kinds
    protect = options.protect
    return Preparation(vocabularies, protect, protect, options.steps_in, keep, further_kinds=kinds)


@dataclass(frozen=True)
class Reader:
    preparation: Preparation
    options: SearchOptions
    glossary: Glossary | None
    memory: TranslationMemory | None
    escaped: bool

    @property
    def spelling(self) -> Spelling:
        return self.preparation.vocabularies.source.spelling

    def line(self, text: str, seed: int) -> Line:
        """Masks a line, and splits it into sentences."""
        known = self._remembered(text)
        if known is None and self.options.steps_in and not any(map(str.isalpha, text)):
            known = _OTHER_SPACES.sub(" ", text).strip()
        if known is not None:
            return Line(text, Masked("", (), [], []), Cased("", "", []), [], seed, known=known)
        masked = self._masked(text)
        sentences = list(self._sentences(masked.text))
        # A model knows only as many marks as one sentence needs.
        numbers = (self.preparation.numbers(_placeholders(masked, *each)) for each in sentences)
        masked, moved = numbered(masked, itertools.chain.from_iterable(numbers))
        quotes = [] if self.options.plain else [e.start() for e in _QUOTE.finditer(masked.text)]
        line = Line(text, masked, self._cased(masked.text), quotes, seed)
        line.parts = [self._sentence(line, moved(start), moved(end)) for start, end in sentences]
        return line

    def part(self, line: Line, start: int, end: int) -> Part:
        """Returns the part between two places of a masked line."""
        read, placeholders = line.cased.text[start:end], _placeholders(line.masked, start, end)
        if (self.options.steps_in or placeholders) and not any(map(str.isalpha, read)):
            return Part(line, start, end, placeholders, "", [])  # It has nothing to translate.
        typed = line.masked.text[start:end]
        terms = self.glossary.find(typed, self.spelling) if self.glossary else []
        part = Part(line, start, end, placeholders, read, terms)
        part.read = part.reading_of(line.cased.text)
        return part

    def _masked(self, text: str) -> Masked:
        """Masks a line, but carries no word of a glossary's term."""
        terms = self.glossary.find(text, self.spelling) if self.glossary else []
        spared = {
            word for term in terms for word in self.spelling.words.findall(term.source.lower())
        }
        return self.preparation.mask(text, self.escaped, lambda word: word.lower() not in spared)

    def _sentences(self, text: str) -> Iterator[tuple[int, int]]:
        start, splits = 0, self.options.split_sentences
        for block in text.split("\n"):
            for sentence in sentences_of(block, self.spelling) if splits else [block]:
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

    def _cased(self, text: str) -> Cased:
        """Lowers the stretches in capitals, except a glossary's acronyms, such as WHO."""
        cased = self.preparation.cased(text)
        if not (cased.capitals and self.glossary):
            return cased
        readings = [list(cased.text), list(cased.with_acronyms)]
        for term, letters in itertools.product(self.glossary.find(text, self.spelling), readings):
            if term.source.isupper():
                letters[term.start : term.end] = text[term.start : term.end]
        return Cased("".join(readings[0]), "".join(readings[1]), cased.capitals)


def _placeholders(masked: Masked, start: int, end: int) -> list[Placeholder]:
    own = masked.placeholders
    first, last = (bisect.bisect_left(own, at, key=lambda each: each.at) for at in (start, end))
    return own[first:last]
