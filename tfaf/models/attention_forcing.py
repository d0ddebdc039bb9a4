"""A student, its teacher, and the choice of training method."""

from typing import Any, Self

import keras
import tensorflow as tf

from tfaf.config.training import (
    FORCING_METHODS,
    ForcingConfig,
    ScheduledSamplingConfig,
    TrainConfig,
)
from tfaf.layers.base import fold
from tfaf.models import methods
from tfaf.models.governor import Governor, count_ratios
from tfaf.models.methods import Batch, Losses
from tfaf.models.schedules import reference_probability
from tfaf.models.seq2seq import Seq2Seq
from tfaf.models.stepping import SteppedModel, Totals

_FORCING_KEYS = ("k", "gamma", "max_gamma", "max_share", "epsilon", "history")


@keras.saving.register_keras_serializable("tfaf")
class AttentionForcingModel(SteppedModel):
    """Trains `student` on `(source_ids, target_ids)` under `teacher`'s attention.

    The teacher stays as it is unless `train_teacher` is set. Pass the student itself to tie the
    two. `tf`, `free_running` and `scheduled_sampling` need no teacher. Further keyword arguments
    are `k`, `gamma`, `max_gamma`, `max_share`, `epsilon` and `history` of the `forcing.*`
    settings, the `scheduled_sampling.*` settings, and those of `SteppedModel`.
    """

    def __init__(
        self,
        student: Seq2Seq,
        teacher: Seq2Seq | None = None,
        method: str = "aaf",
        train_teacher: bool = False,
        **kwargs: Any,
    ) -> None:
        forcing, schedule = (
            {key: kwargs.pop(key) for key in keys if key in kwargs}
            for keys in (_FORCING_KEYS, ScheduledSamplingConfig.model_fields)
        )
        super().__init__(**kwargs)
        self.method = TrainConfig.model_validate({"method": method}).method
        self.forcing = ForcingConfig(**forcing)
        self.schedule = ScheduledSamplingConfig(**schedule)
        self.tied, self.train_teacher = teacher is student, train_teacher
        _check_teacher(student, teacher, method, train_teacher)
        self.student = student
        self.teacher = None if self.tied else teacher
        self.governor = Governor(method, self.forcing)
        if method in FORCING_METHODS:
            self.track_means(attention_kl="tokens", pass_a="sentences", pass_a_differs="sentences")
        self.built = True

    @property
    def trainable_variables(self) -> list[keras.Variable]:
        models = [self.student, *([self.teacher] if self.train_teacher else [])]
        return [variable for model in models if model for variable in model.trainable_variables]

    @property
    def trainable_weights(self) -> list[keras.Variable]:
        return self.trainable_variables

    def call(self, inputs: Any, training: bool | None = False) -> tf.Tensor:
        """The student's logits under teacher forcing."""
        return self.student(inputs, training=training)

    def reference_scores(self, source_ids: tf.Tensor, target_ids: tf.Tensor) -> tf.Tensor:
        return methods.reference_scores(self.teacher or self.student, source_ids, target_ids)

    def sentence_losses(self, batch: Batch, cached_scores: tf.Tensor | None = None) -> Losses:
        smoothing, sample = self.label_smoothing, self.forcing.history == "sample"
        if self.method == "tf":
            return methods.teacher_forcing(self.student, batch, smoothing)
        if self.method not in FORCING_METHODS:
            probability = self.reference_probability()
            return methods.scheduled_sampling(self.student, batch, probability, sample, smoothing)
        reference = cached_scores
        if reference is None:
            reference = self.reference_scores(batch.source_ids, batch.target_ids)
        k = None if self.method == "aaf" and self.forcing.k == 0 else self.governor.k()
        gamma, epsilon = self.governor.gamma(), self.forcing.epsilon
        losses = methods.attention_forcing(
            self.student, batch, reference, k, gamma, epsilon, sample, smoothing
        )
        if self.teacher and self.train_teacher:
            own_batch = batch._replace(seed=fold(batch.seed, methods.JOINT_TEACHER))
            own = methods.teacher_forcing(self.teacher, own_batch, smoothing)
            losses.update(loss=losses["loss"] + own["loss"], teacher_nll=own["nll"])
        return losses

    def reference_probability(self) -> tf.Tensor:
        if self.method == "free_running":
            return tf.constant(0.0)
        return reference_probability(step=self.steps_taken(), **self.schedule.model_dump())

    def total(self, losses: Losses, real: tf.Tensor) -> Totals:
        totals = super().total(losses, real)
        if "pass_a_kl" in losses:
            totals["ratio_counts"] = count_ratios(losses["pass_a_kl"], losses["pass_b_kl"], real)
        return totals

    def observe(self, totals: Totals, applied: tf.Tensor) -> None:
        if self.method in FORCING_METHODS:
            self.governor.observe(totals, applied)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            **self.forcing.model_dump(include=set(_FORCING_KEYS)),
            **self.schedule.model_dump(),
            "student": keras.saving.serialize_keras_object(self.student),
            "teacher": "tied" if self.tied else keras.saving.serialize_keras_object(self.teacher),
            "method": self.method,
            "train_teacher": self.train_teacher,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        student, teacher = (
            keras.saving.deserialize_keras_object(config[role]) for role in ("student", "teacher")
        )
        return cls(
            **{**config, "student": student, "teacher": student if teacher == "tied" else teacher}
        )


def _check_teacher(student: Seq2Seq, teacher: Seq2Seq | None, method: str, train: bool) -> None:
    if train and (teacher is None or teacher is student or method not in FORCING_METHODS):
        raise ValueError("train_teacher needs vaf or aaf, and a teacher other than the student")
    if method not in FORCING_METHODS:
        return
    if teacher is None:
        raise ValueError(f"{method} needs a teacher; pass a trained Seq2Seq")
    own, other = student.architecture, teacher.architecture
    if any(own[key] != other[key] for key in ("source_vocab_size", "target_vocab_size")):
        raise ValueError("the teacher and the student must have the same vocabularies")
    if method == "aaf" and teacher is student and own["dropout"] == own["context_dropout"] == 0:
        raise ValueError("a tied teacher without dropout gives KL_B = 0, so aaf never takes pass A")
