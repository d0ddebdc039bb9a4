"""Checks one sentence's translation: for omissions, inventions, loops and a missing end."""

import collections
import re
from typing import NamedTuple

from tfaf.text.scripts import UNSPACED_WORDS
from tfaf.text.spelling import Spelling
from tfaf.text.vocabulary.vocabularies import Vocabularies
from tfaf.translation.engines.coverage import PHRASE_WORDS, TOLERATED_REPEATS, Gap, find_gaps
from tfaf.translation.engines.engine import Candidate, Sentence
from tfaf.translation.engines.limits import max_output_length

_MARK = re.compile(r"\[\d+\]")
_CUT_OFF_WORDS = 3  # What a translation that did not end counts as, besides its other faults.


class Faults(NamedTuple):
    left_out: Gap
    invented: Gap
    repeats: int  # The repeated phrases beyond the source's, or 0 if they are tolerated.
    phrase: str  # The most repeated one.
    cut_off: bool

    @property
    def loops(self) -> bool:
        return bool(self.repeats or self.cut_off)

    @property
    def size(self) -> float:
        """Estimates how many words are wrong. A translation that passes the check has 0."""
        gaps = self.left_out.size + self.invented.size
        return gaps + self.repeats + _CUT_OFF_WORDS * self.cut_off


def check(
    vocabularies: Vocabularies,
    read: str,
    source: Sentence,
    written: str,
    candidate: Candidate,
    limit: int | None = None,
) -> Faults:
    """Finds the faults of a translation, given both texts and their tokens.

    `limit` is the search's `max_output_length`.
    """
    own, phrase = _repeats(written, PHRASE_WORDS, vocabularies.target.spelling)
    # A translation may need three words for two that the source repeats, such as "instead of".
    excess = own - _repeats(read, PHRASE_WORDS - 1, vocabularies.source.spelling)[0]
    cut_off = bool(written) and len(candidate.ids) >= max_output_length(len(source.ids) - 1, limit)
    gaps = find_gaps(vocabularies, source, candidate)
    return Faults(*gaps, excess if excess > TOLERATED_REPEATS else 0, phrase, cut_off)


def without_marks(text: str) -> str:
    return _MARK.sub("", text)


def _repeats(text: str, phrase_words: int, spelling: Spelling) -> tuple[int, str]:
    """Returns how many of the text's phrases repeat an earlier one, and the most frequent."""
    words = list(filter(spelling.is_word, spelling.words.findall(without_marks(text).casefold())))
    # Without spaces each character counts as a word here, and a real word has about two.
    is_unspaced = bool(UNSPACED_WORDS.search(text))
    size = phrase_words * (1 + is_unspaced)
    phrases = collections.Counter(zip(*(words[start:] for start in range(size)), strict=False))
    ((phrase, _),) = phrases.most_common(1) or [((), 0)]
    repeats = (phrases.total() - len(phrases)) // (1 + is_unspaced)
    return repeats, ("" if is_unspaced else " ").join(phrase)
