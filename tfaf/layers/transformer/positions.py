"""Word order: a bias on the scores for each distance, or a vector added at each position."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfaf.config.model import ModelConfig
from tfaf.layers.base import Layer


def distance_buckets(buckets: int, max_distance: int, causal: bool) -> np.ndarray:
    """Returns the bucket of each `key - query` from `-max_distance` to `max_distance`.

    Half of a direction's buckets hold one distance each, and the rest widen logarithmically.
    """
    offsets = np.arange(-max_distance, max_distance + 1)
    per_direction = buckets if causal else buckets // 2
    distance = np.maximum(-offsets, 0) if causal else np.abs(offsets)
    exact = per_direction // 2
    fraction = np.log(np.maximum(distance, exact) / exact) / np.log(max_distance / exact)
    # Some distances lie exactly on an edge, and rounding must not move them below it.
    wide = exact + (fraction * (per_direction - exact) + 1e-6).astype(int)
    bucket = np.where(distance < exact, distance, np.minimum(wide, per_direction - 1))
    return bucket if causal else bucket + per_direction * (offsets > 0)


class PositionBias(Layer):
    """Biases scores by the distance from query to key. All layers of a stack share one table."""

    def __init__(self, settings: ModelConfig, causal: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        buckets, heads = settings.position_buckets, settings.heads
        self.max_distance = settings.max_distance
        self._buckets = distance_buckets(buckets, self.max_distance, causal).astype(np.int32)
        # Not near zero: it is the network's only sign of word order.
        normal = keras.initializers.RandomNormal(stddev=1.0)
        self.table = self.add_weight((buckets, heads), normal, name="table", autocast=False)

    def call(self, offsets: tf.Tensor) -> tf.Tensor:
        """Returns float32 `[heads, queries, keys]` for each `key - query`, `[queries, keys]`."""
        near = tf.clip_by_value(offsets, -self.max_distance, self.max_distance)
        buckets = tf.gather(self._buckets, near + self.max_distance)
        return tf.transpose(tf.gather(self.table.value, buckets), [2, 0, 1])


class LearnedPositions(Layer):
    """Embeds positions with a learned table. Positions beyond the table share its last row."""

    def __init__(self, settings: ModelConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        shape = settings.max_positions, settings.embedding_size
        self.table = self.add_weight(shape, "random_normal", name="table", autocast=False)

    def call(self, positions: tf.Tensor) -> tf.Tensor:
        """Returns the vectors `[length, size]` of the positions `[length]`."""
        return self.embed(self.table, tf.minimum(positions, self.table.shape[0] - 1))


class Sinusoids(Layer):
    """Encodes positions as sines, then cosines. fairseq's reach 1/10000, and count from 2."""

    def __init__(self, settings: ModelConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        half, fairseq = settings.embedding_size // 2, settings.positions == "fairseq_sinusoidal"
        self._rates = np.geomspace(1, 1e-4, half, endpoint=fairseq).astype(np.float32)
        self._first = 2 if fairseq else 0

    def call(self, positions: tf.Tensor) -> tf.Tensor:
        """Returns the vectors `[length, size]` of the positions `[length]`."""
        angles = tf.cast(positions + self._first, tf.float32)[:, None] * self._rates
        return tf.cast(tf.concat([tf.sin(angles), tf.cos(angles)], axis=1), self.compute_dtype)
