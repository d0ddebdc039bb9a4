"""Lets tokens that are spelled alike learn from each other.

A token's embedding is a vector of its own plus those of its character n-grams, as in fastText
(Bojanowski et al. 2017). Only that sum is stored: an optimizer takes its step for each n-gram, and
adds the step to every token that has the n-gram. So a trained network is an ordinary one.
"""

import collections
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfaf.text.directions import TAG
from tfaf.text.markup.names import MARKS
from tfaf.text.tokens import BYTE_TOKEN, CONTROL_NAMES
from tfaf.text.vocabulary.vocabularies import WORD_START

_LONGEST = 4


class NgramMatrix:
    """Says which n-grams each token shares with others. Each of its rows has a length of 1 or 0."""

    def __init__(self, tokens: Sequence[str]) -> None:
        ngrams = list(map(_ngrams, tokens))
        counts = collections.Counter(each for own in ngrams for each in own)
        ids = {each: index for index, each in enumerate(sorted(e for e in counts if counts[e] > 1))}
        pairs = [(row, ids[each]) for row, own in enumerate(ngrams) for each in own if each in ids]
        self.tokens, self.ngrams = len(tokens), len(ids)
        self._by_token = np.array(sorted(pairs), np.int32).reshape(-1, 2)
        self._by_ngram = np.array(sorted(each[::-1] for each in pairs), np.int32).reshape(-1, 2)
        sizes = np.bincount(self._by_token[:, 0], minlength=self.tokens)
        self._scales = np.maximum(sizes, 1)[:, None].astype(np.float32) ** -0.5

    def to_ngrams(self, gradient: tf.Tensor) -> tf.Tensor:
        """Turns a table's gradient `[tokens, size]` into that of the n-grams, `[ngrams, size]`."""
        return _sum_rows(gradient * self._scales, self._by_ngram, self.ngrams)

    def to_tokens(self, change: tf.Tensor) -> tf.Tensor:
        """Turns a change of the n-grams `[ngrams, size]` into the table's, `[tokens, size]`."""
        return _sum_rows(change, self._by_token, self.tokens) * self._scales


def _ngrams(token: str) -> set[str]:
    """Returns a token's n-grams in small letters, its two ends, and itself without its space."""
    is_symbol = token in CONTROL_NAMES or BYTE_TOKEN.fullmatch(token) or TAG.fullmatch(token)
    if is_symbol or token.lstrip(WORD_START) in MARKS:
        return set()
    text = token.lower()
    lengths = range(1, _LONGEST + 1)
    inner = {text[at : at + n] for n in lengths for at in range(len(text) - n + 1)}
    # No token has a space, so a space can mark an end.
    ends = {f" {text[:2]}", f"{text[-1:]} ", f"{text[-2:]} "}
    return inner | ends | {f" {text.lstrip(WORD_START)} "}


def _sum_rows(rows: tf.Tensor, pairs: np.ndarray, count: int) -> tf.Tensor:
    """Returns `count` sums. `pairs` are sorted, and each names a sum and a row that joins it."""
    sums, members = pairs.T
    if tf.__internal__.get_enclosing_xla_context():  # XLA lacks the operation that gathers nothing.
        return tf.math.unsorted_segment_sum(tf.gather(rows, members), sums, count)
    return tf.sparse.segment_sum(rows, members, sums, num_segments=count)
