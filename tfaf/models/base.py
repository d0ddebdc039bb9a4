"""What the two models share as Keras models: compiling, a training step and its metrics."""

from collections.abc import Callable, Iterable
from typing import Any, Self

import keras
import tensorflow as tf

from tfaf.layers.base import clear_losses, fold
from tfaf.layers.network import Network
from tfaf.models.batches import by_name, read_batch
from tfaf.models.first_bias import start_at_unigrams, unset_biases
from tfaf.models.gradients import (
    Sums,
    apply_gradients,
    dense_gradients,
    over_lanes,
    over_micro_batches,
)
from tfaf.models.objectives.records import Adversary, Batch, Losses, Metric, Totals
from tfaf.models.weights import freeze, frozen_names

TOTAL = "total/"  # Starts the keys of the sums in a step's logs.


class TrainableModel(keras.Model):
    """Minimises `sentence_losses` per real target token, over all replicas.

    Regularizers and `add_loss` join that mean. A pair with a `sample_weight` of 2 counts as two.

    Args:
        seed: With the optimizer's step count, it decides every random number of a step.
        clip_norm: Bounds the norm of the gradient after it is summed over replicas. An
            optimizer's own `global_clipnorm` would act before that sum.
        label_smoothing: Probability spread evenly over the vocabulary.
        consistency: Weight of the symmetric KL between the outputs under two dropout draws.
        accumulation_steps: Works through a batch in this many micro-batches, one after the other.
        lanes: Splits each micro-batch again into parts that run side by side. A recurrent step's
            products are too small to share between CPU cores, but whole sentences are not.
        xla: Compiles the gradient with XLA, once for each shape of batch. On one device it
            compiles clipping and the optimizer's update too.
    """

    # Set by `tfaf.train`, which keeps the means itself. A step then logs its own means and sums.
    logs_totals = False

    def __init__(
        self,
        seed: int = 1,
        clip_norm: float | None = 1.0,
        label_smoothing: float = 0.0,
        accumulation_steps: int = 1,
        lanes: int = 1,
        xla: bool = False,
        consistency: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.seed: Any = seed  # A step that several runs share puts a variable here.
        self.clip_norm = clip_norm
        self.label_smoothing, self.consistency = label_smoothing, consistency
        self.accumulation_steps, self.lanes, self.xla = accumulation_steps, lanes, xla
        self._means: dict[str, keras.metrics.Mean] = {}
        self._denominators: dict[str, str] = {}
        self._frozen_at_build: list[str] = []  # What the optimizer has no state for.
        self.track_means([Metric("loss"), Metric("nll")])

    def sentence_losses(self, batch: Batch) -> Losses:
        """Returns the losses to minimise on `batch`, each `[batch]`."""
        raise NotImplementedError

    def validation_losses(self, batch: Batch) -> Losses:
        """Returns what `evaluate` reports: the losses of the network as it will be used."""
        return self.sentence_losses(batch)

    def trained_networks(self) -> list[Network]:
        """Returns the networks whose weights the optimizer updates."""
        raise NotImplementedError

    def extra_totals(self, losses: Losses, real: tf.Tensor) -> Totals:
        """Returns more sums of `losses` for `observe`. `real`, `[batch]`, weighs the rows."""
        return {}

    def observe(self, totals: Totals, applied: tf.Tensor) -> None:
        """Receives a step's `totals` over all replicas, and whether the step was `applied`."""

    def adversary(self) -> Adversary | None:
        """Returns the weights that minimise a loss of their own, if there are any."""
        return None

    def track_means(self, metrics: Iterable[Metric]) -> None:
        """Makes `fit` and `evaluate` report the means of `metrics`."""
        for metric in metrics:
            self._means[metric.name] = keras.metrics.Mean(name=metric.column)
            self._denominators[metric.name] = metric.per

    @property
    def metrics(self) -> list[keras.Metric]:
        return list(self._means.values())

    def build(self, *_: object) -> None:
        """Does nothing, since the weights exist from the start."""

    def compile(self, optimizer: Any = "adam", **kwargs: Any) -> None:
        """Sets the `optimizer`. `kwargs` take no loss or metrics, since the method defines them."""
        if kwargs.get("loss") or kwargs.get("metrics"):
            raise ValueError("the model has its own loss and metrics; pass only an optimizer")
        super().compile(optimizer, **kwargs)
        if not self.optimizer.built:
            self.optimizer.build(self.trainable_variables)
            self._frozen_at_build = frozen_names(self)
        self._may_lack_bias = bool(unset_biases(self.trained_networks()))
        self._trace_anew()

    def get_compile_config(self) -> dict[str, Any] | None:
        config = super().get_compile_config()
        return config and {**config, "frozen": list(self._frozen_at_build)}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Builds the optimizer for the weights that it was first built for, so its state fits."""
        arguments, frozen = keras.saving.deserialize_keras_object(config), frozen_names(self)
        freeze(self, arguments.pop("frozen", frozen))
        self.compile(**arguments)
        freeze(self, frozen)

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        """Measures `loss` and `nll` on a batch as `train_step` takes it, with nothing forced."""
        batch = read_batch(data)._replace(seed=tf.constant([self.seed, 0]), training=False)
        losses = self._with_penalties(self.validation_losses, batch)
        return self._running_means(_totals(losses, batch), ("loss", "nll"))

    def predict_step(self, data: Any) -> tf.Tensor:
        """Returns the logits `[batch, target, vocabulary]` of a batch as `train_step` takes it."""
        named = by_name(data)
        return self((named["source_ids"], named["target_ids"]), training=False)

    def steps_taken(self) -> tf.Tensor:
        """Returns how often `train_step` has handed gradients to the optimizer."""
        if not self.compiled:
            return tf.constant(0)
        optimizer: Any = getattr(self.optimizer, "inner_optimizer", self.optimizer)
        # Its `iterations` stands still while it accumulates gradients, and this variable does not.
        (calls,) = (each for each in optimizer.variables if each.name == "iteration")
        return tf.cast(calls, tf.int32)

    def training_batch(self, data: Any) -> Batch:
        """Reads what `train_step` is given, and adds the seed of this step on this replica."""
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        seed = fold(tf.stack([tf.cast(self.seed, tf.int32), self.steps_taken()]), replica)
        step = tf.cast(self.optimizer.iterations, tf.int32)
        return read_batch(data)._replace(seed=seed, step=step)

    def gradients(self, batch: Batch) -> Sums:
        """Returns the gradients of the mean of `sentence_losses`, and the metrics' totals.

        Both are summed over the micro-batches, the lanes and the replicas.
        """
        replica = tf.distribute.get_replica_context()
        if self._may_lack_bias:
            start_at_unigrams(self.trained_networks(), batch)
        tokens = replica.all_reduce("SUM", tf.reduce_sum(batch.token_weights))
        sums: Sums = self._batch_sums(batch, tf.math.divide_no_nan(self._loss_scale(), tokens))
        return replica.all_reduce("SUM", sums) if replica.num_replicas_in_sync > 1 else sums

    def update(self, gradients: list[tf.Tensor], totals: Totals) -> dict[str, tf.Tensor]:
        """Clips and applies `gradients` if they are finite, and returns the step's logs."""
        # Under a strategy the replicas meet inside the update, which a compiled function forbids.
        apply = self._apply if tf.distribute.has_strategy() else self._traced_apply
        norm, applied = apply(gradients, totals)
        self.observe(totals, applied)
        if not self.logs_totals:
            return self._running_means(totals, self._means)
        totals = {**totals, "gradient_norm": norm, "applied": tf.cast(applied, tf.float32)}
        means = {mean.name: self._mean(totals, name) for name, mean in self._means.items()}
        return means | {TOTAL + name: total for name, total in totals.items()}

    def get_config(self) -> dict[str, Any]:
        keys = ["name", "seed", "clip_norm", "label_smoothing", "consistency"]
        keys += ["accumulation_steps", "lanes", "xla"]
        own = {key: getattr(self, key) for key in keys}
        return {"dtype": self.dtype_policy.name, "frozen": frozen_names(self), **own}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        arguments = dict(config)
        frozen = arguments.pop("frozen", None)
        model = cls(**arguments)
        if frozen is not None:
            freeze(model, frozen)
        return model

    def _trace_anew(self) -> None:
        lane = self._differentiate
        if not (self.xla or self.jit_compile):  # XLA crashes on a loop that it meets twice.
            lane = tf.function(lane, autograph=False)
        lanes = tf.function(over_lanes(lane, self.lanes), autograph=False, jit_compile=self.xla)
        self._batch_sums = over_micro_batches(lanes, self.accumulation_steps)
        compiled = tf.function(self._apply, autograph=False, jit_compile=True)
        self._traced_apply = compiled if self.xla else self._apply

    def _loss_scale(self) -> tf.Tensor:
        return tf.convert_to_tensor(self.optimizer.scale_loss(tf.constant(1.0)))

    def _apply(self, gradients: list[tf.Tensor], totals: Totals) -> tuple[tf.Tensor, tf.Tensor]:
        """Clips and applies the summed gradients. Padding alone must not move Adam's state."""
        variables, scale = self.trainable_variables, self._loss_scale()
        has_tokens = totals["tokens"] > 0
        own, others = gradients[: len(variables)], gradients[len(variables) :]
        norm, applied = apply_gradients(
            self.optimizer, variables, own, totals["loss"], scale, self.clip_norm, has_tokens
        )
        if adversary := self.adversary():
            apply_gradients(
                adversary.optimizer,
                adversary.variables,
                [gradient / scale for gradient in others],
                totals[adversary.loss],
                tf.constant(1.0),
                self.clip_norm,
                applied & adversary.learns(),
            )
        return norm, applied

    def _maybe_symbolic_build(self, *_: object, **__: object) -> None:
        """Skips Keras's trial call, which fails if the replicas' first batches differ in shape."""

    def _with_penalties(self, method: Callable[[Batch], Losses], batch: Batch) -> Losses:
        """Runs `method` on a batch, and charges each token with the penalties of the layers."""
        clear_losses(self)
        losses = method(batch)
        penalties = [tf.cast(tf.reduce_sum(each), tf.float32) for each in self.losses]
        clear_losses(self)
        return losses.plus(batch.sum_over_tokens(tf.add_n(penalties))) if penalties else losses

    def _differentiate(self, batch: Batch, weight: tf.Tensor) -> Sums:
        """Returns the gradients of the model's own variables, then those of any adversary's."""
        adversary = self.adversary()
        with tf.GradientTape(persistent=adversary is not None) as tape:
            losses = self._with_penalties(self.sentence_losses, batch)
            totals = _totals(losses, batch) | self.extra_totals(losses, batch.token_weights[:, 0])
            loss = totals["loss"] * weight
            adversarys_loss = adversary and totals[adversary.loss] * weight
        gradients = dense_gradients(tape, loss, self.trainable_variables)
        if adversary:
            gradients += dense_gradients(tape, adversarys_loss, adversary.variables)
        return gradients, totals

    def _mean(self, totals: Totals, name: str) -> tf.Tensor:
        return tf.math.divide_no_nan(totals[name], totals[self._denominators[name]])

    def _running_means(self, totals: Totals, names: Iterable[str]) -> dict[str, tf.Tensor]:
        logs = {}
        for name in names:
            mean = self._means[name]
            mean.update_state(self._mean(totals, name), totals[self._denominators[name]])
            logs[mean.name] = mean.result()
        return logs


def _totals(losses: Losses, batch: Batch) -> Totals:
    weights = batch.token_weights[:, 0]  # Each pair's weight, which is 0 for a row of padding.
    metrics = {**losses.by_name(), "tokens": batch.sum_over_tokens(1.0), "sentences": 1.0}
    return {name: tf.reduce_sum(values * weights) for name, values in metrics.items()}
