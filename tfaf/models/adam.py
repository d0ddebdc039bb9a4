"""Adam in one pass over each weight."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf


class FusedAdam(keras.optimizers.Adam):
    """Updates a weight in one operation, where Keras's dozen each read and write all of it."""

    rate_factors: Sequence[float] = ()  # If given, one for each variable, in their order.
    matrix_decay = 0.0  # AdamW's weight decay, which spares biases and the scales of norms.
    gradients_are_summed = False  # The model sums them over the replicas, in order to clip them.

    def _all_reduce_sum_gradients(self, gradients_and_variables: Any) -> Any:
        if self.gradients_are_summed:
            return gradients_and_variables
        return super()._all_reduce_sum_gradients(gradients_and_variables)

    def slots(self, variable: keras.Variable | tf.Variable) -> dict[str, keras.Variable]:
        index = self._get_variable_index(variable)
        return {"momentum": self._momentums[index], "velocity": self._velocities[index]}

    def update_step(
        self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        slots, step = self.slots(variable), tf.cast(self.iterations + 1, tf.float32)
        if self.rate_factors:
            learning_rate *= self.rate_factors[self._get_variable_index(variable)]
        if self.matrix_decay and variable.shape.rank > 1:
            variable.assign_sub(variable * (self.matrix_decay * learning_rate))
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=slots["momentum"].value.handle,
            v=slots["velocity"].value.handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=tf.cast(learning_rate, tf.float32),
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )
