"""The stacked recurrent encoder."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfaf.layers.base import Layer, dropout_mask, dropout_seed, fold, sizes, swap_batch_and_time
from tfaf.layers.recurrent.cells import CELLS, run_cells
from tfaf.text.tokens import PAD_ID


class RecurrentEncoding(NamedTuple):
    states: tf.Tensor  # [batch, source, width], zero at padding
    mask: tf.Tensor  # [batch, source], true at real tokens
    summary: tf.Tensor  # [batch, width]: the top layer's last output in each direction


@keras.saving.register_keras_serializable("tfaf")
class Encoder(Layer):
    """Encodes right-padded ids `[batch, source]` with stacked LSTM or GRU layers.

    Args:
        vocab_size: Rows of the embedding.
        embedding_size: Its width.
        size: Width of each layer in each direction.
        layers: Depth.
        cell, bidirectional, dropout, embedding_init, outer_dropout: As the `model.*` settings.

    Example:

        encoding = Encoder(100, 16, 8)(tf.constant([[7, 9, 3, 0]]))
        encoding.states  # [batch, source, 16], with `.mask` and `.summary` beside it
    """

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        size: int,
        layers: int = 1,
        cell: str = "lstm",
        bidirectional: bool = True,
        dropout: float = 0.0,
        embedding_init: str = "unit_normal",
        outer_dropout: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.dropout, self.outer_dropout = dropout, outer_dropout
        self.directions = ("forward", "backward") if bidirectional else ("forward",)
        self.width = size * len(self.directions)
        self.embedding = self.add_embedding(vocab_size, embedding_size, embedding_init)
        self.cells = [
            CELLS[cell](
                self.width if depth else embedding_size,
                size,
                name=f"{direction}_{depth}",
                dtype=self.dtype_policy,
            )
            for depth in range(layers)
            for direction in self.directions
        ]

    def call(
        self, source_ids: tf.Tensor, training: bool | None = False, seed: tf.Tensor | None = None
    ) -> RecurrentEncoding:
        seed = dropout_seed(training and self.dropout > 0, seed)
        ids = tf.transpose(source_ids)  # [source, batch]
        real = tf.cast(tf.not_equal(ids, PAD_ID), self.compute_dtype)[..., None]
        lengths = tf.math.count_nonzero(ids, axis=0, dtype=tf.int32)

        def dropped(values: tf.Tensor, draw: int) -> tf.Tensor:
            if seed is None:
                return values
            shape, dtype = sizes(values), self.compute_dtype
            return values * dropout_mask(shape, self.dropout, fold(seed, draw), dtype)

        states = self.embed(self.embedding, ids)
        states = dropped(states, len(self.cells)) if self.outer_dropout else states
        for first in range(0, len(self.cells), len(self.directions)):
            outputs = run_cells(self.cells[first : first + len(self.directions)], states, lengths)
            states = dropped(tf.concat(outputs, axis=-1), first)
        is_last = real - tf.pad(real[1:], [[0, 1], [0, 0], [0, 0]])
        ends = [tf.reduce_sum(outputs[0] * is_last, axis=0), *(back[0] for back in outputs[1:])]
        return RecurrentEncoding(
            swap_batch_and_time(states * real),
            tf.not_equal(source_ids, PAD_ID),
            tf.concat(ends, axis=-1),
        )
