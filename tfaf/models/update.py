"""Clips and applies gradients that have been summed over the replicas."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfaf.models.adam import FusedAdam


class Update(NamedTuple):
    norm: tf.Tensor  # Of the gradient before clipping.
    applied: tf.Tensor


def apply_gradients(
    optimizer: keras.optimizers.Optimizer,
    variables: Sequence[keras.Variable],
    gradients: list[tf.Tensor],
    loss: tf.Tensor,
    loss_scale: tf.Tensor,
    clip_norm: float | None,
    wanted: tf.Tensor,
) -> Update:
    """Changes nothing unless it is `wanted`, and the loss and gradients are finite."""
    replica = tf.distribute.get_replica_context()
    norm = tf.linalg.global_norm(gradients) / loss_scale
    finite = tf.math.is_finite(norm) & tf.math.is_finite(loss)
    factor = 1.0 if clip_norm is None else clip_norm / tf.maximum(norm, clip_norm)
    if not isinstance(getattr(optimizer, "inner_optimizer", optimizer), FusedAdam):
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
    return Update(norm, wanted & finite)
