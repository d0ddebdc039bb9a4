"""Runs a user's Keras layers inside a network: with its seeds, and with their added losses."""

import inspect
import logging
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfaf.layers.base import Layer, dropout_seed, fold
from tfaf.layers.recurrent.encoder import RecurrentEncoding
from tfaf.text.tokens import END_ID, PAD_ID, UNKNOWN_ID

logger = logging.getLogger(__name__)


class CustomLayers(NamedTuple):
    """Holds the parts of a network that a user supplies. None stands for the built-in part."""

    encoder: keras.layers.Layer | None = None
    attention: keras.layers.Layer | None = None
    cell: keras.layers.Layer | None = None

    def given(self) -> dict[str, keras.layers.Layer]:
        return {role: layer for role, layer in self._asdict().items() if layer is not None}


def call_seeded(
    layer: keras.layers.Layer,
    seed: tf.Tensor | None,
    *inputs: Any,
    call: Callable[..., Any] | None = None,
) -> tuple[Any, list[tf.Tensor]]:
    """Calls a layer, and returns its outputs and the losses that it added.

    The seed takes the place of the layer's own random state, so that dropout can be replayed and
    differs between replicas. Without a seed the layer runs with `training=False`. `call` stands
    in for the layer's own `__call__`.
    """
    weights = {id(weight) for weight in layer.weights}
    random_states = [each for each in layer.variables if id(each) not in weights]
    seeds = [] if seed is None else [(v, fold(seed, n)) for n, v in enumerate(random_states)]
    with keras.StatelessScope(seeds, collect_losses=True, initialize_variables=False) as scope:
        outputs = (call or layer)(*inputs, training=seed is not None)
    for weight in layer.non_trainable_weights:  # Such as a batch normalisation's moving mean.
        if (value := scope.get_current_value(weight)) is not None:
            weight.assign(value)
    for inner in layer._flatten_layers():
        if hasattr(inner, "reset_dropout_mask"):  # A bare Keras cell would reuse its first masks.
            inner.reset_dropout_mask()
            inner.reset_recurrent_dropout_mask()
    return outputs, [tf.cast(tf.reduce_sum(loss), tf.float32) for loss in scope.losses]


class CustomEncoder(Layer):
    """Gives a user's encoder the interface of the built-in ones.

    Args:
        layer: Maps ids `[batch, source]` to states `[batch, source, width]`. If its `call` takes a
            `mask`, it gets the mask of the real tokens, as does each layer of a `Sequential`.
    """

    def __init__(self, layer: keras.layers.Layer, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if isinstance(layer, keras.Sequential) and not layer.built:
            # Left to itself, it would fix its first shape, and round ids to its float type.
            ids = keras.Input([None], dtype="int32")
            layer = keras.Sequential([ids, *layer.layers], layer.trainable, layer.name)
        self.layer = layer
        self.width = self._build_and_check()

    def call(
        self, source_ids: tf.Tensor, training: bool | None = False, seed: tf.Tensor | None = None
    ) -> RecurrentEncoding:
        mask = tf.not_equal(source_ids, PAD_ID)
        # Rows of padding fill some batches. cuDNN rejects them, and a mean over them is NaN.
        is_missing = ~mask & (tf.range(tf.shape(mask)[1]) == 0)
        ids = tf.where(is_missing, END_ID, source_ids)
        outputs, losses = call_seeded(
            self.layer, dropout_seed(training, seed), ids, call=self._read
        )
        self.add_loss(losses)
        states = tf.where(mask[..., None], tf.cast(outputs, self.compute_dtype), 0)
        states = tf.ensure_shape(states, [*source_ids.shape, self.width])
        lengths = tf.reduce_sum(tf.cast(mask, states.dtype), axis=1, keepdims=True)
        return RecurrentEncoding(states, mask, tf.reduce_sum(states, 1) / tf.maximum(lengths, 1))

    def _read(self, ids: tf.Tensor, training: bool = False) -> Any:
        """Hands the mask to each layer, since Keras's recurrent layers do not pass it on."""
        steps = self.layer.layers if type(self.layer) is keras.Sequential else [self.layer]
        outputs, mask = ids, tf.not_equal(ids, PAD_ID)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Layer .* was passed an input with a mask attached")
            for step in steps:
                masks = {"mask": mask} if "mask" in inspect.signature(step.call).parameters else {}
                outputs = step(outputs, training=training, **masks)
        # `tfaf.Encoder` and its subclasses return a record.
        return outputs.states if isinstance(outputs, RecurrentEncoding) else outputs

    def _build_and_check(self) -> int:
        """Builds the layer on a trial sentence, and returns the width of its states."""
        sentence = [UNKNOWN_ID, END_ID]
        alone, padded = (self._read(tf.constant([ids])) for ids in (sentence, [*sentence, PAD_ID]))
        shape = tuple(padded.shape) if tf.is_tensor(padded) else type(padded).__name__
        if not (tf.is_tensor(padded) and len(shape) == 3 and shape[:2] == (1, 3)):
            raise ValueError(
                "an encoder must return states [batch, source, width], but for ids of shape (1, 3) "
                f"this one gave {shape}; a recurrent layer needs return_sequences=True"
            )
        change = np.abs(tf.cast(padded[:, :2] - alone, tf.float32)).max()
        if change > 0.02 * np.abs(tf.cast(alone, tf.float32)).max():
            logger.warning(
                "The encoder's states change with the padding after a sentence, so a translation "
                "will depend on its batch. Give its call a mask argument, and pass that mask to "
                "each of its layers."
            )
        return int(padded.shape[-1])
