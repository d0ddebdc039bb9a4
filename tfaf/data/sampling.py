"""Splits some of a batch's subwords further, so that a model sees each word in several ways.

This is the idea of BPE-dropout (Provilkov et al. 2020). It works on ids and not on text, so that
the corpus is encoded and aligned only once.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import tensorflow as tf

from tfaf.text.markup.names import MARKS
from tfaf.text.tokens import BYTE_TOKEN, CONTROL_NAMES, MASKED_SCORE, PAD_ID
from tfaf.text.vocabulary.vocabularies import WORD_START, SubwordVocabulary, Vocabulary

_ROUNDS = 3  # The halves of a subword may be split again.


class SubwordSampler:
    """Splits each subword into the two that it was merged from, with the probability `rate`."""

    def __init__(self, vocabularies: Sequence[Vocabulary], rate: float) -> None:
        self._halves, self._rate = [tf.constant(_halves(each)) for each in vocabularies], rate

    def with_room(self, lengths: np.ndarray) -> np.ndarray:
        """Returns lengths that nearly every sentence still fits once it is split."""
        splits = lengths * sum(2**round_ * self._rate ** (round_ + 1) for round_ in range(_ROUNDS))
        return np.asarray(lengths + np.ceil(splits + np.sqrt(splits)), lengths.dtype)

    def sample(
        self, batch: Mapping[str, tf.Tensor], seed: tf.Tensor, keeps_shape: bool
    ) -> dict[str, tf.Tensor]:
        """Returns the batch with some subwords split.

        Args:
            batch: `source_ids` and `target_ids`, each `[batch, length]`, and any attention scores,
                `[batch, heads, target, source]`. Both halves of a subword get its scores.
            seed: Decides which subwords are split, `[2]`.
            keeps_shape: A sentence stays whole if its padding has no room for the splits, for XLA.
        """
        scores, seeds = dict(batch), tf.random.split(seed)
        source, columns = self._split(scores.pop("source_ids"), 0, seeds[0], keeps_shape)
        target, rows = self._split(scores.pop("target_ids"), 1, seeds[1], keeps_shape)
        for name, each in scores.items():
            moved = tf.gather(
                tf.gather(each, rows, axis=2, batch_dims=1), columns, axis=3, batch_dims=1
            )
            scores[name] = tf.where(source[:, None, None] == PAD_ID, MASKED_SCORE, moved)
        return {"source_ids": source, "target_ids": target, **scores}

    def _split(
        self, ids: tf.Tensor, side: int, seed: tf.Tensor, keeps_shape: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Splits subwords, and returns the new ids and the old position of each."""
        rows, width = tf.unstack(tf.shape(ids))
        slots, may_split = ids, ids != PAD_ID
        for own_seed in tf.unstack(tf.random.split(seed, _ROUNDS)):  # Each round doubles the slots.
            halves = tf.gather(self._halves[side], slots)
            is_drawn = tf.random.stateless_uniform(tf.shape(slots), own_seed) < self._rate
            splits = (may_split & is_drawn & (halves[..., 0] != PAD_ID))[..., None]
            slots = tf.reshape(tf.where(splits, halves, slots[..., None] * [1, PAD_ID]), [rows, -1])
            may_split = tf.reshape(tf.tile(splits, [1, 1, 2]), [rows, -1])
        lengths = tf.math.count_nonzero(slots, axis=1, dtype=tf.int32)
        new_width = width if keeps_shape else tf.maximum(width, tf.reduce_max(lengths))
        filled = tf.argsort(tf.cast(slots == PAD_ID, tf.int32), stable=True)[:, :new_width]
        new_ids, origins = tf.gather(slots, filled, batch_dims=1), filled // 2**_ROUNDS
        if not keeps_shape:
            return new_ids, origins
        fits = (lengths <= width)[:, None]
        return tf.where(fits, new_ids, ids), tf.where(fits, origins, tf.range(width))


def _halves(vocabulary: Vocabulary) -> np.ndarray:
    """Returns the two ids that spell each token, `[size, 2]`, or zeros if it stays whole."""
    halves = np.zeros((len(vocabulary.tokens), 2), np.int32)
    if not isinstance(vocabulary, SubwordVocabulary):
        return halves
    barred = {*range(len(CONTROL_NAMES)), *vocabulary.never_produced}
    ids = {token: index for index, token in enumerate(vocabulary.tokens) if index not in barred}
    for token, index in ids.items():
        if token.lstrip(WORD_START) in MARKS or BYTE_TOKEN.fullmatch(token):
            continue
        cuts = [(token[:cut], token[cut:]) for cut in range(1, len(token))]
        if spellings := [(ids[a], ids[b]) for a, b in cuts if a in ids and b in ids]:
            # BPE numbers its merges in order, after which come the single characters.
            halves[index] = min(spellings, key=lambda pair: max(e * (e < index) for e in pair))
    return halves
