"""Puts words in capitals into the letter case in which a vocabulary has learnt them."""

import functools
from typing import NamedTuple

import regex

from tfaf.text.tokens import UNKNOWN_ID
from tfaf.text.vocabulary.characters import commonest_words
from tfaf.text.vocabulary.vocabularies import Vocabulary

# Words in capitals, with any digits and signs between them. One alone is read as it is typed,
# unless the text has no other word. So are short words alone, as in "EU GDP".
CAPITAL_WORD = r"\p{Lu}[\p{Lu}\pM]*(?:['’]\p{Lu}+)*"
_BETWEEN = r"[^\pL\pM\n]+"
RUN_OF_CAPITALS = rf"\p{{Lu}}[\p{{Lu}}\pM]+(?:{_BETWEEN}{CAPITAL_WORD})+"
LONG_WORD = r"\p{Lu}{4}"
UNKNOWN_COST = 1000  # An unknown token is worse than any number of known ones.

_WORD, _LONG = regex.compile(CAPITAL_WORD), regex.compile(LONG_WORD)
_RUN = regex.compile(rf"(?<![\pL\pM]){RUN_OF_CAPITALS}(?![\pL\pM])")
_AT_A_START = regex.compile(r"(?<=(?:^|[.!?] |\n)\PL*)")


class Cased(NamedTuple):
    """Holds a text, letter for letter, in the letter case in which a model reads it."""

    text: str
    with_acronyms: str  # A second reading, in which each word that may be an acronym stays one.
    capitals: list[tuple[int, int]]  # The stretches that were typed in capitals.


def in_capitals(text: str) -> bool:
    return bool(_LONG.search(text)) and text.isupper() and not regex.search(r"[\p{Lo}\p{Ll}]", text)


def in_learnt_case(text: str, vocabulary: Vocabulary) -> Cased:
    """Lowers each stretch in capitals, except for words that have fewer tokens as they are."""
    spelling = vocabulary.spelling
    if not spelling.capitals:
        return Cased(spelling.lower(text), spelling.lower(text), [])
    if vocabulary.lowercase or not _LONG.search(text):
        return Cased(text, text, [])
    runs = [(0, len(text))]
    if not in_capitals(text):
        runs = [run.span() for run in _RUN.finditer(text) if _has_ordinary_word(run[0], vocabulary)]
    usual, with_acronyms, capitals = list(text), list(text), []
    for start, end in runs:
        for word in _WORD.finditer(text, start, end):
            place, forms = slice(*word.span()), _forms(word[0], vocabulary)
            if _AT_A_START.match(text, word.start()):
                forms = word[0][0] + forms[0][1:], word[0][0] + forms[1][1:]
            usual[place], with_acronyms[place] = forms
        if "".join(usual[start:end]) != text[start:end]:
            capitals.append((start, end))
    return Cased("".join(usual), "".join(with_acronyms), capitals)


def _has_ordinary_word(run: str, vocabulary: Vocabulary) -> bool:
    """Tells a shout from acronyms such as "SNOMED CT": a long word halves its tokens if lowered."""
    words = (word for word in _WORD.findall(run) if _LONG.search(word))
    return any(
        2 * min(own.values()) <= own[word] for word in words if (own := _costs(word, vocabulary))
    )


def _forms(word: str, vocabulary: Vocabulary) -> tuple[str, str]:
    """Returns a word's form with the fewest tokens, and the word itself if it has no more."""
    costs, small = _costs(word, vocabulary), vocabulary.spelling.lower(word)
    best = min(costs, key=costs.__getitem__)
    may_be_acronym = costs[word] == costs[best] and small not in commonest_words(vocabulary)
    return best, word if may_be_acronym else best


@functools.lru_cache(maxsize=2**16)
def _costs(word: str, vocabulary: Vocabulary) -> dict[str, int]:
    """Counts a word's tokens in small letters, with a first capital, and as it is."""
    small = vocabulary.spelling.lower(word)
    if _characters(vocabulary).isdisjoint(small):  # Cherokee has small letters, but uses none.
        return {word: 1}
    forms = {form: vocabulary.encode([form]).values for form in (small, word[0] + small[1:], word)}
    return {
        form: sum(UNKNOWN_COST if each == UNKNOWN_ID else 1 for each in ids)
        for form, ids in forms.items()
    }


@functools.lru_cache(maxsize=8)
def _characters(vocabulary: Vocabulary) -> set[str]:
    return set("".join(vocabulary.tokens))
