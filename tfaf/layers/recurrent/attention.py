"""Luong's attention scores and local windows (Luong, Pham and Manning 2015, section 3)."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfaf.layers.base import Layer, multiply
from tfaf.text.tokens import MASKED_SCORE


class AttentionKeys(NamedTuple):
    """Holds an encoded source, ready to be attended to."""

    states: tf.Tensor  # [batch, source, width]
    keys: tf.Tensor  # [batch, size, source]
    mask: tf.Tensor  # [batch, source]


@keras.saving.register_keras_serializable("tfaf")
class Attention(Layer):
    """Scores source positions for decoder states. Scores and weights are always float32.

    With state `s` and encoder state `h`, `dot` is `s·h`, `general` is `s·Wh`, and `concat` is
    `v·tanh(Us + Wh)`.

    Args:
        size: Width of the decoder's states.
        memory_size: Width of the encoder's states.
        score: `dot`, `general` or `concat`.
        window: `global`, or `monotonic` or `predictive` for local attention.
        window_radius: Source positions on each side of a window's centre.

    Example, for queries `[batch, target, 8]`, states `[batch, source, 16]` and a mask
    `[batch, source]`:

        attention = Attention(8, 16)
        scores = attention(queries, states)  # [batch, target, source]
        weights = attention.normalized(queries, states, mask)  # After the window and the softmax
    """

    def __init__(
        self,
        size: int,
        memory_size: int,
        score: str = "general",
        window: str = "global",
        window_radius: int = 10,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if score not in ("dot", "general", "concat"):
            raise ValueError(f"score must be dot, general or concat, not {score!r}")
        if window not in ("global", "monotonic", "predictive"):
            raise ValueError(f"window must be global, monotonic or predictive, not {window!r}")
        if score == "dot" and size != memory_size:
            raise ValueError(f"the dot score needs equal sizes, not {size} and {memory_size}")
        self.score, self.window, self.window_radius = score, window, window_radius
        if score != "dot":
            self.key_kernel = self.add_weight((memory_size, size), name="key_kernel")
        if score == "concat":
            self.query_kernel = self.add_weight((size, size), name="query_kernel")
            self.score_vector = self.add_weight((size, 1), name="score_vector")
        if window == "predictive":
            self.centre_kernel = self.add_weight((size, size), name="centre_kernel")
            self.centre_vector = self.add_weight((size, 1), name="centre_vector")

    def call(self, query: tf.Tensor, states: tf.Tensor) -> tf.Tensor:
        """Scores `states` for `query` as `[batch, target, source]`, before mask or window."""
        return tf.cast(self._match(query, self._keys(states)), tf.float32)

    def normalized(self, queries: tf.Tensor, states: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        """Returns weights `[batch, target, source]` of `queries` on the `states` within `mask`."""
        queries = tf.cast(queries, self.compute_dtype)
        scores, positions = self(queries, states), tf.range(tf.shape(queries)[1])[None]
        return self.weigh(self.mask_scores(scores, mask), queries, positions, mask)

    def make_memory(self, states: tf.Tensor, mask: tf.Tensor) -> AttentionKeys:
        """Prepares `states` `[batch, source, width]` with their `mask` for `scores`."""
        return AttentionKeys(states, self._keys(states), mask)

    def scores(self, queries: tf.Tensor, memory: AttentionKeys) -> tf.Tensor:
        """Gives masked scores `[batch, n, source]` of `queries` `[batch, n, size]` on `memory`."""
        return self.mask_scores(self._match(queries, memory.keys), memory.mask)

    @staticmethod
    def mask_scores(scores: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        """Hides in `scores` `[batch, n, source]` the padding of `mask` `[batch, source]`."""
        return tf.where(mask[:, None], tf.cast(scores, tf.float32), MASKED_SCORE)

    def weigh(
        self, scores: tf.Tensor, queries: tf.Tensor, positions: tf.Tensor, mask: tf.Tensor
    ) -> tf.Tensor:
        """Turns `scores` `[batch, n, source]` into the context's weights, of the same shape.

        A window follows `queries` `[batch, n, size]` or their `positions`, within `mask`.
        """
        if self.window == "global":
            return tf.nn.softmax(scores)
        last = tf.reduce_sum(tf.cast(mask, tf.float32), axis=1)[:, None, None] - 1
        if self.window == "monotonic":
            centre = tf.minimum(tf.cast(positions, tf.float32)[..., None], last)
        else:
            hidden = tf.tanh(multiply(queries, self.read(self.centre_kernel)))
            logit = multiply(hidden, self.read(self.centre_vector))
            centre = last * tf.sigmoid(tf.cast(logit, tf.float32))
        distance = tf.cast(tf.range(tf.shape(mask)[1]), tf.float32) - centre
        weights = tf.nn.softmax(
            tf.where(tf.abs(distance) <= self.window_radius, scores, MASKED_SCORE)
        )
        if self.window == "predictive":  # A Gaussian whose deviation is half the radius.
            weights *= tf.exp(-2 * tf.square(distance / self.window_radius))
        return weights

    def _keys(self, states: tf.Tensor) -> tf.Tensor:
        keys = states if self.score == "dot" else multiply(states, self.read(self.key_kernel))
        return tf.transpose(keys, [0, 2, 1])

    def _match(self, queries: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
        if self.score != "concat":
            return tf.matmul(queries, keys)
        projected = multiply(queries, self.read(self.query_kernel))
        hidden = tf.tanh(projected[..., None] + keys[:, None])  # [batch, n, size, source]
        return tf.reduce_sum(hidden * self.read(self.score_vector), axis=2)
