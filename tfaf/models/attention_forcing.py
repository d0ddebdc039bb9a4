"""A student, its teacher, and the choice of training method."""

import logging
from functools import partial
from typing import Any, Literal, Self

import keras
import numpy as np
import tensorflow as tf

from tfaf.config import Config
from tfaf.config.method_settings import ForcingConfig
from tfaf.config.methods import find_method, method_sections
from tfaf.config.training import TrainConfig
from tfaf.layers.base import clear_losses
from tfaf.layers.network import Encoding, Network
from tfaf.models.base import TrainableModel
from tfaf.models.objectives import Batch, Losses, Metric, ObjectiveSettings, find_objective
from tfaf.models.objectives.attention_forcing import (
    AutomaticAttentionForcing,
    ForcedStudent,
    Selection,
    reference_scores,
)
from tfaf.models.objectives.base import teacher_forcing
from tfaf.models.objectives.records import Adversary, Draw, Totals
from tfaf.models.objectives.terms import TERM_METRICS
from tfaf.models.seq2seq import Seq2Seq

logger = logging.getLogger(__name__)

_ONLY_FOR_A_RUN = {"teacher", "student_init", "cache_attention"}  # Keys of `forcing`
_K_AND_GAMMA = "k_and_gamma"  # The name of k and gamma in a file of weights.
_SHARED_METRICS = (
    Metric("nll", tag="loss/nll", status="NLL {:.3f}"),
    Metric("teacher_nll", tag="loss/teacher_nll"),
    *TERM_METRICS,
)


@keras.saving.register_keras_serializable("tfaf")
class AttentionForcingModel(TrainableModel):
    """Trains `student` on the batches that `Seq2Seq` takes.

    `evaluate` and `validation_data` measure the student alone, under its own attention.

    Args:
        student: The network to train.
        teacher: Gives `vaf` and `aaf` the attention to force, and `distillation` its distribution.
            Pass the student itself to tie the two. With `reference="alignments"` there is none,
            and each batch has `links`: the logarithms of the weights to force,
            `[batch, target, source]`. A batch's `reference` is forced in place of either.
        method: Any value of `train.method`.
        train_teacher: The teacher learns alongside, by teacher forcing.
        guided_alignment: The weight of the KL from word links to the student's attention. Each
            batch then has `links`, as above.
        **kwargs: The methods' settings, by their keys, as in `k=1.5`, or by whole sections, as in
            `forcing={"k": 1.5}`; the training arguments of `Seq2Seq`.

    `k` and `gamma` can be set while it trains:

        model = AttentionForcingModel(student, teacher, k=1.5, gamma=1.0)
        model.compile(keras.optimizers.Adam(0.001))
        raise_k = keras.callbacks.LambdaCallback(
            on_epoch_end=lambda *_: setattr(model, "k", model.k + 0.5)
        )
        model.fit(dataset, epochs=3, callbacks=[raise_k])
    """

    def __init__(
        self,
        student: Seq2Seq,
        teacher: Seq2Seq | None = None,
        method: str = "aaf",
        train_teacher: bool = False,
        guided_alignment: float = 0.0,
        **kwargs: Any,
    ) -> None:
        sections: dict[str, Any] = {}
        for name, section in method_sections().items():
            keys = (section.model_fields.keys() - _ONLY_FOR_A_RUN) & kwargs.keys()
            # A user's own section may share a key with the model, so it only comes whole.
            keys = keys if name in Config.model_fields else set()
            given = dict(kwargs.pop(name, {})) | {key: kwargs.pop(key) for key in keys}
            sections[name] = section(**given)
        super().__init__(**kwargs)
        self.method = TrainConfig.model_validate({"method": method}).method
        forcing = sections["forcing"]
        settings = ObjectiveSettings(
            self.label_smoothing, self.consistency, guided_alignment, sections
        )
        objective = find_objective(method)(settings, student)
        self.needs_teacher = find_method(method).needs_teacher(forcing)
        self.forces_teacher = find_method(method).forces_teacher(forcing)
        self.shares_encoder = False  # Set if the student's encoder is the teacher's, and frozen.
        self.tied, self.train_teacher = teacher is student, train_teacher
        self._check_teacher(student, teacher)
        self.student = student
        self.teacher = None if self.tied else teacher
        # Checkpoints and .keras files hold the controller's state under this name.
        forces = isinstance(objective, AutomaticAttentionForcing)
        self.governor = objective.controller if forces else None
        self.objective = objective
        self.track_means(metric for metric in objective.figures if not metric.optional)
        self.built = True

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        """Updates the weights once, and returns the running means of the metrics.

        `fit`, `tfaf.train` and every replica call this method.

        Args:
            data: `(source_ids, target_ids)`, each `[batch, length]`, or a dictionary with those
                keys and optionally `reference` and `links`, `[batch, target, source]`, and
                `sample_weight`, `[batch]`.
        """
        batch = self.training_batch(data)
        gradients, totals = self.gradients(batch)  # Of `sentence_losses`, below.
        return self.update(gradients, totals)

    def sentence_losses(self, batch: Batch) -> Losses:
        """Returns each sentence's losses. The equations are those of Dou et al. (2021)."""
        batch, objective = self._reference_pass(batch), self.objective  # Equation 17
        if isinstance(objective, AutomaticAttentionForcing):
            student = ForcedStudent(self.student, batch, self.forcing)
            selection = Selection.of_pass_b(batch)
            if objective.controller.may_take_pass_a:
                passes = student.both_passes()  # Equations 18 to 21
                selection = objective.select(passes, batch)  # Equations 22 and 23
            losses = objective.replay(student, selection)  # Equation 15
        else:
            losses = objective.sentence_losses(self.student, batch)
        is_guided = objective.settings.guided_alignment and batch.training
        if is_guided and "link_kl" not in losses.figures:
            logger.warning("Guided alignment has no effect on this training by %s.", self.method)
        if self.teacher and self.train_teacher:
            own_batch = batch._replace(seed=batch.seed_for(Draw.JOINT_TEACHER))
            own = teacher_forcing(self.teacher, own_batch, objective.settings)
            losses = losses.plus(own.loss, teacher_nll=own.nll)
        return losses

    @property
    def forcing(self) -> ForcingConfig:
        """Returns the `forcing` settings, with any change to `k` or `gamma`."""
        forcing: ForcingConfig = self.objective.settings.forcing
        return forcing

    @property
    def k(self) -> float:
        """Returns the threshold: a sentence takes pass A if KL_A < k·KL_B. It can be set."""
        return self.forcing.k

    @k.setter
    def k(self, value: float) -> None:
        self._change_forcing(k=value)

    @property
    def gamma(self) -> float | Literal["auto"]:
        """Returns the weight of the attention's KL in the loss, or `auto`. It can be set."""
        return self.forcing.gamma

    @gamma.setter
    def gamma(self, value: float | Literal["auto"]) -> None:
        self._change_forcing(gamma=value)

    @property
    def logged_metrics(self) -> list[Metric]:
        """Returns the descriptions of the metrics that training logs."""
        return [*_SHARED_METRICS, *self.objective.figures]

    @property
    def trainable_variables(self) -> list[keras.Variable]:
        """Returns what the compiled optimizer trains: neither a frozen teacher nor an adversary."""
        adversary = self.adversary()
        claimed = {id(variable) for variable in adversary.variables} if adversary else set()
        layers: list[Any] = [
            self.student,
            self.objective,
            self.teacher if self.train_teacher else None,
        ]
        variables = (each for layer in layers if layer for each in layer.trainable_variables)
        return [variable for variable in variables if id(variable) not in claimed]

    @property
    def trainable_weights(self) -> list[keras.Variable]:
        return self.trainable_variables

    def call(self, inputs: Any, training: bool | None = False) -> tf.Tensor:
        """Returns the student's logits for `inputs` and `training`, as `Seq2Seq.call` does."""
        return self.student(inputs, training=training)

    def generate(self, source_ids: Any, *args: Any, **kwargs: Any) -> tf.Tensor:
        """Translates `source_ids` with the student. Takes the arguments of `Seq2Seq.generate`."""
        return self.student.generate(source_ids, *args, **kwargs)

    def export(self, filepath: Any, *args: Any, **kwargs: Any) -> None:
        """Writes the student to `filepath`. Takes the arguments of `Seq2Seq.export`."""
        self.student.export(filepath, *args, **kwargs)

    def validation_losses(self, batch: Batch) -> Losses:
        return teacher_forcing(self.student, batch, self.objective.settings)

    def trained_networks(self) -> list[Network]:
        return [self.student, *([self.teacher] if self.teacher and self.train_teacher else [])]

    def extra_totals(self, losses: Losses, real: tf.Tensor) -> Totals:
        return self.objective.extra_totals(losses, real)

    def observe(self, totals: Totals, applied: tf.Tensor) -> None:
        self.objective.observe(totals, applied)

    def adversary(self) -> Adversary | None:
        return self.objective.adversary()

    def pass_threshold(self) -> float | None:
        """Returns the k in force, if the method chooses between passes by a teacher's attention."""
        return float(self.governor.k()) if self.needs_teacher and self.governor else None

    def save_own_variables(self, store: Any) -> None:
        """Adds `k` and `gamma` to the weights in `store`, since a callback may change them."""
        super().save_own_variables(store)
        gamma = np.nan if self.gamma == "auto" else self.gamma
        store[_K_AND_GAMMA] = np.array([self.k, gamma], np.float64)

    def load_own_variables(self, store: Any) -> None:
        arrays = {key: store[key] for key in list(store.keys())}
        if (stored := arrays.pop(_K_AND_GAMMA, None)) is not None:
            k, gamma = np.array(stored).tolist()
            self._change_forcing(k=k, gamma="auto" if np.isnan(gamma) else gamma)
        super().load_own_variables(arrays)

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        for name, section in self.objective.settings.sections.items():
            if name in Config.model_fields:
                config |= section.model_dump(exclude=_ONLY_FOR_A_RUN)
            elif name == self.method:
                config[name] = section.model_dump()
        return {
            **config,
            "student": keras.saving.serialize_keras_object(self.student),
            "teacher": "tied" if self.tied else keras.saving.serialize_keras_object(self.teacher),
            "method": self.method,
            "train_teacher": self.train_teacher,
            "guided_alignment": self.objective.settings.guided_alignment,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = {"guard": False, "max_share": None, **config}  # Older files lack these keys.
        student, teacher = (
            keras.saving.deserialize_keras_object(config[role]) for role in ("student", "teacher")
        )
        teacher = student if teacher == "tied" else teacher
        return super().from_config({**config, "student": student, "teacher": teacher})

    def _reference_pass(self, batch: Batch) -> Batch:
        """Adds what the method needs and the batch lacks: attention to force, or a teacher."""
        forces_links = self.forcing.reference == "alignments"
        if batch.reference is None and forces_links:
            batch = batch._replace(reference=batch.links)
        if batch.reference is None and self.forces_teacher:
            teacher, layout = self.teacher or self.student, self.student.settings.attention_layout
            scores = reference_scores(teacher, *batch[:2], self.forcing, layout)
            self._forget_teachers_losses()
            batch = batch._replace(reference=scores)
        if self.needs_teacher:
            batch = batch._replace(teacher=partial(self._teachers_logits, batch.source_ids))
        if self.objective.settings.guided_alignment and batch.training and batch.links is None:
            raise ValueError("under guided_alignment a batch needs its links; add the key links")
        if self.objective.needs_reference and batch.reference is None:
            key = "links" if forces_links else "reference"
            raise ValueError(f"under {self.method} a batch needs its {key}; add the key {key}")
        return batch

    def _teachers_logits(
        self, source_ids: tf.Tensor, history: tf.Tensor, students: Encoding
    ) -> tf.Tensor:
        teacher = self.teacher or self.student
        encoding = students if self.shares_encoder else teacher.encode(source_ids)
        logits = teacher.decoder.logits(teacher.decoder.unroll(history, encoding).states)
        self._forget_teachers_losses()
        return logits

    def _forget_teachers_losses(self) -> None:
        """Keeps what the teacher's layers gave to `add_loss` while teaching out of the loss."""
        if self.teacher:
            clear_losses(self.teacher)

    def _change_forcing(self, **change: Any) -> None:
        forcing = ForcingConfig(**self.forcing.model_dump() | change)
        self.objective.settings.sections["forcing"] = forcing
        if self.governor is None:
            return
        probed = self.governor.may_take_pass_a
        self.governor.set(self.k, self.gamma)
        if self.compiled and self.governor.may_take_pass_a != probed:  # With k=0 there is no probe.
            self._trace_anew()
            self.make_train_function(force=True)
            self.make_test_function(force=True)

    def _check_teacher(self, student: Seq2Seq, teacher: Seq2Seq | None) -> None:
        if self.train_teacher and (teacher is None or self.tied or not self.needs_teacher):
            raise ValueError("train_teacher needs vaf or aaf, and a teacher other than the student")
        if not self.needs_teacher:
            return
        if teacher is None:
            raise ValueError(f"{self.method} needs a teacher; pass a trained Seq2Seq")
        own, other = ((net.source_vocab_size, net.target_vocab_size) for net in (student, teacher))
        if own != other:
            raise ValueError("the teacher and the student must have the same vocabularies")
        if not np.array_equal(student.source_prefix_ids, teacher.source_prefix_ids):
            raise ValueError("the teacher and the student must have the same source prefix")
        may_drop_out = student.settings.has_dropout or student.custom_roles
        if self.method == "aaf" and self.tied and not may_drop_out:
            raise ValueError(
                "a tied teacher without dropout gives KL_B = 0, so aaf never takes pass A"
            )
