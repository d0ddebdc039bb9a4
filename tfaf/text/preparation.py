"""Prepares a sentence for a model, in one way for training and for translation."""

import functools
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from tfaf.text.capitals import Cased, in_learnt_case
from tfaf.text.markup.alphabet import Alphabet
from tfaf.text.markup.masking import (
    Masked,
    Placeholder,
    carrying,
    filled,
    partners,
    without_markup,
)
from tfaf.text.markup.names import FOR_A_NUMBER, Kind, Names, is_number
from tfaf.text.markup.patterns import OWN_MARK
from tfaf.text.markup.spans import LINE_BREAKS, find_spans, markup_pattern
from tfaf.text.spelling import in_ascii_digits
from tfaf.text.vocabulary.characters import known_characters
from tfaf.text.vocabulary.vocabularies import SubwordVocabulary, Vocabularies, Vocabulary

Choice = Callable[[str], bool]  # Tells whether a word that could be carried is carried.


@dataclass(frozen=True)
class Preparation:
    """Says what a model is not shown, and in which letter case it reads the rest."""

    vocabularies: Vocabularies
    protects: bool = True  # It is not shown tags and placeholders, and capitals are lowered.
    carries_names: bool = True  # As far as the source's vocabulary has learnt them.
    carries_unspellable: bool = True
    keep: Sequence[re.Pattern[str]] = ()  # A project's own placeholders.
    carries_all_numbers: bool = False  # Also the long ones that the model has learnt to read.
    further_kinds: tuple[Kind, ...] = ()  # Of unseen words to carry, beside the learnt kinds.

    @classmethod
    def for_training(cls, vocabularies: Vocabularies, protects: bool) -> "Preparation":
        return cls(vocabularies, protects, carries_unspellable=protects)

    @functools.cached_property
    def names(self) -> Names | None:
        if not (self.carries_names and (names := self.vocabularies.source.names)):
            return None
        return names.model_copy(update={"kinds": (*names.kinds, *self.further_kinds)})

    @functools.cached_property
    def alphabet(self) -> Alphabet | None:
        # To a model of whole words, an unknown word is nothing unusual, and a mark is one more.
        source = self.vocabularies.source
        is_used = self.carries_unspellable and isinstance(source, SubwordVocabulary)
        return _alphabet(source) if is_used else None

    def mask(self, line: str, escaped: bool = False, is_carried: Choice = bool) -> Masked:
        """Takes a source's tags out, and puts a sign in place of all that is carried.

        `escaped` says that the line is XML or HTML, even if it has no tag.
        """
        source = self.vocabularies.source
        masked = without_markup(line, find_spans(line, self._markup(source), self.keep), escaped)

        def with_signs_for(spans: list[tuple[int, int]]) -> Masked:
            return carrying(masked, [own for own in spans if is_carried(masked.text[slice(*own)])])

        if self.alphabet:
            masked = masked._replace(text=self.alphabet.rewritten(masked.text))
            masked = with_signs_for(self.alphabet.find(masked.text))
        if self.names:
            found = self.names.find(masked.text, source.spelling, self.carries_all_numbers)
            masked = with_signs_for(found)
        return masked

    def numbers(self, placeholders: Sequence[Placeholder], first: int = 1) -> Iterator[int]:
        """Yields the numbers of the marks of one sentence's placeholders."""
        for place, each in enumerate(placeholders, first):
            yield place + FOR_A_NUMBER * (self.names is not None and is_number(each.text))

    def cased(self, text: str) -> Cased:
        """Returns a masked source in the letter case in which the model reads it."""
        source = self.vocabularies.source
        return in_learnt_case(text, source) if self.protects else Cased(text, text, [])

    def source(self, line: str) -> str:
        """Prepares a line that is read whole."""
        masked = self.mask(line)
        return self.cased(
            filled(masked, map("[{}]".format, self.numbers(masked.placeholders)))
        ).text

    def pair(self, source: str, target: str, first: int = 1) -> tuple[str, str]:
        """Prepares a source as for translation, and gives its target the same marks.

        A word is carried only if the target has it too. The first mark has the number `first`.
        """
        if not (self.protects or self.names):
            return source, target
        vocabulary = self.vocabularies.target
        written = without_markup(target, find_spans(target, self._markup(vocabulary)))
        copies = _Copies(written.text, vocabulary)
        read = self.mask(source, is_carried=copies.claim)
        marks = [f"[{number}]" for number in self.numbers(read.placeholders, first)]
        cased = self.cased(filled(read, marks))
        written = carrying(written, sorted(copies.spans))
        target = filled(written, self._target_marks(read, written, marks))
        return cased.text, in_learnt_case(target, vocabulary).text if cased.capitals else target

    def training_pair(self, source: str, target: str) -> tuple[str, str]:
        """Prepares a pair. Most need only one mark, so the first varies, to teach several."""
        varies = self.vocabularies.source.names is not None
        return self.pair(source, target, 1 + varies * zlib.crc32(source.encode()) % 3)

    def _markup(self, vocabulary: Vocabulary) -> str:
        if self.protects:
            return markup_pattern(vocabulary.spelling)
        return f"{LINE_BREAKS}|{OWN_MARK}" if self.names else LINE_BREAKS

    def _target_marks(self, read: Masked, written: Masked, marks: list[str]) -> list[str]:
        """Returns the mark of each of the target's placeholders, or its text if it has none."""
        spelling = self.vocabularies.target.spelling
        found = partners(
            *([e.adapted_to(spelling) for e in m.placeholders] for m in (read, written))
        )
        own = enumerate(written.placeholders)
        return [marks[found[place]] if place in found else each.text for place, each in own]


class _Copies:
    """Finds in a target the words that are carried out of its source, each at its own place."""

    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self._text, self._spelling = text, vocabulary.spelling
        self.spans: list[tuple[int, int]] = []

    def claim(self, word: str) -> bool:
        """Takes the word's first free copy, and tells whether there was one."""
        copy, text = in_ascii_digits(self._spelling.adapted(word)), in_ascii_digits(self._text)
        start = -1
        while (start := text.find(copy, start + 1)) >= 0:
            end = start + len(copy)
            is_free = all(end <= left or right <= start for left, right in self.spans)
            if is_free and self._spelling.is_whole(text, start, end):
                self.spans.append((start, end))
                return True
        return False


@functools.lru_cache(maxsize=8)
def _alphabet(source: Vocabulary) -> Alphabet:
    return Alphabet(functools.partial(known_characters, source), source.spelling)
