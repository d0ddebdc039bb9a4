"""What a vocabulary's tokens say about characters and words."""

import functools
import re
import unicodedata
from typing import NamedTuple

import numpy as np

from tfaf.scripts import UNSPACED_WORDS
from tfaf.tokens import CONTROL_NAMES, UNKNOWN_ID
from tfaf.vocabulary.vocabularies import WORD_START, SubwordVocabulary, Vocabularies, Vocabulary

_BYTE = re.compile("<0x([0-9A-F]{2})>")
_LARGE_ALPHABET = 500  # With this many letters, as in Chinese, a model has learnt to read bytes.
_FIRST_OF_THREE_BYTES = 0xE0


class TokenKinds(NamedTuple):
    """One flag for each id. In a script without spaces, each token counts as a word."""

    starts_word: np.ndarray
    has_letters: np.ndarray  # Or digits.


@functools.lru_cache(maxsize=8)
def token_kinds(vocabulary: Vocabulary) -> TokenKinds:
    """Returns which tokens start a word, and which are more than spaces and punctuation."""
    kinds = [_kind(token) for token in vocabulary.tokens]
    starts_word, has_letters = np.array(kinds, bool).T
    has_letters[: len(CONTROL_NAMES)] = False
    has_letters[UNKNOWN_ID] = True
    return TokenKinds(starts_word | (not isinstance(vocabulary, SubwordVocabulary)), has_letters)


def is_known(vocabularies: Vocabularies, character: str) -> bool:
    """Tells whether a model reads `character`, and if that is a symbol, also writes it unchanged."""
    category = unicodedata.category(character)
    if category.startswith("S"):  # A tokenizer may turn ™ into TM.
        return all(_piece_text(each, character) == character for each in vocabularies)
    source = vocabularies.source
    if _piece_text(source, character) is not None:
        return True
    if UNKNOWN_ID in source.encode([character]).values:
        return False
    # It is spelt in bytes, so it was rare or absent in the training text.
    is_read_in_bytes = category == "Lo" and _letter_count(source) > _LARGE_ALPHABET
    return is_read_in_bytes or _piece_text(source, character.lower()) is not None


def _piece_text(vocabulary: Vocabulary, character: str) -> str | None:
    """Returns what the character's tokens spell, unless one of them is unknown or a byte."""
    ids = vocabulary.encode([character]).values.tolist()
    if UNKNOWN_ID in ids or any(_BYTE.fullmatch(vocabulary.tokens[index]) for index in ids):
        return None
    return vocabulary.decode(ids)


@functools.lru_cache(maxsize=8)
def _letter_count(vocabulary: Vocabulary) -> int:
    return sum(len(token) == 1 and token.isalpha() for token in vocabulary.tokens)


def _kind(token: str) -> tuple[bool, bool]:
    if byte := _BYTE.fullmatch(token):
        value = int(byte[1], 16)
        return value >= _FIRST_OF_THREE_BYTES, value > 0x7F or chr(value).isalnum()
    starts_word = token.startswith(WORD_START) or bool(UNSPACED_WORDS.search(token))
    return starts_word, any(map(str.isalnum, token))
