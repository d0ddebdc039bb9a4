"""What the layers share: weights under mixed precision, products, and replayable dropout."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf


class Layer(keras.layers.Layer):
    """Creates its weights in `__init__`, and not at its first call."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.built = True

    def build(self, *_: object) -> None:
        """Does nothing, since `__init__` has created the weights."""

    def read(self, weight: keras.Variable) -> tf.Tensor:
        # Keras casts weights inside `__call__` only, and the loops use other methods.
        return tf.cast(tf.convert_to_tensor(weight.value), self.compute_dtype)

    def add_embedding(
        self, vocab_size: int, size: int, init: str, shared: keras.Variable | None = None
    ) -> keras.Variable:
        if shared is not None:
            return shared
        deviation = {"unit_normal": 1.0, "unit_length": size**-0.5}[init]
        normal = keras.initializers.RandomNormal(stddev=deviation)
        return self.add_weight((vocab_size, size), normal, name="embedding", autocast=False)

    def embed(self, table: keras.Variable, ids: tf.Tensor) -> tf.Tensor:
        # Gathering from the variable itself would make every later read of it copy the whole table.
        return tf.cast(tf.gather(tf.convert_to_tensor(table.value), ids), self.compute_dtype)


def has_gpu() -> bool:
    """Tells whether TensorFlow will place its operations on a GPU."""
    return bool(tf.config.get_visible_devices("GPU"))


def clear_losses(layer: keras.layers.Layer) -> None:
    """Forgets what a layer and its sublayers gave to `add_loss`. Keras does so only in a call."""
    layer._clear_losses()


def refuse_replacement(owner: keras.layers.Layer, name: str, parts: Sequence[str]) -> None:
    """Keeps a part from being swapped after construction, which a saved model would not show."""
    if name in parts and name in vars(owner):
        raise AttributeError(
            f"a model's {name} cannot be replaced once it is built; pass your layer to Seq2Seq "
            "as encoder, attention or cell"
        )


def sizes(tensor: tf.Tensor) -> list[Any]:
    """Returns each axis's size, as a number where it is known while tracing.

    With known sizes in a loop, its gradient needs no bookkeeping for broadcasts at each step.
    """
    dynamic = tf.shape(tensor)
    return [dynamic[axis] if size is None else size for axis, size in enumerate(tensor.shape)]


def multiply(inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """Multiplies the last axis of `inputs` by a kernel.

    A kernel is `[in, out]`, or `[batch, in, out]` with one matrix for each sentence. Then the
    inputs are `[batch * copies, in]`, where a sentence's copies (beams or passes) are adjacent.
    """
    if inputs.shape.rank == kernel.shape.rank:
        return tf.matmul(inputs, kernel)
    *groups, width_in, width_out = sizes(kernel)
    product = tf.matmul(tf.reshape(inputs, [*groups, -1, width_in]), kernel)
    return tf.reshape(product, [*sizes(inputs)[:-1], width_out])


def multiply_by_table(states: tf.Tensor, table: tf.Tensor) -> tf.Tensor:
    """Multiplies `states` by a transposed embedding `[vocabulary, size]`.

    The states are those of one step, `[rows, size]`, or of all, `[batch, positions, size]`.
    """
    if states.shape.rank == 2:
        # A CPU copies the transposed factor, and a few rows are far less to copy than the table.
        return tf.transpose(tf.matmul(table, states, transpose_b=True))
    product = tf.matmul(tf.reshape(states, [-1, table.shape[1]]), table, transpose_b=True)
    return tf.reshape(product, [*sizes(states)[:-1], table.shape[0]])


def swap_batch_and_time(tensor: tf.Tensor) -> tf.Tensor:
    return tf.transpose(tensor, [1, 0, *range(2, tensor.shape.rank)])


def fold(seed: tf.Tensor, number: int | tf.Tensor) -> tf.Tensor:
    """Derives an independent seed `[2]` from `seed` for each number."""
    return tf.random.experimental.stateless_fold_in(seed, number)


def dropout_seed(training: bool | None, seed: tf.Tensor | None) -> tf.Tensor | None:
    """Returns the seed of a call's dropout masks, or None, for no dropout, outside training."""
    if not training:
        return None
    return tf.random.uniform([2], maxval=tf.int32.max, dtype=tf.int32) if seed is None else seed


def dropout_mask(
    shape: Sequence[int | tf.Tensor], rate: float, seed: tf.Tensor, dtype: str
) -> tf.Tensor:
    kept = tf.random.stateless_uniform(shape, seed) >= rate
    return tf.cast(kept, dtype) / (1.0 - rate)
