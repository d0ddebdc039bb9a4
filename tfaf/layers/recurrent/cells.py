"""LSTM and GRU cells with Keras's weights and gate order.

Each is a cell for `keras.layers.RNN`. On the fused path the caller does the two matrix products and
calls `advance`, so that it can take what is known in advance out of its loop. A state is a tuple
whose first member is the cell's output.
"""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfaf.layers.base import Layer, multiply, sizes
from tfaf.layers.recurrent.scan import Product, scan

CellState = tuple[tf.Tensor, ...]


class Cell(Layer):
    gates: int
    state_parts: int

    def __init__(self, input_size: int, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size, self.state_size = size, [size] * self.state_parts
        width = self.gates * size
        self.kernel = self.add_weight((input_size, width), "glorot_uniform", name="kernel")
        self.recurrent_kernel = self.add_weight(
            (size, width), "orthogonal", name="recurrent_kernel"
        )

    def call(
        self, inputs: tf.Tensor, states: Sequence[tf.Tensor]
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """Takes one step on inputs `[batch, in]`. Returns the output and the new states."""
        from_input = multiply(inputs, self.read(self.kernel)) + self.read(self.bias)
        from_state = multiply(states[0], self.read(self.recurrent_kernel))
        new_states = self.advance(from_input, from_state, tuple(states))
        return new_states[0], list(new_states)

    def zero_state(self, rows: tf.Tensor) -> CellState:
        return (tf.zeros([rows, self.size], self.compute_dtype),) * self.state_parts

    def advance(self, from_input: tf.Tensor, from_state: tf.Tensor, state: CellState) -> CellState:
        """Returns the next state, given `x @ kernel + bias` and `state[0] @ recurrent_kernel`."""
        raise NotImplementedError

    def run(self, inputs: tf.Tensor, real: tf.Tensor, reverse: bool = False) -> tf.Tensor:
        """Runs over inputs `[time, batch, in]`. `real`, `[time, batch, 1]`, is 0 at padding."""

        def step(product: Product, _: tf.Tensor, state: CellState, current: Any) -> Any:
            from_input, is_real = current
            state = self.advance(from_input, product("recurrent", state[0]), state)
            if reverse:  # Only this direction meets padding before the sentence.
                state = tuple(part * is_real for part in state)
            return state, state[0]

        projected = multiply(inputs, self.read(self.kernel)) + self.read(self.bias)
        kernels = {"recurrent": self.read(self.recurrent_kernel)}
        return scan(step, self.zero_state(sizes(inputs)[1]), (projected, real), kernels, reverse)


class LSTMCell(Cell):
    gates = 4
    state_parts = 2

    def __init__(self, input_size: int, size: int, **kwargs: Any) -> None:
        super().__init__(input_size, size, **kwargs)
        open_forget_gate = keras.initializers.Constant(np.repeat([0.0, 1.0, 0.0, 0.0], size))
        self.bias = self.add_weight((4 * size,), open_forget_gate, name="bias")

    def advance(self, from_input: tf.Tensor, from_state: tf.Tensor, state: CellState) -> CellState:
        gates = tf.split(from_input + from_state, 4, axis=-1)
        input_gate, forget_gate, output_gate = (tf.sigmoid(gates[index]) for index in (0, 1, 3))
        memory = forget_gate * state[1] + input_gate * tf.tanh(gates[2])
        return output_gate * tf.tanh(memory), memory


class GRUCell(Cell):
    """Applies the reset gate after the recurrent product, as Keras's default and cuDNN do."""

    gates = 3
    state_parts = 1

    def __init__(self, input_size: int, size: int, **kwargs: Any) -> None:
        super().__init__(input_size, size, **kwargs)
        self.bias = self.add_weight((3 * size,), "zeros", name="bias")
        self.recurrent_bias = self.add_weight((3 * size,), "zeros", name="recurrent_bias")

    def advance(self, from_input: tf.Tensor, from_state: tf.Tensor, state: CellState) -> CellState:
        from_state += self.read(self.recurrent_bias)
        update_x, reset_x, candidate_x = tf.split(from_input, 3, axis=-1)
        update_h, reset_h, candidate_h = tf.split(from_state, 3, axis=-1)
        update_gate, reset_gate = tf.sigmoid(update_x + update_h), tf.sigmoid(reset_x + reset_h)
        candidate = tf.tanh(candidate_x + reset_gate * candidate_h)
        return (update_gate * state[0] + (1 - update_gate) * candidate,)


CELLS: dict[str, type[Cell]] = {"lstm": LSTMCell, "gru": GRUCell}
