"""A moving average of the weights, which is validated and kept in place of the noisy last ones."""

import keras
import tensorflow as tf

from tfaf.models.weights import named_variables

STEPS_BETWEEN_SAMPLES = 4  # Neighbouring updates hardly differ.
# Sample t has a share of about t ** _POWER, so the average spans the last fifth of the updates,
# whatever the corpus's size (Shamir and Zhang 2013).
_POWER = 4


class MovingAverage:
    """Follows a network's weights. `variables` has the averages under the weights' own names."""

    def __init__(self, network: keras.layers.Layer) -> None:
        self._weights = named_variables(network)
        self.variables = {name: tf.Variable(each.numpy()) for name, each in self._weights.items()}
        self._blend = tf.function(self._move_towards_weights, autograph=False)

    def sample(self, step: int) -> None:
        """Takes the weights in after `step` updates, counted from 1, if a sample is due."""
        if step <= STEPS_BETWEEN_SAMPLES or step % STEPS_BETWEEN_SAMPLES == 0:
            samples = max(step // STEPS_BETWEEN_SAMPLES, 1)
            self._blend(tf.constant((_POWER + 1) / (samples + _POWER)))

    def _move_towards_weights(self, share: tf.Tensor) -> None:
        for name, average in self.variables.items():
            weight = tf.convert_to_tensor(self._weights[name].value)
            if weight.dtype.is_floating:
                average.assign_add(share * (weight - average))
            else:  # Such as the seed of a user's own layer.
                average.assign(weight)
