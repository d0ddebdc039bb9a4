"""Professor forcing (Lamb et al. 2016): free running should look like teacher forcing."""

from typing import Any

import keras
import tensorflow as tf

from tfaf.layers.base import Layer, multiply, swap_batch_and_time
from tfaf.layers.network import Network
from tfaf.layers.recurrent.cells import GRUCell, run_cells
from tfaf.models.objectives.base import MEMORY, Objective
from tfaf.models.objectives.histories import own_tokens
from tfaf.models.objectives.records import (
    Adversary,
    Batch,
    Losses,
    Metric,
    ObjectiveSettings,
    Totals,
)
from tfaf.text.tokens import PAD_ID

# Lamb et al.'s limits on the discriminator's accuracy, which is here that of recent steps.
GOOD_ENOUGH_TO_TEACH = 0.75
TOO_GOOD_TO_TRAIN = 0.99


class Discriminator(Layer):
    """Classifies each position with a bidirectional GRU over the decoder's states."""

    def __init__(self, input_size: int, size: int, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.cells = [
            GRUCell(input_size, size, name=name, dtype="float32")
            for name in ("forward", "backward")
        ]
        self.hidden_kernel = self.add_weight((2 * size, size), name="hidden_kernel")
        self.hidden_bias = self.add_weight((size,), "zeros", name="hidden_bias")
        self.output_kernel = self.add_weight((size, 1), name="output_kernel")
        self.output_bias = self.add_weight((1,), "zeros", name="output_bias")

    def logits(self, states: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        """Maps states `[batch, target, size]` to log-odds of teacher forcing, `[batch, target]`."""
        inputs = swap_batch_and_time(tf.cast(states, tf.float32))
        lengths = tf.math.count_nonzero(mask, axis=1, dtype=tf.int32)
        forward, backward = self.cells
        outputs = tf.concat(run_cells([forward, backward], inputs, lengths), axis=-1)
        hidden = tf.nn.relu(
            multiply(outputs, self.read(self.hidden_kernel)) + self.read(self.hidden_bias)
        )
        logits = multiply(hidden, self.read(self.output_kernel)) + self.read(self.output_bias)
        return tf.transpose(logits[..., 0])


class ProfessorForcing(Objective, method="professor_forcing"):
    """Trains against a discriminator, on histories of equal length so that length tells nothing."""

    figures = (
        Metric("adversarial_loss", tag="loss/adversarial"),
        Metric("discriminator_loss", tag="discriminator/loss"),
        Metric(
            "discriminator_accuracy",
            per="sentences",
            tag="discriminator/accuracy",
            status="discriminator {:.0%}",
        ),
    )

    def __init__(self, settings: ObjectiveSettings, network: Network) -> None:
        super().__init__(settings, network)
        own = settings.professor_forcing
        self.discriminator = Discriminator(network.decoder.size, own.discriminator_size)
        self.discriminator_optimizer = keras.optimizers.Adam(own.discriminator_learning_rate)
        self.discriminator_optimizer.build(self.discriminator.trainable_variables)
        self.recent_accuracy = self.add_weight(
            (),
            keras.initializers.Constant(0.5),
            trainable=False,
            aggregation="only_first_replica",
            name="recent_accuracy",
        )

    def sentence_losses(self, network: Network, batch: Batch) -> Losses:
        decoder, encoding, seed = network.decoder, batch.encode(network), batch.decoder_seed
        losses, taught = self.likelihood(network, batch, encoding)
        choose = own_tokens(batch, self.settings.forcing.history == "sample")
        free = decoder.unroll(
            decoder.generate(batch.history, encoding, choose, seed), encoding, seed
        )

        # The gradient moves only the free-running states, towards the teacher-forced ones.
        states = tf.concat([tf.stop_gradient(taught.states), free.states], axis=0)
        mask = tf.tile(batch.target_ids != PAD_ID, [2, 1])
        on_taught, on_free = tf.split(self.discriminator.logits(states, mask), 2)
        fooling = batch.sum_over_tokens(tf.nn.softplus(-on_free))
        telling = batch.sum_over_tokens(tf.nn.softplus(-on_taught) + tf.nn.softplus(on_free)) / 2
        right = [batch.sum_over_tokens(on_taught) > 0, batch.sum_over_tokens(on_free) <= 0]

        recent = self.read(self.recent_accuracy)
        weight = self.settings.professor_forcing.adversarial_weight
        return losses.plus(
            tf.where(recent > GOOD_ENOUGH_TO_TEACH, weight, 0.0) * fooling,
            adversarial_loss=fooling,
            discriminator_loss=telling,
            discriminator_accuracy=tf.reduce_mean(tf.cast(right, tf.float32), axis=0),
        )

    def observe(self, totals: Totals, applied: tf.Tensor) -> None:
        old = self.read(self.recent_accuracy)
        accuracy = totals["discriminator_accuracy"] / totals["sentences"]
        self.recent_accuracy.assign(tf.where(applied, MEMORY * old + (1 - MEMORY) * accuracy, old))

    def adversary(self) -> Adversary:
        return Adversary(
            "discriminator_loss",
            self.discriminator.trainable_variables,
            self.discriminator_optimizer,
            learns=lambda: self.read(self.recent_accuracy) < TOO_GOOD_TO_TRAIN,
        )
