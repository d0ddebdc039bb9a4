"""The weights, records and dropout that the plain and the fused recurrent decoder share."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfaf.layers.base import (
    dropout_mask,
    fold,
    multiply,
    multiply_by_table,
    refuse_replacement,
    sizes,
    swap_batch_and_time,
)
from tfaf.layers.network import BaseDecoder, ForcedAttention
from tfaf.layers.recurrent.attention import Attention
from tfaf.layers.recurrent.cells import CELLS, CellState


class DecoderState(NamedTuple):
    """Holds a step's state in tensors `[batch * copies, size]`, a sentence's copies adjacent."""

    cells: tuple[CellState, ...]
    output: tf.Tensor
    attentional: tf.Tensor


class RecurrentDecoding(NamedTuple):
    attentional: tf.Tensor  # [batch, target, size]
    scores: tf.Tensor  # [batch, target, source]: the decoder's own, also under forced attention
    queries: tf.Tensor  # [batch, target, size]
    history: tf.Tensor  # [batch, target]: the ids that it read

    @property
    def states(self) -> tf.Tensor:
        return self.attentional

    @property
    def attention(self) -> tf.Tensor:
        return self.scores[:, None]


class StepInputs(NamedTuple):
    """Holds a step's inputs. Over a whole history each tensor is `[target, batch, ...]`."""

    token: tf.Tensor | None = None  # The embedding. When fused, its share of the first product.
    biases: tuple[tf.Tensor, ...] = ()  # Of the upper layers. The same at every step.
    layer_masks: tuple[tf.Tensor, ...] = ()
    token_mask: tf.Tensor | None = None
    context_mask: tf.Tensor | None = None
    attentional_mask: tf.Tensor | None = None
    # Forced attention comes in the first of these forms that can be computed before the loop.
    forced_combined: tf.Tensor | None = None  # The context's share of the attentional state.
    forced_context: tf.Tensor | None = None  # In Bahdanau's order the cell reads it too.
    forced_scores: tf.Tensor | None = None  # A window is the decoder's own, so that it can learn.


class RecurrentDecoder(BaseDecoder):
    """Holds a recurrent decoder's weights. `Decoder` describes the arguments."""

    output_bias: keras.Variable

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        size: int,
        memory_size: int,
        layers: int = 1,
        cell: str = "lstm",
        attention: str = "general",
        attention_order: str = "luong",
        window: str = "global",
        window_radius: int = 10,
        attentional_activation: str = "tanh",
        input_feeding: bool = True,
        bridge: str = "zeros",
        tie_embeddings: bool = False,
        dropout: float = 0.0,
        context_dropout: float = 0.0,
        embedding_init: str = "unit_normal",
        shared_embedding: keras.Variable | None = None,
        outer_dropout: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.size, self.memory_size, self.embedding_size = size, memory_size, embedding_size
        self.attends_first = {"luong": False, "bahdanau": True}[attention_order]
        self.bridged = {"zeros": False, "encoder": True}[bridge]
        self.input_feeding, self.tie_embeddings = input_feeding, tie_embeddings
        self.dropout, self.context_dropout = dropout, context_dropout
        self.embedding_init, self.outer_dropout = embedding_init, outer_dropout
        self.activation = keras.activations.get(attentional_activation)
        self.embedding = self.add_embedding(
            vocab_size, embedding_size, embedding_init, shared_embedding
        )
        self.input_size = embedding_size + input_feeding * size + self.attends_first * memory_size
        self.cells = self._make_cells(cell, layers)
        self.attention = self._make_attention(attention, window, window_radius)
        self.combine_kernel = self.add_weight((memory_size + size, size), name="combine_kernel")
        if self.bridged:
            width = sum(tf.nest.flatten([each.state_size for each in self.cells]))
            self.bridge_kernel = self.add_weight((memory_size, width), name="bridge_kernel")
            self.bridge_bias = self.add_weight((width,), "zeros", name="bridge_bias")
        if not tie_embeddings:
            self.output_kernel = self.add_weight((size, vocab_size), name="output_kernel")
        self.output_bias = self.add_weight(
            (vocab_size,), "zeros", name="output_bias", autocast=False
        )

    def __setattr__(self, name: str, value: Any) -> None:
        refuse_replacement(self, name, ("attention", "cells"))
        super().__setattr__(name, value)

    def logits(self, attentional: tf.Tensor) -> tf.Tensor:
        if self.tie_embeddings:
            if self.embedding_init == "unit_normal":  # Scale a table of variance 1 as a kernel.
                attentional *= self.size**-0.5
            logits = multiply_by_table(attentional, self.read(self.embedding))
        else:
            logits = multiply(attentional, self.read(self.output_kernel))
        return tf.cast(logits, tf.float32) + self.output_bias.value

    def next_logits(self, state: DecoderState) -> tf.Tensor:
        return self.logits(state.attentional)

    def _make_cells(self, cell: Any, layers: int) -> list[Any]:
        widths = [self.input_size, *[self.size] * (layers - 1)]
        return [
            CELLS[cell](width, self.size, name=f"cell_{depth}", dtype=self.dtype_policy)
            for depth, width in enumerate(widths)
        ]

    def _make_attention(self, score: Any, window: str, radius: int) -> Any:
        widths = self.size, self.memory_size
        return Attention(*widths, score, window, radius, name="attention", dtype=self.dtype_policy)

    def _with_tokens(self, given: StepInputs, ids: tf.Tensor) -> StepInputs:
        """Gives one step's inputs, or those of all steps, the embeddings of their `ids`."""
        token = masked(self.embed(self.embedding, ids), given.token_mask)
        return given._replace(token=token, token_mask=None)

    def _bridge(self, encoding: Any, cells: Any, copies: int) -> Any:
        """Returns first states in the form of `cells`, computed from the encoder's summary."""
        summary = tf.repeat(encoding.summary, copies, axis=0)
        first = tf.tanh(summary @ self.read(self.bridge_kernel) + self.read(self.bridge_bias))
        widths = [part.shape[-1] for part in tf.nest.flatten(cells)]
        return tf.nest.pack_sequence_as(cells, tf.split(first, widths, axis=-1))

    def _known_inputs(
        self,
        history: tf.Tensor,
        memory: Any,
        seed: tf.Tensor | None,
        forced: ForcedAttention | None,
    ) -> StepInputs:
        """Returns the steps' inputs that do not depend on the history's tokens."""
        batch, length = sizes(history)

        def mask(number: int, width: int, rate: float) -> tf.Tensor:
            return dropout_mask(
                [length, batch, width], rate, fold(seed, number), self.compute_dtype
            )

        inputs, depth = StepInputs(), len(self.cells)
        if seed is not None and self.dropout > 0:
            masks = tuple(mask(layer, self.size, self.dropout) for layer in range(depth))
            inputs = inputs._replace(layer_masks=masks)
            if self.outer_dropout:  # The numbers above `depth` are a plain decoder's.
                inputs = inputs._replace(
                    token_mask=mask(-1, self.embedding_size, self.dropout),
                    attentional_mask=mask(-2, self.size, self.dropout),
                )
        if seed is not None and self.context_dropout > 0:
            inputs = inputs._replace(
                context_mask=mask(depth, self.memory_size, self.context_dropout)
            )
        return inputs if forced is None else self._force(inputs, forced.scores[:, 0], memory)

    def _force(self, inputs: StepInputs, scores: tf.Tensor, memory: Any) -> StepInputs:
        """Lets the reference attention, not the decoder's own, make each context (equation 20)."""
        return inputs._replace(forced_scores=swap_batch_and_time(scores))


def masked(values: tf.Tensor, dropout_mask: tf.Tensor | None) -> tf.Tensor:
    return values if dropout_mask is None else values * dropout_mask


def shaped_like(value: tf.Tensor, model: tf.Tensor) -> tf.Tensor:
    """Restores the static shape, which a loop variable must keep and reshaping loses."""
    value.set_shape(model.shape)
    return value
