"""The losses that methods share, as float32 sums over each sentence's real tokens."""

from typing import Any

import tensorflow as tf

from tfaf.layers.base import sizes
from tfaf.layers.network import Encoding, ForcedAttention
from tfaf.text.tokens import MASKED_SCORE, PAD_ID, START_ID


def reference_history(target_ids: tf.Tensor) -> tf.Tensor:
    """Returns what the decoder reads when it is to write `target_ids`."""
    return tf.pad(target_ids[:, :-1], [[0, 0], [1, 0]], constant_values=START_ID)


def sum_over_tokens(values: tf.Tensor, target_ids: tf.Tensor) -> tf.Tensor:
    """Sums `[batch, target]` to `[batch]`, leaving out padding."""
    return tf.reduce_sum(tf.where(tf.not_equal(target_ids, PAD_ID), values, 0.0), axis=1)


def output_losses(
    logits: tf.Tensor, target_ids: tf.Tensor, label_smoothing: float = 0.0
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns each sentence's NLL, without and with label smoothing."""
    nll, smoothed = _cross_entropies(logits, target_ids, label_smoothing)
    return sum_over_tokens(nll, target_ids), sum_over_tokens(smoothed, target_ids)


def fit_reference(scores: tf.Tensor, encoding: Encoding, heads: tuple[int, ...]) -> ForcedAttention:
    """Fits scores to `heads`. Word links have one row for all heads, and no weight on a prefix."""
    prefix = sizes(encoding.mask)[1] - sizes(scores)[-1]
    scores = tf.pad(scores, [[0, 0], [0, 0], [0, 0], [prefix, 0]], constant_values=MASKED_SCORE)
    if scores.shape[1] != len(heads):
        scores = tf.repeat(scores, len(heads), axis=1)
    return ForcedAttention(scores, heads)


def attention_kl(
    reference_scores: tf.Tensor,
    scores: tf.Tensor,
    source_mask: tf.Tensor,
    target_ids: tf.Tensor,
    epsilon: float,
) -> tf.Tensor:
    """Returns Σ_t KL(reference ‖ own), both smoothed towards uniform over the real source tokens.

    Scores are `[batch, heads, target, source]`. The mean over heads keeps gamma's scale.
    """
    real = source_mask[:, None, None]
    length = tf.maximum(tf.reduce_sum(tf.cast(real, tf.float32), axis=-1, keepdims=True), 1.0)

    def smoothed(scores: tf.Tensor) -> tf.Tensor:
        # Padding becomes 1 on both sides, which adds 1·log(1/1) = 0.
        return tf.where(real, (1 - epsilon) * tf.nn.softmax(scores) + epsilon / length, 1.0)

    reference, own = smoothed(reference_scores), smoothed(scores)
    per_head = tf.reduce_sum(reference * tf.math.log(reference / own), axis=-1)
    per_token = tf.reduce_mean(per_head, axis=1)
    return tf.maximum(sum_over_tokens(per_token, target_ids), 0.0)


def output_kl(teacher_logits: tf.Tensor, logits: tf.Tensor, target_ids: tf.Tensor) -> tf.Tensor:
    """Returns Σ_t KL(teacher ‖ student) of the next token, with only the student's gradient."""

    @tf.custom_gradient
    def per_token(logits: tf.Tensor) -> Any:
        taught, own = tf.nn.softmax(teacher_logits), tf.nn.softmax(logits)
        kl = tf.reduce_sum(taught * (teacher_logits - logits), axis=-1)
        kl += _log_normaliser(logits, own) - _log_normaliser(teacher_logits, taught)
        return kl, lambda upstream: (own - taught) * upstream[..., None]

    return sum_over_tokens(per_token(logits), target_ids)


def symmetric_kl(logits: tf.Tensor, other_logits: tf.Tensor, target_ids: tf.Tensor) -> tf.Tensor:
    """Returns Σ_t of the mean of KL(p ‖ q) and KL(q ‖ p), in which the normalisers cancel."""
    difference = tf.nn.softmax(logits) - tf.nn.softmax(other_logits)
    per_token = tf.reduce_sum(difference * (logits - other_logits), axis=-1) / 2
    return sum_over_tokens(per_token, target_ids)


def _log_normaliser(logits: tf.Tensor, probabilities: tf.Tensor) -> tf.Tensor:
    """Computes log Σ exp(logits) from the likeliest token, whose probability cannot underflow."""
    return tf.reduce_max(logits, -1) - tf.math.log(tf.reduce_max(probabilities, -1))


def _cross_entropies(logits: tf.Tensor, ids: tf.Tensor, smoothing: float) -> list[tf.Tensor]:
    """Returns cross-entropies without and with smoothing, in few passes over the logits.

    TensorFlow's own operation for this is not vectorised on a CPU, and a softmax is.
    """
    vocab_size = tf.shape(logits)[-1]

    @tf.custom_gradient
    def from_rows(rows: tf.Tensor) -> Any:
        places = tf.stack([tf.range(tf.size(ids)), tf.reshape(ids, [-1])], axis=1)
        probabilities, correct = tf.nn.softmax(rows), tf.gather_nd(rows, places)
        nll = _log_normaliser(rows, probabilities) - correct
        # The mean of -log p over all tokens is the NLL plus this gap.
        gap = smoothing * (correct - tf.reduce_mean(rows, 1)) if smoothing else 0.0

        def gradient(of_nll: tf.Tensor, of_smoothed: tf.Tensor) -> tf.Tensor:
            upstream, spread = of_nll + of_smoothed, smoothing * of_smoothed
            dense = probabilities * upstream[:, None]
            if smoothing:
                dense -= (spread / tf.cast(vocab_size, tf.float32))[:, None]
            return tf.tensor_scatter_nd_sub(dense, places, upstream - spread)

        return (nll, nll + gap), gradient

    return [
        tf.reshape(each, tf.shape(ids)) for each in from_rows(tf.reshape(logits, [-1, vocab_size]))
    ]
