"""Sums a batch's gradients over its pieces and lanes, and then clips and applies them."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfaf.layers.base import fold
from tfaf.models.adam import FusedAdam
from tfaf.models.batches import Rows
from tfaf.models.objectives.records import Totals

Sums = tuple[list[tf.Tensor], Totals]  # Gradients, and the totals of the metrics.


Differentiate = Callable[[Rows, tf.Tensor, tf.Tensor], Sums]  # Takes a seed and the loss's weight.


def dense_gradients(
    tape: tf.GradientTape, loss: tf.Tensor, variables: Sequence[keras.Variable]
) -> list[tf.Tensor]:
    """Returns dense gradients. Sparse ones with repeated ids give a wrong norm and Adam step."""
    sources = [variable.value for variable in variables]
    gradients = tape.gradient(loss, sources, unconnected_gradients="zero")
    pairs = zip(gradients, sources, strict=True)
    return [tf.ensure_shape(tf.convert_to_tensor(each), source.shape) for each, source in pairs]


def over_lanes(differentiate: Differentiate, lanes: int) -> Differentiate:
    def add_lanes(rows: Rows, seed: tf.Tensor, weight: tf.Tensor) -> Sums:
        part = rows.split(lanes)
        sums = [differentiate(part(lane), fold(seed, lane), weight) for lane in range(lanes)]
        return functools.reduce(_add, sums)

    return add_lanes


def over_pieces(traced: tf.types.experimental.PolymorphicFunction, pieces: int) -> Differentiate:
    def add_pieces(rows: Rows, seed: tf.Tensor, weight: tf.Tensor) -> Sums:
        part = rows.split(pieces)

        def add_piece(number: tf.Tensor, sums: Sums) -> tuple[tf.Tensor, Sums]:
            piece = traced(part(number), fold(seed, number), weight)
            return number + 1, _add(sums, piece)

        concrete = traced.get_concrete_function(part(0), seed, weight)
        zeros = tf.nest.map_structure(lambda sum: tf.zeros(sum.shape), concrete.structured_outputs)
        sums: Sums = tf.while_loop(
            lambda number, _: number < pieces,
            add_piece,
            (tf.constant(0), zeros),
            parallel_iterations=1,
        )[1]
        return sums

    return traced if pieces == 1 else add_pieces


def apply_gradients(
    optimizer: keras.optimizers.Optimizer,
    variables: Sequence[keras.Variable],
    gradients: list[tf.Tensor],
    loss: tf.Tensor,
    loss_scale: tf.Tensor,
    clip_norm: float | None,
    wanted: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Takes gradients that are summed over the replicas, and applies them if they are finite.

    Returns their norm before clipping, and whether they were applied.
    """
    replica = tf.distribute.get_replica_context()
    norm = tf.linalg.global_norm(gradients) / loss_scale
    finite = tf.math.is_finite(norm) & tf.math.is_finite(loss)
    factor = 1.0 if clip_norm is None else clip_norm / tf.maximum(norm, clip_norm)
    if isinstance(inner := getattr(optimizer, "inner_optimizer", optimizer), FusedAdam):
        inner.gradients_are_summed = True
    else:
        factor /= replica.num_replicas_in_sync  # Keras's optimizers sum over the replicas again.
    if isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        # It must see the failure: it skips the update itself, and lowers its scale.
        attempted, factor = wanted, tf.where(finite, factor, float("nan"))
    else:
        attempted = wanted & finite

    def apply(gradients: list[tf.Tensor], factor: tf.Tensor) -> None:
        optimizer.apply([each * factor for each in gradients], variables)

    def apply_everywhere(strategy: tf.distribute.Strategy, attempted: Any, *args: Any) -> None:
        # A branch cannot hold the replicas' meeting point, so the choice is made above them.
        def step() -> None:
            strategy.extended.call_for_each_replica(apply, args)

        tf.cond(strategy.experimental_local_results(attempted)[0], step, lambda: None)

    replica.merge_call(apply_everywhere, (attempted, gradients, factor))
    return norm, wanted & finite


def _add(first: Sums, second: Sums) -> Sums:
    sums: Sums = tf.nest.map_structure(tf.add, first, second)
    return sums
