"""Adam in one pass over each weight."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

_SLOTS = ("momentum", "velocity")


class FusedAdam(keras.optimizers.Optimizer):
    """Updates a weight in one operation, where Keras's dozen each read and write all of it.

    Args:
        learning_rate, betas: As for any Adam.
        matrix_decay: AdamW's weight decay, which spares biases and the scales of norms.
        rate_factors: If given, a factor on the rate for each variable, in their order.
    """

    def __init__(
        self,
        learning_rate: float = 0.001,
        betas: tuple[float, float] = (0.9, 0.999),
        matrix_decay: float = 0.0,
        rate_factors: Sequence[float] = (),
    ) -> None:
        super().__init__(learning_rate)
        self.betas, self.matrix_decay, self.rate_factors = betas, matrix_decay, rate_factors

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if not self.built:
            super().build(variables)
            factors = self.rate_factors or [1.0] * len(variables)
            self._factors = dict(zip(map(id, variables), factors, strict=True))
            self._slots = {
                id(each): {name: self.add_variable_from_reference(each, name) for name in _SLOTS}
                for each in variables
            }

    def slots(self, variable: keras.Variable) -> dict[str, keras.Variable]:
        return self._slots[id(variable)]

    def apply(self, grads: Sequence[Any], trainable_variables: Sequence[keras.Variable]) -> None:
        """Sums gradients over the replicas and applies them, as Keras's optimizers do."""
        self.build(trainable_variables)
        pairs = [(g, v) for g, v in zip(grads, trainable_variables, strict=True) if g is not None]
        dense = [tf.convert_to_tensor(gradient) for gradient, _ in pairs]
        summed = tf.distribute.get_replica_context().all_reduce("SUM", dense)
        self.apply_summed(summed, [variable for _, variable in pairs])

    def apply_summed(
        self, gradients: Sequence[tf.Tensor], variables: Sequence[keras.Variable]
    ) -> None:
        """Applies gradients that are sums over the replicas, each to its own copy of a weight."""
        step = tf.cast(self.iterations + 1, tf.float32)
        for gradient, variable in zip(gradients, variables, strict=True):
            (momentum, velocity), factor = (
                self.slots(variable).values(),
                self._factors[id(variable)],
            )
            rate = self.learning_rate * factor
            if self.matrix_decay and variable.ndim > 1:
                _add_to_own_copy(variable, variable * (-self.matrix_decay * rate))
            tf.raw_ops.ResourceApplyAdam(
                var=variable.value.handle,
                m=momentum.value.handle,
                v=velocity.value.handle,
                beta1_power=self.betas[0] ** step,
                beta2_power=self.betas[1] ** step,
                lr=rate,
                beta1=self.betas[0],
                beta2=self.betas[1],
                epsilon=1e-8,
                grad=gradient,
            )
        _add_to_own_copy(self.iterations, tf.ones([], self.iterations.dtype))


def _add_to_own_copy(variable: keras.Variable, change: tf.Tensor) -> None:
    """Adds on this replica alone, where `assign_add` would wait for all of them."""
    tf.raw_ops.AssignAddVariableOp(resource=variable.value.handle, value=change)
