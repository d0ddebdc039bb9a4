"""What a vocabulary's tokens say about characters and words."""

import functools
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfaf.text.scripts import UNSPACED_WORDS
from tfaf.text.tokens import BYTE_TOKEN, CONTROL_NAMES, UNKNOWN_ID
from tfaf.text.vocabulary.vocabularies import (
    WORD_START,
    SubwordVocabulary,
    Vocabulary,
    parse_model,
)

_LARGE_ALPHABET = 500  # With this many letters, as in Chinese, a model has learnt to read bytes.
_FIRST_OF_THREE_BYTES = 0xE0
_COMMONEST = 50  # So many words are too common to be taken for acronyms.


class TokenKinds(NamedTuple):
    """Holds one flag for each id. In a script without spaces, each token counts as a word."""

    starts_word: np.ndarray
    has_letters: np.ndarray  # Or digits.


@functools.lru_cache(maxsize=8)
def token_kinds(vocabulary: Vocabulary) -> TokenKinds:
    """Returns which tokens start a word, and which are more than spaces and punctuation."""
    kinds = [_kind(token, vocabulary.spelling.letters) for token in vocabulary.tokens]
    starts_word, has_letters = np.array(kinds, bool).T
    has_letters[: len(CONTROL_NAMES)] = False
    has_letters[UNKNOWN_ID] = True
    return TokenKinds(starts_word | (not isinstance(vocabulary, SubwordVocabulary)), has_letters)


@functools.lru_cache(maxsize=8)
def commonest_words(vocabulary: Vocabulary) -> tuple[str, ...]:
    """Returns the whole words that were most frequent in the text that gave the vocabulary."""
    words = vocabulary.tokens
    if isinstance(vocabulary, SubwordVocabulary):
        pieces = sorted(parse_model(vocabulary.model).pieces, key=lambda each: -each.score)
        words = tuple(each.piece[1:] for each in pieces if each.piece.startswith(WORD_START))
    return tuple(word for word in words if word.isalpha())[:_COMMONEST]


def known_characters(source: Vocabulary, characters: Sequence[str]) -> set[str]:
    """Returns the characters that a model reads."""
    unknown, in_bytes = _lacking(source, characters)
    known = set(characters) - unknown - in_bytes
    # What is spelt in bytes was rare or absent in the training text, except in a large alphabet.
    if _letter_count(source) > _LARGE_ALPHABET:
        known |= {each for each in in_bytes if unicodedata.category(each) == "Lo"}
    capitals = [each for each in in_bytes if each.isupper()]
    lacking = set.union(*_lacking(source, list(map(source.spelling.lower, capitals))))
    known |= {each for each in capitals if source.spelling.lower(each) not in lacking}
    # A tokenizer may turn ™ into TM, and 10⁶ into 106.
    symbols = [each for each in known if unicodedata.category(each).startswith(("S", "No"))]
    return known - {e for e in symbols if source.decode(source.encode([e]).values.tolist()) != e}


def _lacking(vocabulary: Vocabulary, characters: Sequence[str]) -> tuple[set[str], set[str]]:
    """Returns the characters whose tokens are unknown, and those that are spelt in bytes."""
    if not characters:
        return set(), set()
    ids = vocabulary.encode(characters)
    rows = np.repeat(np.arange(len(characters)), ids.lengths)
    byte_ids = [i for i in np.unique(ids.values) if BYTE_TOKEN.fullmatch(vocabulary.tokens[i])]
    unknown, in_bytes = (np.unique(rows[np.isin(ids.values, e)]) for e in ([UNKNOWN_ID], byte_ids))
    return {characters[row] for row in unknown}, {characters[row] for row in in_bytes}


@functools.lru_cache(maxsize=8)
def _letter_count(vocabulary: Vocabulary) -> int:
    return sum(len(token) == 1 and token.isalpha() for token in vocabulary.tokens)


def _kind(token: str, letters: str) -> tuple[bool, bool]:
    if byte := BYTE_TOKEN.fullmatch(token):
        value = int(byte[1], 16)
        return value >= _FIRST_OF_THREE_BYTES, value > 0x7F or chr(value).isalnum()
    starts_word = token.startswith(WORD_START) or bool(UNSPACED_WORDS.search(token))
    return starts_word, any(each.isalnum() or each in letters for each in token)
