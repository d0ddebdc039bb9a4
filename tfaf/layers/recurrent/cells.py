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
        from_state = multiply(states[0], self.read(self.recurrent_kernel))
        new_states = self.advance(
            self.project(inputs), from_state, tuple(states), self.state_bias()
        )
        return new_states[0], list(new_states)

    def zero_state(self, rows: tf.Tensor) -> CellState:
        return (tf.zeros([rows, self.size], self.compute_dtype),) * self.state_parts

    def advance(
        self, from_input: tf.Tensor, from_state: tf.Tensor, state: CellState, bias: tf.Tensor | None
    ) -> CellState:
        """Returns the next state from `project`, the state's product and `state_bias`."""
        raise NotImplementedError

    def project(self, inputs: tf.Tensor) -> tf.Tensor:
        """Returns the share of inputs `[..., in]` in the gates, which needs no state."""
        return multiply(inputs, self.read(self.kernel)) + self.read(self.bias)

    def state_bias(self) -> tf.Tensor | None:
        """Returns any bias that joins the state's product."""
        return None


class LSTMCell(Cell):
    gates = 4
    state_parts = 2

    def __init__(self, input_size: int, size: int, **kwargs: Any) -> None:
        super().__init__(input_size, size, **kwargs)
        open_forget_gate = keras.initializers.Constant(np.repeat([0.0, 1.0, 0.0, 0.0], size))
        self.bias = self.add_weight((4 * size,), open_forget_gate, name="bias")

    def advance(
        self, from_input: tf.Tensor, from_state: tf.Tensor, state: CellState, bias: tf.Tensor | None
    ) -> CellState:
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

    def state_bias(self) -> tf.Tensor:
        return self.read(self.recurrent_bias)

    def advance(
        self, from_input: tf.Tensor, from_state: tf.Tensor, state: CellState, bias: tf.Tensor | None
    ) -> CellState:
        from_state += bias
        update_x, reset_x, candidate_x = tf.split(from_input, 3, axis=-1)
        update_h, reset_h, candidate_h = tf.split(from_state, 3, axis=-1)
        update_gate, reset_gate = tf.sigmoid(update_x + update_h), tf.sigmoid(reset_x + reset_h)
        candidate = tf.tanh(candidate_x + reset_gate * candidate_h)
        return (update_gate * state[0] + (1 - update_gate) * candidate,)


CELLS: dict[str, type[Cell]] = {"lstm": LSTMCell, "gru": GRUCell}


def run_cells(cells: Sequence[Cell], inputs: tf.Tensor, lengths: tf.Tensor) -> list[tf.Tensor]:
    """Runs one cell forwards over inputs `[time, batch, in]`, and any second one backwards.

    Both share one loop, whose tensors have an axis of directions before the batch. Each cell's
    outputs are `[time, batch, size]`, and mean nothing beyond the sentences' `lengths`.
    """
    steps, batch, _ = sizes(inputs)
    # Each sentence is reversed within its own length, so no step needs to mask the padding.
    positions = tf.range(steps)[:, None]
    mirrored = tf.where(positions < lengths, lengths - 1 - positions, positions)
    rows = mirrored * batch + tf.range(batch)

    def in_own_order(sequence: tf.Tensor, direction: int) -> tf.Tensor:
        if not direction:
            return sequence
        reversed_ = tf.gather(tf.reshape(sequence, [-1, sequence.shape[-1]]), rows)
        return tf.ensure_shape(reversed_, sequence.shape)

    def step(product: Product, _: tf.Tensor, state: CellState, from_input: Any, bias: Any) -> Any:
        state = cells[0].advance(from_input, product("recurrent", state[0]), state, *bias or [None])
        return state, state[0]

    projected = [cell.project(in_own_order(inputs, n)) for n, cell in enumerate(cells)]
    biases = [bias[None] for cell in cells if (bias := cell.state_bias()) is not None]
    outputs = scan(
        step,
        tuple(tf.stack([part] * len(cells)) for part in cells[0].zero_state(batch)),
        tf.stack(projected, axis=1),
        {"recurrent": tf.stack([cell.read(cell.recurrent_kernel) for cell in cells])},
        [tf.stack(biases)] if biases else [],
    )
    return [in_own_order(each, n) for n, each in enumerate(tf.unstack(outputs, len(cells), 1))]
