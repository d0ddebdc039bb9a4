"""Exposure bias, measured directly: what one wrong token in the history costs afterwards."""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from tfaf.models.seq2seq import PAIR_SPECS
from tfaf.text.tokens import CONTROL_NAMES, PAD_ID
from tfaf.translation.engines.limits import SCORING_TOKENS, BatchLimit
from tfaf.translation.engines.lines import in_batches, pad_ids

Ids = Sequence[int]  # With the end token.
Network = Callable[[tuple[tf.Tensor, tf.Tensor]], tf.Tensor]

FOLLOWING_TOKENS = 5


class ExposureBias:
    """Measures a `network` that maps `(source_ids, target_ids)` to teacher-forced logits."""

    def __init__(self, network: Network, lanes: int = 1) -> None:
        self._network, self._lanes = network, lanes
        self._read = tf.function(self._losses_and_rivals, autograph=False).get_concrete_function(
            *PAIR_SPECS, PAIR_SPECS[1]
        )

    def __call__(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> float | None:
        """Returns the loss's rise in nats a token, or None if no pair has text on both sides.

        Every model with the same vocabulary has its wrong tokens in the same places.
        """
        pairs = [pair for pair in zip(sources, targets, strict=True) if min(map(len, pair)) > 1]
        lengths = np.array([len(target) for _, target in pairs], int)
        places = np.random.default_rng(0).integers(0, lengths - 1)

        def rises(rows: list[int]) -> list[np.ndarray]:
            source, target = (pad_ids([pairs[row][side] for row in rows]) for side in (0, 1))
            distance = np.arange(target.shape[1]) - places[rows, None]
            before, rivals = self._read(source, target, target)
            after, _ = self._read(source, tf.where(distance == 0, rivals, target), target)
            follows = (distance > 0) & (distance <= FOLLOWING_TOKENS) & (target.numpy() != PAD_ID)
            return [own[mask] for own, mask in zip((after - before).numpy(), follows, strict=True)]

        limit = BatchLimit(len(pairs), SCORING_TOKENS, lanes=self._lanes)
        found = in_batches(rises, range(len(pairs)), [max(map(len, e)) for e in pairs], limit)
        return float(np.concatenate(found).mean(dtype=np.float64)) if found else None

    def _losses_and_rivals(
        self, source_ids: tf.Tensor, read_ids: tf.Tensor, target_ids: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each token's loss after the history `read_ids`, and the likeliest wrong token."""
        logits = self._network((source_ids, read_ids))
        ids = tf.range(tf.shape(logits)[-1])
        is_rival = (ids >= len(CONTROL_NAMES)) & (ids != target_ids[..., None])
        rivals = tf.argmax(tf.where(is_rival, logits, -np.inf), axis=-1, output_type=tf.int32)
        return tf.nn.sparse_softmax_cross_entropy_with_logits(target_ids, logits), rivals
