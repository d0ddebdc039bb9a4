"""Sums a batch's gradients over its micro-batches and lanes, and then clips and applies them."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfaf.models.batches import split_batch
from tfaf.models.objectives.records import Batch, Totals
from tfaf.models.optimizers import FusedAdam

Sums = tuple[list[tf.Tensor], Totals]  # Gradients, and the totals of the metrics.
Differentiate = Callable[[Batch, tf.Tensor], Sums]  # Takes a batch and the weight of its loss.


def dense_gradients(
    tape: tf.GradientTape, loss: tf.Tensor, variables: Sequence[keras.Variable]
) -> list[tf.Tensor]:
    """Returns dense gradients. Sparse ones with repeated ids give a wrong norm and Adam step."""
    sources = [variable.value for variable in variables]
    gradients = tape.gradient(loss, sources, unconnected_gradients="zero")
    pairs = zip(gradients, sources, strict=True)
    return [tf.ensure_shape(tf.convert_to_tensor(each), source.shape) for each, source in pairs]


def over_lanes(differentiate: Differentiate, count: int) -> Differentiate:
    """Returns a function that differentiates `count` parts of a batch side by side."""

    def add_lanes(batch: Batch, weight: tf.Tensor) -> Sums:
        part = split_batch(batch, count)
        return functools.reduce(_add, [differentiate(part(lane), weight) for lane in range(count)])

    return add_lanes


def over_micro_batches(
    traced: tf.types.experimental.PolymorphicFunction, count: int
) -> Differentiate:
    """Returns a function that differentiates `count` parts of a batch one after the other."""

    def accumulate(batch: Batch, weight: tf.Tensor) -> Sums:
        part = split_batch(batch, count)
        outputs = traced.get_concrete_function(part(0), weight).structured_outputs
        sums: Sums = tf.while_loop(
            lambda number, _: number < count,
            lambda number, sums: (number + 1, _add(sums, traced(part(number), weight))),
            (tf.constant(0), tf.nest.map_structure(lambda each: tf.zeros(each.shape), outputs)),
            parallel_iterations=1,
        )[1]
        return sums

    return traced if count == 1 else accumulate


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
    if isinstance(optimizer, FusedAdam):
        update = optimizer.apply_summed
    else:
        update = optimizer.apply
        factor /= replica.num_replicas_in_sync  # Keras's optimizers sum over the replicas again.
    if isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        # It must see the failure: it skips the update itself, and lowers its scale.
        attempted, factor = wanted, tf.where(finite, factor, float("nan"))
    else:
        attempted = wanted & finite

    def apply(gradients: list[tf.Tensor], factor: tf.Tensor) -> None:
        update([each * factor for each in gradients], variables)

    def apply_everywhere(strategy: tf.distribute.Strategy, attempted: Any, *args: Any) -> None:
        # An all-reduce cannot run inside `tf.cond`, so the condition is in cross-replica context.
        def step() -> None:
            strategy.extended.call_for_each_replica(apply, args)

        tf.cond(strategy.experimental_local_results(attempted)[0], step, lambda: None)

    replica.merge_call(apply_everywhere, (attempted, gradients, factor))
    return norm, wanted & finite


def _add(first: Sums, second: Sums) -> Sums:
    sums: Sums = tf.nest.map_structure(tf.add, first, second)
    return sums
