"""LSTM and GRU cells with Keras's weights and gate order.

The caller does the two matrix products, so that it can take what is known in advance out of its
loop. A state is a tuple whose first member is the cell's output.
"""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfaf.layers.base import Layer

CellState = tuple[tf.Tensor, ...]


class Cell(Layer):
    gates: int
    state_parts: int

    def __init__(self, input_size: int, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = size
        width = self.gates * size
        self.kernel = self.add_weight((input_size, width), "glorot_uniform", name="kernel")
        self.recurrent_kernel = self.add_weight(
            (size, width), "orthogonal", name="recurrent_kernel"
        )
        self.built = True

    def zero_state(self, rows: tf.Tensor) -> CellState:
        return (tf.zeros([rows, self.size], self.compute_dtype),) * self.state_parts

    def advance(self, from_input: tf.Tensor, from_state: tf.Tensor, state: CellState) -> CellState:
        """The next state, given `x @ kernel + bias` and `state[0] @ recurrent_kernel`."""
        raise NotImplementedError


class LSTMCell(Cell):
    gates = 4
    state_parts = 2

    def __init__(self, input_size: int, size: int, **kwargs: Any) -> None:
        super().__init__(input_size, size, **kwargs)
        open_forget_gate = keras.initializers.Constant(np.repeat([0.0, 1.0, 0.0, 0.0], size))
        self.bias = self.add_weight((4 * size,), open_forget_gate, name="bias")

    def advance(self, from_input: tf.Tensor, from_state: tf.Tensor, state: CellState) -> CellState:
        write, keep, candidate, show = tf.split(from_input + from_state, 4, axis=-1)
        memory = tf.sigmoid(keep) * state[1] + tf.sigmoid(write) * tf.tanh(candidate)
        return tf.sigmoid(show) * tf.tanh(memory), memory


class GRUCell(Cell):
    """The reset gate acts after the recurrent product, as in Keras's default and in cuDNN."""

    gates = 3
    state_parts = 1

    def __init__(self, input_size: int, size: int, **kwargs: Any) -> None:
        super().__init__(input_size, size, **kwargs)
        self.bias = self.add_weight((3 * size,), "zeros", name="bias")
        self.recurrent_bias = self.add_weight((3 * size,), "zeros", name="recurrent_bias")

    def advance(self, from_input: tf.Tensor, from_state: tf.Tensor, state: CellState) -> CellState:
        keep_x, reset_x, new_x = tf.split(from_input, 3, axis=-1)
        keep_h, reset_h, new_h = tf.split(from_state + self.read(self.recurrent_bias), 3, axis=-1)
        keep = tf.sigmoid(keep_x + keep_h)
        candidate = tf.tanh(new_x + tf.sigmoid(reset_x + reset_h) * new_h)
        return (keep * state[0] + (1 - keep) * candidate,)


CELLS: dict[str, type[Cell]] = {"lstm": LSTMCell, "gru": GRUCell}
