"""The Transformer's encoder."""

from typing import Any, NamedTuple

import tensorflow as tf

from tfaf.config.model import ModelConfig
from tfaf.layers.base import dropout_seed, sizes
from tfaf.layers.transformer.block import Dropout
from tfaf.layers.transformer.stack import Stack
from tfaf.layers.transformer.sublayers import padding_bias
from tfaf.text.tokens import PAD_ID


class TransformerEncoding(NamedTuple):
    states: tf.Tensor  # [batch, source, size]
    mask: tf.Tensor  # [batch, source], true at real tokens


class EncodingWithStart(NamedTuple):
    states: tf.Tensor
    mask: tf.Tensor
    start_ids: tf.Tensor  # [batch]: the last of the decoder's start ids, such as a language's


class TransformerEncoder(Stack):
    """Reads right-padded ids `[batch, source]`."""

    def __init__(self, vocab_size: int, settings: ModelConfig, **kwargs: Any) -> None:
        super().__init__(vocab_size, settings, is_decoder=False, **kwargs)

    def call(
        self, source_ids: tf.Tensor, training: bool | None = False, seed: tf.Tensor | None = None
    ) -> TransformerEncoding:
        drop = Dropout(self.dropout_masks(source_ids, dropout_seed(training, seed)))
        mask, length = tf.not_equal(source_ids, PAD_ID), sizes(source_ids)[1]
        positions = tf.range(length)
        bias = self.self_attention_bias(positions, length) + padding_bias(mask)
        states = drop(self.embedded(source_ids, positions))
        for block in self.blocks:
            states = block.apply(states, bias, drop).states
        return TransformerEncoding(self.finished(states), mask)
