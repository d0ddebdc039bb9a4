"""From losses to an update: the training step that both models share."""

import functools
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tfaf.layers.base import fold, sizes
from tfaf.models.methods import Batch, Losses
from tfaf.tokens import PAD_ID

Totals = dict[str, tf.Tensor]
Sums = tuple[list[tf.Tensor], Totals]


class SteppedModel(keras.Model):
    """Minimises `sentence_losses` per real target token, over all replicas.

    Args:
        seed: With the optimizer's step count, it decides every random number of a step.
        clip_norm: Bounds the norm of the gradient after it is summed over replicas. An
            optimizer's own `global_clipnorm` would act before that sum.
        label_smoothing: Probability spread evenly over the vocabulary.
        accumulation_steps: Works through a batch in this many pieces, one after the other.
        lanes: Splits each piece again into parts that run side by side. A recurrent step's
            products are too small to share between CPU cores, but whole sentences are not.
        xla: Compiles the gradient with XLA, once for each shape of batch.
    """

    def __init__(
        self,
        seed: int = 1,
        clip_norm: float | None = 1.0,
        label_smoothing: float = 0.0,
        accumulation_steps: int = 1,
        lanes: int = 1,
        xla: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.seed, self.clip_norm, self.label_smoothing = seed, clip_norm, label_smoothing
        self.accumulation_steps, self.lanes, self.xla = accumulation_steps, lanes, xla
        self._means: dict[str, keras.metrics.Mean] = {}
        self._denominators: dict[str, str] = {}
        self.track_means(loss="tokens", nll="tokens")

    def sentence_losses(self, batch: Batch, cached_scores: tf.Tensor | None = None) -> Losses:
        """`loss`, `nll` and any other figures, each `[batch]`."""
        raise NotImplementedError

    def observe(self, totals: Totals, applied: tf.Tensor) -> None:
        """Called after each step with its sums over all replicas."""

    def track_means(self, **denominators: str) -> None:
        """Makes `fit` and `evaluate` report these totals, per token or per sentence."""
        for name, denominator in denominators.items():
            label = f"{name}_share" if denominator == "sentences" else name
            self._means[name] = keras.metrics.Mean(name=label)
            self._denominators[name] = denominator

    @property
    def metrics(self) -> list[keras.Metric]:
        return list(self._means.values())

    def build(self, *_: object) -> None:
        """The weights exist from the start."""

    def compile(self, optimizer: Any = "adam", **kwargs: Any) -> None:
        """Takes no loss, since the method defines it."""
        if kwargs.get("loss") or kwargs.get("metrics"):
            raise ValueError("the model has its own loss and metrics; pass only an optimizer")
        super().compile(optimizer, **kwargs)
        self.optimizer.build(self.trainable_variables)
        self._lane_sums = self._differentiate
        if not (self.xla or self.jit_compile):  # XLA crashes on a loop that it meets twice.
            self._lane_sums = tf.function(self._differentiate, autograph=False)
        self._piece_sums = tf.function(self._add_lanes, autograph=False, jit_compile=self.xla)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras leaves this to any model that has a `compile` of its own.
        self.compile(**keras.saving.deserialize_keras_object(config))

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        return self._report(self.update(*_ids(data)))

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        batch = Batch(*_ids(data), seed=tf.constant([self.seed, 0]), training=False)
        return self._report(self._total_batch(batch, self.sentence_losses(batch)))

    def steps_taken(self) -> tf.Tensor:
        if getattr(self, "optimizer", None) is None:
            return tf.constant(0)
        return tf.cast(self.optimizer.iterations, tf.int32)

    def update(self, source_ids: tf.Tensor, target_ids: tf.Tensor, *cached: tf.Tensor) -> Totals:
        """One update. Returns sums over all replicas, `gradient_norm` and `applied`."""
        replica = tf.distribute.get_replica_context()
        tokens = replica.all_reduce("SUM", tf.reduce_sum(_is_real(target_ids)))
        scale = tf.convert_to_tensor(self.optimizer.scale_loss(tf.constant(1.0)))
        seed = fold(tf.stack([self.seed, self.steps_taken()]), replica.replica_id_in_sync_group)
        sums = self._accumulate(
            [source_ids, target_ids, *cached], seed, scale / tf.maximum(tokens, 1.0)
        )
        gradients, totals = replica.all_reduce("SUM", sums)
        norm, applied = self._apply(gradients, totals, scale)
        self.observe(totals, applied)
        return {**totals, "gradient_norm": norm, "applied": tf.cast(applied, tf.float32)}

    def total(self, losses: Losses, real: tf.Tensor) -> Totals:
        """Sums over the rows where `real` is 1. The others only fill the batch."""
        return {name: tf.reduce_sum(values * real) for name, values in losses.items()}

    def get_config(self) -> dict[str, Any]:
        keys = (
            "name",
            "seed",
            "clip_norm",
            "label_smoothing",
            "accumulation_steps",
            "lanes",
            "xla",
        )
        return {"dtype": self.dtype_policy.name, **{key: getattr(self, key) for key in keys}}

    def _total_batch(self, batch: Batch, losses: Losses) -> Totals:
        tokens = tf.reduce_sum(_is_real(batch.target_ids), axis=1)
        real = tf.minimum(tokens, 1.0)
        return self.total({**losses, "tokens": tokens, "sentences": real}, real)

    def _report(self, totals: Totals) -> dict[str, tf.Tensor]:
        for name, mean in self._means.items():
            count = totals[self._denominators[name]]
            mean.update_state(tf.math.divide_no_nan(totals[name], count), count)
        return {mean.name: mean.result() for mean in self.metrics}

    def _differentiate(self, rows: list[tf.Tensor], seed: tf.Tensor, weight: tf.Tensor) -> Sums:
        batch = Batch(rows[0], rows[1], seed)
        with tf.GradientTape() as tape:
            totals = self._total_batch(batch, self.sentence_losses(batch, *rows[2:]))
            loss = totals["loss"] * weight
        variables = [variable.value for variable in self.trainable_variables]
        gradients = tape.gradient(loss, variables, unconnected_gradients="zero")
        # Sparse gradients with repeated ids give a wrong norm and a wrong Adam step.
        dense = [tf.convert_to_tensor(gradient) for gradient in gradients]
        return [tf.ensure_shape(g, v.shape) for g, v in zip(dense, variables, strict=True)], totals

    def _add_lanes(self, rows: list[tf.Tensor], seed: tf.Tensor, weight: tf.Tensor) -> Sums:
        parts = split_rows(rows, self.lanes)
        lanes = [
            self._lane_sums([part[lane] for part in parts], fold(seed, lane), weight)
            for lane in range(self.lanes)
        ]
        return functools.reduce(_add, lanes)

    def _accumulate(self, rows: list[tf.Tensor], seed: tf.Tensor, weight: tf.Tensor) -> Sums:
        if self.accumulation_steps == 1:
            return self._piece_sums(rows, seed, weight)  # type: ignore[no-any-return]
        parts = split_rows(rows, self.accumulation_steps)

        def piece(number: tf.Tensor) -> Any:
            return self._piece_sums([part[number] for part in parts], fold(seed, number), weight)

        outputs = self._piece_sums.get_concrete_function(
            [part[0] for part in parts], seed, weight
        ).structured_outputs
        zeros = (
            [tf.zeros(variable.shape) for variable in self.trainable_variables],
            {name: tf.zeros(total.shape) for name, total in outputs[1].items()},
        )
        sums: Sums = tf.while_loop(
            lambda number, _: number < self.accumulation_steps,
            lambda number, sums: (number + 1, _add(sums, piece(number))),
            (tf.constant(0), zeros),
            parallel_iterations=1,
        )[1]
        return sums

    def _apply(
        self, gradients: list[tf.Tensor], totals: Totals, scale: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Clips and applies summed gradients, unless they or the loss are not finite."""
        replica = tf.distribute.get_replica_context()
        norm = tf.linalg.global_norm(gradients) / scale
        finite = tf.math.is_finite(norm) & tf.math.is_finite(totals["loss"])
        factor = (
            1.0 if self.clip_norm is None else self.clip_norm / tf.maximum(norm, self.clip_norm)
        )
        factor /= replica.num_replicas_in_sync  # The optimizer sums over the replicas once more.

        def apply(gradients: list[tf.Tensor], factor: tf.Tensor) -> None:
            self.optimizer.apply([each * factor for each in gradients], self.trainable_variables)

        def apply_everywhere(strategy: tf.distribute.Strategy, wanted: Any, *args: Any) -> None:
            # A branch cannot hold the replicas' meeting point, so the choice is made above them.
            def step() -> None:
                strategy.extended.call_for_each_replica(apply, args)

            tf.cond(strategy.experimental_local_results(wanted)[0], step, lambda: None)

        attempted = totals["tokens"] > 0  # Padding alone must not move Adam's state.
        if isinstance(self.optimizer, keras.optimizers.LossScaleOptimizer):
            # It must see the failure: it skips the update itself, and lowers its scale.
            factor = tf.where(finite, factor, float("nan"))
        else:
            attempted &= finite
        replica.merge_call(apply_everywhere, (attempted, gradients, factor))
        return norm, attempted & finite


def _ids(data: Any) -> tuple[tf.Tensor, tf.Tensor]:
    tensors = [tensor for tensor in tf.nest.flatten(data) if tensor is not None]
    if len(tensors) != 2:
        raise ValueError(f"a batch is (source_ids, target_ids), not {len(tensors)} tensors")
    return tf.cast(tensors[0], tf.int32), tf.cast(tensors[1], tf.int32)


def _is_real(ids: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.not_equal(ids, PAD_ID), tf.float32)


def _add(first: Sums, second: Sums) -> Sums:
    sums: Sums = tf.nest.map_structure(tf.add, first, second)
    return sums


def split_rows(tensors: Sequence[tf.Tensor], count: int) -> list[tf.Tensor]:
    """`[rows, ...]` to `[count, rows / count, ...]`, filled up with rows of padding."""
    missing = -sizes(tensors[0])[0] % count
    filled = [tf.pad(t, [[0, missing], *[[0, 0]] * (t.shape.rank - 1)]) for t in tensors]
    return [tf.stack(tf.split(tensor, count)) for tensor in filled]
