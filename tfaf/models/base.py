"""What the two models share as Keras models: compiling, a training step and its metrics."""

from collections.abc import Callable, Iterable
from typing import Any

import keras
import tensorflow as tf

from tfaf.layers.base import clear_losses, fold
from tfaf.layers.network import Network
from tfaf.models.batches import Rows, read_batch
from tfaf.models.first_bias import start_at_unigrams, unset_biases
from tfaf.models.gradients import (
    Sums,
    apply_gradients,
    dense_gradients,
    over_lanes,
    over_pieces,
)
from tfaf.models.objectives.records import Adversary, Batch, Losses, Metric, Totals


class TrainableModel(keras.Model):
    """Minimises `sentence_losses` per real target token, over all replicas.

    Regularizers and `add_loss` join that mean. A pair with a `sample_weight` of 2 counts as two.

    Args:
        seed: With the optimizer's step count, it decides every random number of a step.
        clip_norm: Bounds the norm of the gradient after it is summed over replicas. An
            optimizer's own `global_clipnorm` would act before that sum.
        label_smoothing: Probability spread evenly over the vocabulary.
        consistency: Weight of the symmetric KL between the outputs under two dropout draws.
        accumulation_steps: Works through a batch in this many pieces, one after the other.
        lanes: Splits each piece again into parts that run side by side. A recurrent step's
            products are too small to share between CPU cores, but whole sentences are not.
        xla: Compiles the gradient with XLA, once for each shape of batch. On one device it
            compiles clipping and the optimizer's update too.
    """

    on_update: Callable[[Totals], None] | None = None  # Receives the sums that `update` returns.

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
        self.seed, self.clip_norm = seed, clip_norm
        self.label_smoothing, self.consistency = label_smoothing, consistency
        self.accumulation_steps, self.lanes, self.xla = accumulation_steps, lanes, xla
        self._means: dict[str, keras.metrics.Mean] = {}
        self._denominators: dict[str, str] = {}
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

    def track_means(self, figures: Iterable[Metric]) -> None:
        """Makes `fit` and `evaluate` report the means of `figures`."""
        for figure in figures:
            self._means[figure.name] = keras.metrics.Mean(name=figure.column)
            self._denominators[figure.name] = figure.per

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
        self.optimizer.build(self.trainable_variables)
        self._may_lack_bias = bool(unset_biases(self.trained_networks()))
        self._trace_anew()

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras leaves this to any model that has a `compile` of its own.
        self.compile(**keras.saving.deserialize_keras_object(config))

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        """Updates the weights once, and returns the running means of the metrics.

        `fit`, `tfaf.train` and every replica call this method.

        Args:
            data: `(source_ids, target_ids)`, each `[batch, length]`, or a dictionary with those
                keys and optionally `reference` and `links`, `[batch, target, source]`, and
                `sample_weight`, `[batch]`.
        """
        return self._report(self.update(data), self._means)

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        """Measures `loss` and `nll` on a batch as `train_step` takes it, with nothing forced."""
        rows = read_batch(data).right_padded()
        losses = self._losses_of(self.validation_losses, rows, tf.constant([self.seed, 0]), False)
        return self._report(_totals(losses, rows), ("loss", "nll"))

    def predict_step(self, data: Any) -> tf.Tensor:
        """Returns the logits `[batch, target, vocabulary]` of a batch as `train_step` takes it."""
        return self(read_batch(data)[:2], training=False)

    def steps_taken(self) -> tf.Tensor:
        if getattr(self, "optimizer", None) is None:
            return tf.constant(0)
        return tf.cast(self.optimizer.iterations, tf.int32)

    def update(self, data: Any) -> Totals:
        """Does the work of `train_step`, and returns the batch's sums over all replicas.

        Beside the sums of the metrics are `gradient_norm`, and `applied`, which is 0 or 1.
        """
        replica = tf.distribute.get_replica_context()
        rows = read_batch(data).right_padded()
        if self._may_lack_bias:
            start_at_unigrams(self.trained_networks(), rows)
        tokens = replica.all_reduce("SUM", tf.reduce_sum(rows.token_weights()))
        scale = tf.convert_to_tensor(self.optimizer.scale_loss(tf.constant(1.0)))
        seed = fold(tf.stack([self.seed, self.steps_taken()]), replica.replica_id_in_sync_group)
        weight = tf.math.divide_no_nan(scale, tokens)
        gradients, totals = self._batch_sums(rows, seed, weight)
        if replica.num_replicas_in_sync > 1:
            gradients, totals = replica.all_reduce("SUM", (gradients, totals))
        # Under a strategy the replicas meet inside the update, which a compiled function forbids.
        apply = self._apply if tf.distribute.has_strategy() else self._traced_apply
        norm, applied = apply(gradients, totals, scale, tokens > 0)
        self.observe(totals, applied)
        sums: Totals = {**totals, "gradient_norm": norm, "applied": tf.cast(applied, tf.float32)}
        if self.on_update:
            self.on_update(sums)
        return sums

    def get_config(self) -> dict[str, Any]:
        keys = ["name", "seed", "clip_norm", "label_smoothing", "consistency"]
        keys += ["accumulation_steps", "lanes", "xla"]
        return {"dtype": self.dtype_policy.name, **{key: getattr(self, key) for key in keys}}

    def _trace_anew(self) -> None:
        lane = self._differentiate
        if not (self.xla or self.jit_compile):  # XLA crashes on a loop that it meets twice.
            lane = tf.function(lane, autograph=False)
        piece = tf.function(over_lanes(lane, self.lanes), autograph=False, jit_compile=self.xla)
        self._batch_sums = over_pieces(piece, self.accumulation_steps)
        compiled = tf.function(self._apply, autograph=False, jit_compile=True)
        self._traced_apply = compiled if self.xla else self._apply

    def _apply(
        self, gradients: list[tf.Tensor], totals: Totals, scale: tf.Tensor, has_tokens: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Clips and applies the summed gradients. Padding alone must not move Adam's state."""
        variables = self.trainable_variables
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

    def _losses_of(
        self, method: Callable[[Batch], Losses], rows: Rows, seed: tf.Tensor, training: bool
    ) -> Losses:
        """Runs `method` on a batch, and charges each token with the penalties of the layers."""
        step = self.steps_taken()
        batch = Batch(**rows._asdict(), seed=seed, training=training, step=step)
        clear_losses(self)
        losses = method(batch)
        penalties = [tf.cast(tf.reduce_sum(each), tf.float32) for each in self.losses]
        clear_losses(self)
        if not penalties:
            return losses
        return losses.plus(tf.add_n(penalties) * _token_counts(rows))

    def _differentiate(self, rows: Rows, seed: tf.Tensor, weight: tf.Tensor) -> Sums:
        """Returns the gradients of the model's own variables, then those of any adversary's."""
        adversary = self.adversary()
        with tf.GradientTape(persistent=adversary is not None) as tape:
            losses = self._losses_of(self.sentence_losses, rows, seed, training=True)
            totals = _totals(losses, rows) | self.extra_totals(losses, _sentence_weights(rows))
            loss = totals["loss"] * weight
            adversarys_loss = adversary and totals[adversary.loss] * weight
        gradients = dense_gradients(tape, loss, self.trainable_variables)
        if adversary:
            gradients += dense_gradients(tape, adversarys_loss, adversary.variables)
        return gradients, totals

    def _report(self, totals: Totals, names: Iterable[str]) -> dict[str, tf.Tensor]:
        logs = {}
        for name in names:
            mean, count = self._means[name], totals[self._denominators[name]]
            mean.update_state(tf.math.divide_no_nan(totals[name], count), count)
            logs[mean.name] = mean.result()
        return logs


def _totals(losses: Losses, rows: Rows) -> Totals:
    weights = _sentence_weights(rows)
    figures = {**losses.by_name(), "tokens": _token_counts(rows), "sentences": 1.0}
    return {name: tf.reduce_sum(values * weights) for name, values in figures.items()}


def _sentence_weights(rows: Rows) -> tf.Tensor:
    """Returns each pair's `sample_weight`, or 1. Rows of padding only fill the batch, and get 0."""
    return rows.token_weights()[:, 0]


def _token_counts(rows: Rows) -> tf.Tensor:
    return tf.reduce_sum(rows._replace(sample_weight=None).token_weights(), axis=1)
