"""Sentence BLEU over token ids, in the graph."""

import tensorflow as tf

from tfaf.tokens import END_ID, PAD_ID

MAX_ORDER = 4


def sentence_bleu(hypotheses: tf.Tensor, references: tf.Tensor) -> tf.Tensor:
    """From 0 to 1 for each row of two `[rows, length]` tensors, without end tokens and padding.

    It is sacrebleu's `sentence_bleu`: orders that the hypothesis is too short for are left out, and
    each order without a match halves a count that stands in for one.
    """
    matches = _clipped_matches(hypotheses, references)  # [rows, order]
    length, reference_length = (
        tf.reduce_sum(tf.cast(_is_text(ids), tf.float32), axis=1)
        for ids in (hypotheses, references)
    )
    ngrams = length[:, None] - tf.range(MAX_ORDER, dtype=tf.float32)
    misses = tf.cumsum(tf.cast(matches == 0, tf.float32), axis=1)
    precisions = tf.where(matches > 0, matches, 0.5**misses) / tf.maximum(ngrams, 1.0)
    log_precision = tf.reduce_sum(tf.where(ngrams > 0, tf.math.log(precisions), 0.0), axis=1)
    orders = tf.clip_by_value(length, 1.0, MAX_ORDER)
    log_brevity = tf.minimum(0.0, 1 - reference_length / tf.maximum(length, 1.0))
    return tf.where(matches[:, 0] > 0, tf.exp(log_brevity + log_precision / orders), 0.0)


def _clipped_matches(hypotheses: tf.Tensor, references: tf.Tensor) -> tf.Tensor:
    """Each of an n-gram's places counts its share of the matches that the reference allows."""
    matches = []
    for in_own, in_reference in zip(
        _occurrences(hypotheses, hypotheses), _occurrences(hypotheses, references), strict=True
    ):
        shares = tf.minimum(in_own, in_reference) / tf.maximum(in_own, 1.0)
        matches.append(tf.reduce_sum(shares, axis=1))
    return tf.stack(matches, axis=1)


def _occurrences(ids: tf.Tensor, within: tf.Tensor) -> list[tf.Tensor]:
    """For each order, how often the n-gram at each place of `ids` occurs: `[rows, length]`."""
    same_token = (ids[:, :, None] == within[:, None]) & _is_text(ids)[:, :, None]
    same_token = tf.cast(same_token, tf.float32)
    same_ngram, counts = same_token, []
    for _ in range(MAX_ORDER):
        counts.append(tf.reduce_sum(same_ngram, axis=2))
        same_ngram = same_token * tf.pad(same_ngram[:, 1:, 1:], [[0, 0], [0, 1], [0, 1]])
    return counts


def _is_text(ids: tf.Tensor) -> tf.Tensor:
    return (ids != PAD_ID) & (ids != END_ID)
