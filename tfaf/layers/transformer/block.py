"""One layer of the Transformer's encoder or decoder."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfaf.config.model import ModelConfig
from tfaf.layers.base import Layer, sizes
from tfaf.layers.transformer.padded_kernels import PaddedKernels
from tfaf.layers.transformer.sublayers import FeedForward, KeysAndValues, MultiHeadAttention


class Dropout:
    """Applies the next of its masks at each call. Without masks it changes nothing."""

    def __init__(self, masks: Sequence[tf.Tensor] = ()) -> None:
        self._masks = iter(masks) if masks else None

    def __call__(self, states: tf.Tensor) -> tf.Tensor:
        return states if self._masks is None else states * next(self._masks)


class Source(NamedTuple):
    """Holds what a decoder's block attends to."""

    memory: KeysAndValues
    bias: tf.Tensor  # [batch, 1, 1, source], which hides padding
    force: Callable[[tf.Tensor], tf.Tensor]  # From its own scores to those that make the context


class BlockOutput(NamedTuple):
    states: tf.Tensor
    cache: KeysAndValues  # Of its self-attention, for all positions so far.
    source_scores: tf.Tensor | None  # Its own, also under forced attention.


class Block(Layer):
    def __init__(self, settings: ModelConfig, in_decoder: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        policy = self.dtype_policy
        self.self_attention = MultiHeadAttention(settings, name="self_attention", dtype=policy)
        if in_decoder:
            self.cross_attention = MultiHeadAttention(
                settings, name="cross_attention", dtype=policy
            )
        self.feed_forward = FeedForward(settings, name="feed_forward", dtype=policy)

    def call(
        self,
        states: tf.Tensor,
        bias: tf.Tensor | None = None,
        source: tf.Tensor | None = None,
        source_bias: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Applies the sublayers in turn. `apply` adds dropout, a cache and forced attention.

        Args:
            states: `[rows, positions, size]`.
            bias: Added to the scores of self-attention, `[rows, heads, positions, positions]`.
            source: In a decoder, the encoder's states `[rows, source, size]`.
            source_bias: Added to the scores of the source, `[rows, heads, positions, source]`.
        """
        states = self.self_attention(states, bias=bias)
        if source is not None:
            states = self.cross_attention(states, source, source_bias)
        return self.feed_forward(states)

    def apply(
        self,
        states: tf.Tensor,
        bias: tf.Tensor,
        drop: Dropout,
        with_cache: Callable[[KeysAndValues], KeysAndValues] = lambda new: new,
        source: Source | None = None,
        padded: PaddedKernels | None = None,
    ) -> BlockOutput:
        """Reads states `[rows, positions, size]`. `with_cache` adds the earlier positions."""
        attention, source_scores = self.self_attention, None
        inputs = attention.inputs_from(states)
        cache = with_cache(attention.keys_and_values(inputs, padded))
        scores = attention.scores(inputs, cache.keys, bias, padded)
        states = attention.add(states, drop(attention.residual(scores, cache.values, padded)))
        if source:
            # A sentence may have several adjacent rows. To its source they are just more queries.
            attention, by_row = self.cross_attention, sizes(states)
            by_sentence = [sizes(source.bias)[0], -1, by_row[-1]]
            inputs = tf.reshape(attention.inputs_from(states), by_sentence)
            source_scores = attention.scores(inputs, source.memory.keys, source.bias, padded)
            residual = attention.residual(source.force(source_scores), source.memory.values, padded)
            states = attention.add(states, drop(tf.reshape(residual, by_row)))
        residual = self.feed_forward.residual(self.feed_forward.inputs_from(states), padded)
        return BlockOutput(self.feed_forward.add(states, drop(residual)), cache, source_scores)
