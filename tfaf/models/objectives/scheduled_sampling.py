"""Scheduled sampling (Bengio et al. 2015), and free running as its limit."""

from collections.abc import Sequence

import tensorflow as tf

from tfaf.layers.base import fold
from tfaf.layers.network import Network
from tfaf.models.objectives.base import Objective
from tfaf.models.objectives.histories import own_tokens
from tfaf.models.objectives.records import Batch, Control, Draw, Losses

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


class ScheduledSampling(Objective, method="scheduled_sampling"):
    """Tosses a coin at each token between the reference and own output, under own attention."""

    def probability(self, step: tf.Tensor | int) -> tf.Tensor:
        return reference_probability(step=step, **self.settings.scheduled_sampling.model_dump())

    def sentence_losses(self, network: Network, batch: Batch) -> Losses:
        probability = self.probability(batch.step)
        own = own_tokens(batch, self.settings.forcing.history == "sample")

        def choose(position: tf.Tensor, logits: tf.Tensor, given: tf.Tensor) -> tf.Tensor:
            seed = fold(batch.seed_for(Draw.MIXING), position)
            coins = tf.random.stateless_uniform(tf.shape(given), seed)
            return tf.where(coins < probability, given, own(position, logits, given))

        encoding = batch.encode(network)
        mixed = network.decoder.generate(batch.history, encoding, choose, batch.decoder_seed)
        return self.likelihood(network, batch, encoding, mixed)[0]

    def controls(self, step: tf.Tensor) -> Sequence[Control]:
        name = "reference_probability"
        return [Control(name, f"passes/{name}", float(self.probability(step)))]


class FreeRunning(ScheduledSampling, method="free_running"):
    def probability(self, step: tf.Tensor | int) -> tf.Tensor:
        return tf.constant(0.0)

    def controls(self, step: tf.Tensor) -> Sequence[Control]:
        return ()
