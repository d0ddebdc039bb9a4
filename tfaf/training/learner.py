"""A phase's model and optimizer: building them, stepping them, and their stored state."""

import logging
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfaf.config import Config
from tfaf.config.model import ModelConfig
from tfaf.config.training import FORCING_METHODS
from tfaf.models import AttentionForcingModel, Seq2Seq
from tfaf.models.stepping import Totals, split_rows
from tfaf.models.weights import assign_variables, copy_weights, named_variables, read_variables
from tfaf.storage.checkpoints import Checkpoint, Weights
from tfaf.storage.loading import build_network
from tfaf.storage.progress import Progress
from tfaf.storage.run import PHASES
from tfaf.training.adam import FusedAdam
from tfaf.training.cluster import Cluster
from tfaf.training.inputs import TrainingData

logger = logging.getLogger(__name__)

CPU_LANES = 2
# Weights mean the same whatever these are, so a student may differ in them from its teacher.
_ONLY_FOR_TRAINING = ("dropout", "context_dropout")


class Learner:
    """`trained` are the weights that the main phase inherits, if there are any."""

    def __init__(
        self,
        config: Config,
        phase: str,
        data: TrainingData,
        cluster: Cluster,
        trained: Weights | None,
    ) -> None:
        train = config.train
        self._config, self._strategy = config, cluster.strategy
        self.method = "tf" if phase == "pretrain" else train.method
        self.forces_attention = self.method in FORCING_METHODS
        self.uses_cache = self.forces_attention and config.forcing.cache_attention
        self.xla = cluster.on_gpu if train.xla == "auto" else train.xla
        self.seed = int(
            np.random.SeedSequence([config.seed, PHASES.index(phase)]).generate_state(1)[0] >> 1
        )
        keras.utils.set_random_seed(self.seed)
        with self._strategy.scope():
            student, inherited = self._student(data, trained)
            joint = self.forces_attention and config.forcing.teacher == "joint"
            self.model = AttentionForcingModel(
                student,
                self._teacher(student, trained),
                self.method,
                train_teacher=joint,
                seed=self.seed,
                xla=self.xla,
                lanes=1 if cluster.on_gpu or self.xla else CPU_LANES,
                dtype=train.precision,
                **train.model_dump(include={"clip_norm", "label_smoothing", "accumulation_steps"}),
                **config.forcing.model_dump(exclude={"teacher", "student_init", "cache_attention"}),
                **config.scheduled_sampling.model_dump(),
            )
            self._adam = FusedAdam(epsilon=1e-8)
            self.model.compile(self._adam, jit_compile=False)
        self._first_rate = train.learning_rate / (2 if inherited else 1)
        if phase == "main" and train.main_learning_rate:
            self._first_rate = train.main_learning_rate
        rows = None if train.batch_tokens else train.batch_size
        self.batch_specs = [tf.TensorSpec([rows, None], tf.int32)] * 2
        self.batch_specs += [tf.TensorSpec([rows, None, None])] * self.uses_cache
        self._update = tf.function(self._update_everywhere, self.batch_specs, autograph=False)
        self._compiled: set[object] = set()

    def start_epoch(self, epoch: int) -> float:
        """Sets and returns the learning rate. Epochs count from 0."""
        train = self._config.train
        rate = self._first_rate * train.decay ** max(0, epoch + 1 - train.decay_after)
        self._adam.learning_rate.assign(rate)
        return rate

    def compile_for(self, batch: tuple[tf.Tensor, ...]) -> None:
        """Steps on padding alone, which changes nothing, so that compiling is timed apart."""
        shape = tuple(tuple(tensor.shape) for tensor in batch) if self.xla else None
        if shape not in self._compiled:
            self._compiled.add(shape)
            self.step(tuple(tf.zeros_like(tensor) for tensor in batch))

    def step(self, batch: tuple[tf.Tensor, ...]) -> dict[str, np.ndarray]:
        return {name: total.numpy() for name, total in self._update(*batch).items()}

    def checkpoint(self, progress: Progress) -> Checkpoint:
        networks = {"student": self.model.student, "teacher": self.model.teacher}
        architectures = {role: net.architecture for role, net in networks.items() if net}
        return Checkpoint(progress, architectures, read_variables(self._variables()))

    def restore(self, checkpoint: Checkpoint) -> None:
        assign_variables(self._variables(), checkpoint.arrays)

    def _update_everywhere(self, *batch: tf.Tensor) -> Totals:
        def update_own_rows(*batch: tf.Tensor) -> Totals:
            replica = tf.distribute.get_replica_context()
            shares = split_rows(batch, replica.num_replicas_in_sync)
            return self.model.update(*(share[replica.replica_id_in_sync_group] for share in shares))

        totals: Totals = self._strategy.experimental_local_results(
            self._strategy.run(update_own_rows, batch)
        )[0]
        return totals

    def _variables(self) -> dict[str, keras.Variable]:
        variables = named_variables(self.model)
        names = {id(variable): name for name, variable in variables.items()}
        for owner in self.model.trainable_variables:
            for slot, variable in self._adam.slots(owner).items():
                variables[f"adam/{slot}/{names[id(owner)]}"] = variable
        variables["adam/iterations"] = self._adam.iterations
        if self.model.optimizer is not self._adam:
            for name in ("dynamic_scale", "step_counter"):
                variables[f"loss_scale/{name}"] = getattr(self.model.optimizer, name)
        return variables

    def _student(self, data: TrainingData, trained: Weights | None) -> tuple[Seq2Seq, bool]:
        """The student, and whether it starts from trained weights."""
        config, (source, target) = self._config, data.tokenizers
        student = Seq2Seq(
            source.size, target.size, **config.model.model_dump(), dtype=config.train.precision
        )
        if trained and config.forcing.student_init == "teacher":
            differences = _differences(trained.architecture, student.architecture)
            if not differences:
                assign_variables(named_variables(student), trained.arrays)
                return student, True
            logger.info(
                "The teacher differs in %s: the student starts from random weights.", differences
            )
        student.set_unigram_bias(data.corpus.id_counts(1, target.size))
        return student, False

    def _teacher(self, student: Seq2Seq, trained: Weights | None) -> Seq2Seq | None:
        if not self.forces_attention:
            return None
        if self._config.forcing.teacher == "tied":
            return student
        if trained:
            return build_network(trained, self._config.train.precision)
        teacher = Seq2Seq(**student.architecture, dtype=self._config.train.precision)
        if self._config.forcing.student_init == "teacher":
            copy_weights(student, teacher)
        else:
            teacher.decoder.output_bias.assign(student.decoder.output_bias.numpy())
        return teacher


def _differences(teacher: dict[str, Any], student: dict[str, Any]) -> str:
    return ", ".join(
        f"model.{key}"
        for key, field in ModelConfig.model_fields.items()
        if key not in _ONLY_FOR_TRAINING and teacher.get(key, field.default) != student[key]
    )
