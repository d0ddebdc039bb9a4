"""Terms that must be translated in a given way."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tfaf.text.markup.words import NO_LINK, Alignment, Word
from tfaf.text.readers.lines import clean
from tfaf.text.spelling import APOSTROPHES, Spelling

_WORD = Spelling().words
_ONE_APOSTROPHE = str.maketrans(dict.fromkeys(APOSTROPHES, "'"))
_SHORTEST_STEM, _LONGEST_ENDING = 4, 3
_PARTICLE = 2  # A word this short that opens a term, such as "se", changes with its sentence.
_OWN_PLACE = 0.5  # Of the most attention that any word gives to the term in the source.


class Term(NamedTuple):
    """Holds an entry of a glossary, with its place in a source sentence."""

    source: str
    target: str
    start: int
    end: int


class Glossary:
    """Finds terms in any letter case, except that a term's own capitals must be there.

    Of two entries that fit, the one with more capitals counts, and otherwise the first.
    """

    def __init__(self, entries: Iterable[Sequence[str]]) -> None:
        self._entries: dict[tuple[str, ...], list[tuple[str, str]]] = {}
        cleaned = [(clean(source), clean(target)) for source, target in entries]
        for source, target in sorted(cleaned, key=lambda entry: -sum(map(str.isupper, entry[0]))):
            if source and target:
                self._entries.setdefault(tuple(_folded_words(source)), []).append((source, target))
        self._sizes = sorted({len(words) for words in self._entries}, reverse=True)

    def find(self, sentence: str, spelling: Spelling) -> list[Term]:
        """Returns the terms that a sentence has as whole words: of two, the first and longest."""
        found = list(_WORD.finditer(sentence.translate(_ONE_APOSTROPHE)))
        folded = [_folded(word[0]) for word in found]
        terms: list[Term] = []
        for first, word in enumerate(found):
            if terms and word.start() < terms[-1].end:
                continue
            fitting = (
                Term(source, target, word.start(), found[first + size - 1].end())
                for size in self._sizes
                if first + size <= len(found)
                for source, target in self._entries.get(tuple(folded[first : first + size]), ())
                if _has_capitals_of(source, [each[0] for each in found[first : first + size]])
            )
            whole = (term for term in fitting if spelling.is_whole(sentence, term.start, term.end))
            if term := next(whole, None):
                terms.append(term)
        return terms


def missing_terms(
    words: list[Word], terms: Sequence[Term], offset: int, spelling: Spelling
) -> list[Term]:
    """Returns the terms that `words` lack, and marks the words of the others as terms.

    `words` translate the sentence that starts at `offset` in its line.
    """
    written, missing = [_folded(word.text) for word in words], []
    for term in terms:
        start, end = offset + term.start, offset + term.end
        shares = [sum(w for at, w in word.weights.items() if start <= at < end) for word in words]
        runs = _occurrences(term, written, spelling)
        own = [p for p in runs if max(shares[p]) >= _OWN_PLACE * max(shares)]
        for run in (words[place] for place in own):
            # All its words translate the source's, even if that is one word and they are several.
            link = next((word.link for word in run if start <= word.link < end), NO_LINK)
            for word in run:
                word.is_term, word.link = True, link if word.link == NO_LINK else word.link
        if not own:
            missing.append(term)
    return missing


def with_target_terms(sentence: str, terms: Sequence[Term]) -> tuple[str, np.ndarray]:
    """Puts the terms' translations into the source, from where models tend to copy them.

    Also returns, for each place in the new sentence, the place in the old one.
    """
    text, old, new = "", [0], [0]
    for term in terms:
        text += sentence[old[-1] : term.start]
        target = _capitalised(term.target) if not text and sentence[0].isupper() else term.target
        old += [term.start, term.end]
        new += [len(text), len(text) + len(target)]
        text += target
    text += sentence[old[-1] :]
    places = np.interp(np.arange(len(text) + 1), [*new, len(text)], [*old, len(sentence)])
    return text, places.astype(np.int64)


def write_over(words: list[Word], term: Term, offset: int) -> bool:
    """Writes a missing term over the words that translate it, and tells whether there were any."""
    start, end = offset + term.start, offset + term.end
    free = np.array([not (word.is_term or word.is_placeholder) for word in words], bool)
    left, right = Alignment(words).stretch(start, end, free) or (0, 0)
    if not any(start <= word.link < end for word in words[left:right]):
        return False  # The model left it out, and any word that was replaced would be lost.
    old = words[left]
    text = _capitalised(term.target) if left == 0 and old.text[0].isupper() else term.target
    words[left:right] = [Word.standing_for(start, text, old.gap, old.sentence)]
    words[left].is_term = True
    return True


def _occurrences(term: Term, words: list[str], spelling: Spelling) -> list[slice]:
    """Returns the runs of words that spell the term's translation, or an inflection of it."""
    wanted = list(map(_folded, spelling.words.findall(term.target)))
    if len(wanted) == 2 and len(wanted[0]) <= _PARTICLE < len(wanted[1]) and term.target.islower():
        del wanted[0]
    has_stem = term.target.islower()  # A name may only gain an ending.
    runs = (slice(start, start + len(wanted)) for start in range(len(words) - len(wanted) + 1))
    return [
        run
        for run in runs
        if all(_is_form_of(*pair, has_stem) for pair in zip(words[run], wanted, strict=True))
    ]


def _is_form_of(word: str, entry: str, has_stem: bool) -> bool:
    if len(entry) < _SHORTEST_STEM or not any(map(str.isalpha, entry)):
        return word == entry
    stem = entry[: max(_SHORTEST_STEM, len(entry) - 2)] if has_stem else entry
    return word.startswith(stem) and len(word) <= len(entry) + _LONGEST_ENDING


def _has_capitals_of(term: str, words: list[str]) -> bool:
    letters = zip("".join(term.split()), "".join(words), strict=False)
    return all(found.isupper() for wanted, found in letters if wanted.isupper())


def _folded_words(text: str) -> list[str]:
    return [_folded(word) for word in _WORD.findall(text.translate(_ONE_APOSTROPHE))]


def _folded(word: str) -> str:
    return word.casefold().translate(_ONE_APOSTROPHE)


def _capitalised(term: str) -> str:
    """Capitalises a term, unless it has capitals of its own, as "iPhone" has."""
    return term[0].upper() + term[1:] if term.split()[0].islower() else term
