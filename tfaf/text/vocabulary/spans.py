"""Which characters of a text each token stands for, and so which word it is part of."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfaf.text.readers.lines import SPACES
from tfaf.text.tokens import BYTE_TOKEN
from tfaf.text.vocabulary.rewriting import original_spans, rewritten
from tfaf.text.vocabulary.vocabularies import WORD_START, SubwordVocabulary, Vocabulary

Spans = np.ndarray  # [count, 2]: the start and the end of each, in characters.

_WORD = re.compile(f"[^{SPACES}]+")
_CHARACTER = re.compile(f"[^{SPACES}{WORD_START}]")


def as_spans(pairs: Sequence[Sequence[int]]) -> Spans:
    return np.array(pairs, np.int64).reshape(-1, 2)


def spans_of_words(text: str) -> Spans:
    """Returns the spans of the words between spaces."""
    return as_spans([word.span() for word in _WORD.finditer(text)])


def spans_of_text(vocabulary: Vocabulary, text: str) -> Spans:
    """Returns the spans of the tokens that clean `text` is encoded to, without the end token."""
    if not isinstance(vocabulary, SubwordVocabulary):
        return spans_of_words(text)
    if vocabulary.lowercase:  # One letter for each letter, so that the offsets hold.
        text = "".join(letter.lower()[0] for letter in text) if "İ" in text else text.lower()
    read = rewritten(text, vocabulary.rewrites)
    spans = vocabulary.processor.encode(read, return_type="offset_mapping")["offsets"]
    return as_spans(spans if read == text else original_spans(text, vocabulary.rewrites, spans))


def spans_of_ids(vocabulary: Vocabulary, ids: Sequence[int], text: str) -> Spans:
    """Returns the spans of searched `ids`, without the end token, in their decoded `text`.

    A token that is only a space has an empty span at the start of the next word.
    """
    if not isinstance(vocabulary, SubwordVocabulary):
        return spans_of_words(text)
    places = [found.start() for found in re.finditer(f"[^{SPACES}]", text)]
    spans: list[tuple[int, int]] = []
    done = 0
    for token in (vocabulary.tokens[index] for index in ids):
        if byte := BYTE_TOKEN.fullmatch(token):
            value = int(byte[1], 16)
            if 0x80 <= value < 0xC0 and spans:  # It continues the character before it.
                spans.append(spans[-1])
                continue
            token = chr(value)
        own = places[done : done + len(_CHARACTER.findall(token))]
        start = places[done] if done < len(places) else len(text)
        spans.append((start, own[-1] + 1 if own else start))
        done += len(own)
    return as_spans(spans)


def word_numbers(text: str, tokens: Spans) -> np.ndarray:
    """Returns each token's word, from 0 between spaces. A space belongs to the next word."""
    return _first_word(spans_of_words(text), tokens)


class TokenAttention(NamedTuple):
    """Holds what each token of a translation attended to, without the end tokens."""

    weights: np.ndarray  # [target, source]
    source: Spans
    target: Spans

    def between(self, source_words: Spans, target_words: Spans) -> np.ndarray:
        """Sums the weights to `[target words, source words]`, for any division into words."""
        target, source = _shares(target_words, self.target), _shares(source_words, self.source)
        return np.asarray(target @ self.weights @ source.T)


def _first_word(words: Spans, tokens: Spans) -> np.ndarray:
    return np.searchsorted(words[:, 1], tokens[:, 0], "right")


def _shares(words: Spans, tokens: Spans) -> np.ndarray:
    """Shares each token equally among the words that it overlaps, as `[words, tokens]`."""
    first = _first_word(words, tokens)
    last = np.maximum(first, np.searchsorted(words[:, 0], tokens[:, 1]) - 1)
    numbers = np.arange(len(words))[:, None]
    overlaps: np.ndarray = (first <= numbers) & (numbers <= last)
    return np.asarray(overlaps / (last - first + 1), np.float32)
