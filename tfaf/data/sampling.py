"""Splits some of a batch's subwords further, so that a model sees each word in several ways.

This is the idea of BPE-dropout (Provilkov et al. 2020). It works on ids and not on text, so that
the corpus is encoded and aligned only once.
"""

from collections.abc import Sequence

import numpy as np

from tfaf.text.markup.names import MARKS
from tfaf.text.tokens import CONTROL_NAMES, NO_ATTENTION, PAD_ID
from tfaf.text.vocabulary.vocabularies import WORD_START, SubwordVocabulary, Vocabulary

_ROUNDS = 3  # The halves of a subword may be split again.


class SubwordSampler:
    """Splits each subword into the two that it was merged from, with the probability `rate`."""

    def __init__(self, vocabularies: Sequence[Vocabulary], rate: float) -> None:
        self._halves, self._rate = list(map(_halves, vocabularies)), rate

    def sample(
        self, batch: Sequence[np.ndarray], generator: np.random.Generator, keeps_shape: bool
    ) -> list[np.ndarray]:
        """Returns the batch with some subwords split.

        Args:
            batch: Source and target ids, each `[batch, length]`, and then any attention scores,
                `[batch, heads, target, source]`. Both halves of a subword get its scores.
            generator: Decides which subwords are split.
            keeps_shape: Split a sentence only as far as its padding has room, for XLA.
        """
        (source, columns), (target, rows) = (
            self._split(ids, halves, generator, keeps_shape)
            for ids, halves in zip(batch, self._halves, strict=False)
        )
        scores = (np.take_along_axis(each, rows[:, None, :, None], 2) for each in batch[2:])
        scores = (np.take_along_axis(each, columns[:, None, None], 3) for each in scores)
        is_padding = source[:, None, None] == PAD_ID  # Its old place is given as 0.
        return [source, target, *(np.where(is_padding, NO_ATTENTION, each) for each in scores)]

    def _split(
        self, ids: np.ndarray, halves: np.ndarray, generator: np.random.Generator, keeps_shape: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Splits subwords, and returns the new ids and the old place of each."""
        rows, origins = np.nonzero(ids != PAD_ID)
        values, may_split = ids[rows, origins], np.ones(len(rows), bool)
        for _ in range(_ROUNDS):
            splits = may_split & (halves[values, 0] != PAD_ID)
            splits &= generator.random(len(values)) < self._rate
            if keeps_shape:
                room = ids.shape[1] - np.bincount(rows, minlength=len(ids))
                splits[splits] = _places_in_rows(rows[splits]) < room[rows[splits]]
            parents = values[splits]
            values, rows, origins, may_split = (
                np.repeat(each, 1 + splits) for each in (values, rows, origins, splits)
            )
            values[may_split] = halves[parents].ravel()
        places = _places_in_rows(rows)
        padded = np.zeros((2, len(ids), max(ids.shape[1], places.max(initial=0) + 1)), np.int32)
        padded[:, rows, places] = values, origins
        return padded[0], padded[1]


def _places_in_rows(rows: np.ndarray) -> np.ndarray:
    """Numbers the items of each row from 0. `rows` holds each item's row, and is sorted."""
    places: np.ndarray = np.arange(len(rows)) - np.searchsorted(rows, rows)
    return places


def _halves(vocabulary: Vocabulary) -> np.ndarray:
    """Returns the two ids that spell each token, `[size, 2]`, or zeros if it stays whole."""
    halves = np.zeros((len(vocabulary.tokens), 2), np.int32)
    if not isinstance(vocabulary, SubwordVocabulary):
        return halves
    barred = {*range(len(CONTROL_NAMES)), *vocabulary.never_produced}
    ids = {token: index for index, token in enumerate(vocabulary.tokens) if index not in barred}
    for token, index in ids.items():
        if token.lstrip(WORD_START) in MARKS or token.startswith("<0x"):
            continue
        cuts = [(token[:cut], token[cut:]) for cut in range(1, len(token))]
        if spellings := [(ids[a], ids[b]) for a, b in cuts if a in ids and b in ids]:
            # BPE numbers its merges in order, after which come the single characters.
            halves[index] = min(spellings, key=lambda pair: max(e * (e < index) for e in pair))
    return halves
