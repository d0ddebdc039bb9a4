"""How scheduled sampling's probability of reading the reference falls (Bengio et al. 2015)."""

import tensorflow as tf

# In half-lives: each starts at 1, or within 1% of it, and passes 0.5 at 1.
SCHEDULES = {
    "linear": lambda age: 1 - age / 2,
    "exponential": lambda age: 0.5**age,
    "inverse_sigmoid": lambda age: tf.sigmoid(5 * (1 - age)),
}


def reference_probability(
    schedule: str, step: tf.Tensor, half_life: int, floor: float
) -> tf.Tensor:
    return tf.maximum(SCHEDULES[schedule](tf.cast(step, tf.float32) / half_life), floor)
