"""Sums a batch's gradients over pieces that run one after the other, and lanes side by side."""

import functools
from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

from tfaf.layers.base import fold, sizes
from tfaf.objectives.records import Totals

Sums = tuple[list[tf.Tensor], Totals]  # Gradients, and the totals of the figures.
# (the batch's tensors, seed, the loss's weight) -> sums
Differentiate = Callable[[list[tf.Tensor], tf.Tensor, tf.Tensor], Sums]


def dense_gradients(
    tape: tf.GradientTape, loss: tf.Tensor, variables: Sequence[keras.Variable]
) -> list[tf.Tensor]:
    """Sparse gradients with repeated ids would give a wrong norm and a wrong Adam step."""
    sources = [variable.value for variable in variables]
    gradients = tape.gradient(loss, sources, unconnected_gradients="zero")
    pairs = zip(gradients, sources, strict=True)
    return [tf.ensure_shape(tf.convert_to_tensor(each), source.shape) for each, source in pairs]


def over_lanes(differentiate: Differentiate, lanes: int) -> Differentiate:
    def add_lanes(rows: list[tf.Tensor], seed: tf.Tensor, weight: tf.Tensor) -> Sums:
        parts = split_rows(rows, lanes)
        sums = [
            differentiate([part[lane] for part in parts], fold(seed, lane), weight)
            for lane in range(lanes)
        ]
        return functools.reduce(_add, sums)

    return add_lanes


def over_pieces(traced: tf.types.experimental.PolymorphicFunction, pieces: int) -> Differentiate:
    def add_pieces(rows: list[tf.Tensor], seed: tf.Tensor, weight: tf.Tensor) -> Sums:
        parts = split_rows(rows, pieces)

        def add_piece(number: tf.Tensor, sums: Sums) -> tuple[tf.Tensor, Sums]:
            piece = traced([part[number] for part in parts], fold(seed, number), weight)
            return number + 1, _add(sums, piece)

        concrete = traced.get_concrete_function([part[0] for part in parts], seed, weight)
        zeros = tf.nest.map_structure(lambda sum: tf.zeros(sum.shape), concrete.structured_outputs)
        sums: Sums = tf.while_loop(
            lambda number, _: number < pieces,
            add_piece,
            (tf.constant(0), zeros),
            parallel_iterations=1,
        )[1]
        return sums

    return traced if pieces == 1 else add_pieces


def split_rows(tensors: Sequence[tf.Tensor], count: int) -> list[tf.Tensor]:
    """`[rows, ...]` to `[count, rows / count, ...]`, filled up with rows of padding."""
    missing = -sizes(tensors[0])[0] % count
    filled = [tf.pad(t, [[0, missing], *[[0, 0]] * (t.shape.rank - 1)]) for t in tensors]
    return [tf.stack(tf.split(tensor, count)) for tensor in filled]


def _add(first: Sums, second: Sums) -> Sums:
    sums: Sums = tf.nest.map_structure(tf.add, first, second)
    return sums
