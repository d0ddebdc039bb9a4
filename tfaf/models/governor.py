"""Sets gamma and k from earlier steps, so that no sentence's loss depends on its batch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfaf.config.training import ForcingConfig
from tfaf.layers.base import Layer

MEMORY = 0.98  # Running sums keep this much at each step: about the last 50 steps count.
MIN_GAMMA = 0.1
# Edges of the bins of KL_A / KL_B. A history that equals the reference gives 1, mid-bin.
RATIO_EDGES = (2 ** (np.arange(-64, 129) / 16 + 1 / 32)).astype(np.float32)


def count_ratios(kl_a: tf.Tensor, kl_b: tf.Tensor, real: tf.Tensor) -> tf.Tensor:
    """Sentences below the first edge, between each two edges, and above the last."""
    edges_passed = tf.cast(kl_a[:, None] >= RATIO_EDGES * kl_b[:, None], tf.int32)
    bins = tf.one_hot(tf.reduce_sum(edges_passed, axis=1), len(RATIO_EDGES) + 1)
    return tf.reduce_sum(bins * real[:, None], axis=0)


class Governor(Layer):
    def __init__(self, method: str, forcing: ForcingConfig, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self._gamma, self._max_gamma = forcing.gamma, forcing.max_gamma
        self._k, self._max_share = (
            (forcing.k, forcing.max_share) if method == "aaf" else (np.inf, None)
        )
        self.nll, self.attention_kl, self.ratio_counts = (
            self.add_weight(
                shape, "zeros", trainable=False, aggregation="only_first_replica", name=name
            )
            for name, shape in (
                ("nll", ()),
                ("attention_kl", ()),
                ("ratio_counts", (len(RATIO_EDGES) + 1,)),
            )
        )
        self.built = True

    def gamma(self) -> tf.Tensor:
        """With `auto`, the recent NLL over the recent KL, within bounds."""
        if self._gamma != "auto":
            return tf.constant(self._gamma, tf.float32)
        nll, kl = self.read(self.nll), self.read(self.attention_kl)
        return tf.clip_by_value(tf.where(kl > 0, nll / kl, 1.0), MIN_GAMMA, self._max_gamma)

    def k(self) -> tf.Tensor:
        """Under a cap, the largest threshold that recently let no more than that share pass."""
        k = tf.constant(self._k, tf.float32)
        if self._max_share is None or self._max_share >= 1:
            return k
        counts = self.read(self.ratio_counts)
        within_cap = tf.cumsum(counts)[:-1] < self._max_share * tf.reduce_sum(counts)
        return tf.minimum(k, tf.reduce_max(tf.where(within_cap, RATIO_EDGES, 0.0)))

    def observe(self, totals: Mapping[str, tf.Tensor], applied: tf.Tensor) -> None:
        for running in self.weights:
            if running.name in totals:
                old = self.read(running)
                running.assign(tf.where(applied, MEMORY * old + totals[running.name], old))
