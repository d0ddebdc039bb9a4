"""A phase's model, optimizer and batches: building them, stepping, and their stored state."""

import functools
import logging
import re
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfaf.config.methods import method_sections
from tfaf.config.model import ModelConfig
from tfaf.data.batching import Batcher, PlannedBatch, batch_dataset
from tfaf.data.sampling import SubwordSampler
from tfaf.errors import UserError
from tfaf.models import AttentionForcingModel, Seq2Seq
from tfaf.models.adam import FusedAdam
from tfaf.models.batches import Rows
from tfaf.models.for_text import architecture_for
from tfaf.models.objectives.records import Totals
from tfaf.models.weights import assign_variables, copy_weights, named_variables, read_variables
from tfaf.storage.checkpoints import Checkpoint, Progress, Weights
from tfaf.storage.loading import build_network
from tfaf.storage.migrations import without_unused_state
from tfaf.storage.run import PHASES
from tfaf.training.cluster import Cluster
from tfaf.training.planning.inputs import TrainingData
from tfaf.training.planning.phases import Origin, Phase

logger = logging.getLogger(__name__)

XLA_SHAPES = 8


class Trainer:
    """Steps a phase's model, from the earlier weights `trained` or from a resume's checkpoint."""

    def __init__(
        self,
        phase: Phase,
        data: TrainingData,
        cluster: Cluster,
        trained: Weights | None,
        model_class: type[AttentionForcingModel] = AttentionForcingModel,
    ) -> None:
        config, train = phase.config, phase.config.train
        self.phase, self._corpus, self._strategy = phase, data.corpus, cluster.strategy
        self.xla = cluster.uses_xla(train.xla)
        seeds = np.random.SeedSequence([config.seed, PHASES.index(phase.name)])
        self.seed = int(seeds.generate_state(1)[0] >> 1)
        keras.utils.set_random_seed(self.seed)
        with self._strategy.scope():
            student = _student(phase, data, trained)
            self.model = model_class(
                student,
                _teacher(phase, student, trained),
                phase.method.name,
                train_teacher=phase.reads("forcing.teacher") and config.forcing.teacher == "joint",
                seed=self.seed,
                clip_norm=train.clip_norm,
                accumulation_steps=train.accumulation_steps,
                xla=self.xla,
                lanes=1 if cluster.on_gpu or self.xla else int(train.lanes),
                dtype=train.precision,
                **phase.loss_terms,
                **{name: getattr(config, name) for name in method_sections()},
            )
            self.model.shares_encoder = phase.first_weights is Origin.CUT
            self._adam = FusedAdam(train.learning_rate, *train.adam_betas, epsilon=1e-8)
            self._adam.matrix_decay = train.weight_decay
            if train.relative_rate:
                self._adam.rate_factors = tuple(map(_size_of, self.model.trainable_variables))
            self.model.compile(self._adam, jit_compile=False)
        self.learning_rate = train.learning_rate
        self.references = {
            field: kind(config, data.corpus, data.tokenizers, data.cache)
            for field, kind in phase.references.items()
        }
        rate = phase.sampling_rate(len(data.corpus.lengths))
        self._sampler = SubwordSampler(data.tokenizers.vocabularies, rate) if rate else None
        # Rows of padding cost as much as pairs do, so no batch is larger than the corpus.
        self._batch_size = min(train.batch_size, len(data.corpus.lengths))
        rows = None if train.batch_tokens else self._batch_size
        self.batch_specs = [tf.TensorSpec([rows, None], tf.int32)] * 2 + [
            tf.TensorSpec([rows, each.heads, None, None]) for each in self.references.values()
        ]
        self._update = tf.function(self._update_everywhere, self.batch_specs, autograph=False)
        self._total_shapes: dict[str, list[int]] = {}
        self._compiled: set[object] = set()

    @functools.cached_property
    def batcher(self) -> Batcher:
        corpus, tokens = self._corpus, self.phase.config.train.batch_tokens
        whole_corpus = len(corpus.lengths) * int(corpus.lengths[:, 1].max())
        return Batcher(
            corpus.lengths,
            self.seed,
            self._batch_size,
            tokens and min(tokens, whole_corpus),
            XLA_SHAPES if self.xla else None,
            weights=corpus.weights,
        )

    def batches(self, planned: list[PlannedBatch]) -> tf.data.Dataset:
        def load(batch: PlannedBatch) -> list[np.ndarray]:
            scores = (reference.load(batch) for reference in self.references.values())
            arrays = [*self._corpus.padded(*batch), *scores]
            if not self._sampler:
                return arrays
            # A batch has other pairs in each epoch, or has them in another order.
            generator = np.random.default_rng([self.seed, *batch.rows])
            return self._sampler.sample(arrays, generator, keeps_shape=self.xla)

        return batch_dataset(planned, load, self.batch_specs)

    def schedule(self, progress: Progress) -> None:
        """Sets the learning rate for the next step."""
        rate = self.phase.learning_rate(progress.epoch, progress.step, progress.stalls)
        if rate != self.learning_rate:
            self._adam.learning_rate.assign(rate)
            self.learning_rate = rate

    def compile_for(self, batch: tuple[tf.Tensor, ...]) -> bool:
        """Compiles the step if this batch needs that, and tells whether it did.

        It steps on padding alone, which changes nothing, so that compiling is timed apart.
        """
        shape = tuple(tuple(tensor.shape) for tensor in batch) if self.xla else None
        # A step of the user's own might count that batch, or move the weights all the same.
        is_own = type(self.model).train_step is not AttentionForcingModel.train_step
        if shape in self._compiled or is_own:
            return False
        self._compiled.add(shape)
        which = f" for shape {len(self._compiled)} of up to {XLA_SHAPES}" if self.xla else ""
        logger.info("Compiling the training step%s.", which)
        self.step(tuple(tf.zeros_like(tensor) for tensor in batch))
        return True

    def step(self, batch: tuple[tf.Tensor, ...]) -> dict[str, np.ndarray]:
        """Updates the model, and returns the batch's totals."""
        packed, totals = self._update(*batch).numpy(), {}
        for name, shape in self._total_shapes.items():
            values, packed = np.split(packed, [int(np.prod(shape))])
            totals[name] = values.reshape(shape)
        return totals

    def checkpoint(self, progress: Progress) -> Checkpoint:
        networks = {"student": self.model.student, "teacher": self.model.teacher}
        architectures = {role: net.architecture for role, net in networks.items() if net}
        return Checkpoint(progress, architectures, read_variables(self._variables()))

    def restore(self, checkpoint: Checkpoint) -> None:
        variables = self._variables()
        assign_variables(variables, without_unused_state(checkpoint.arrays, variables))

    def _update_everywhere(self, *batch: tf.Tensor) -> tf.Tensor:
        """Steps all replicas, and returns the totals as one vector, as each GPU copy is a wait."""

        def step_on_own_rows(*batch: tf.Tensor) -> Totals:
            replica = tf.distribute.get_replica_context()
            rows = Rows(*batch[:2], **dict(zip(self.references, batch[2:], strict=True)))
            share = rows.split(replica.num_replicas_in_sync)(replica.replica_id_in_sync_group)
            logs = self.model.train_step(share.given())
            return _totals_of_step(self.model, rows, logs, updates[-1] if updates else None)

        updates: list[Totals] = []  # They are sums over all replicas, so any replica's will do.
        self.model.on_update = updates.append
        totals: Totals = self._strategy.experimental_local_results(
            self._strategy.run(step_on_own_rows, batch)
        )[0]
        self.model.on_update = None
        self._total_shapes = {name: total.shape.as_list() for name, total in totals.items()}
        return tf.concat([tf.reshape(total, [-1]) for total in totals.values()], axis=0)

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
        if adversary := self.model.adversary():
            for place, variable in enumerate(adversary.optimizer.variables):
                variables[f"adversary_optimizer/{place}"] = variable
        return variables


def _totals_of_step(
    model: AttentionForcingModel, rows: Rows, logs: Any, update: Totals | None
) -> Totals:
    """Returns the sums for the log, with whatever else an overriding `train_step` has returned.

    Args:
        model: The model whose step has run.
        rows: The batch of all replicas.
        logs: What `train_step` returned on this replica.
        update: What the model's `update` returned, unless the step has done without it.
    """
    if not isinstance(logs, Mapping) or not (update or "loss" in logs):
        raise UserError("train_step must return a dictionary of metrics that has the key loss")
    built_in = {metric.name for metric in model.metrics} if update else ()
    own = {name: tf.cast(value, tf.float32) for name, value in logs.items() if name not in built_in}
    means = tf.distribute.get_replica_context().all_reduce("MEAN", own) if own else {}
    if update is None:
        weights = rows.token_weights()
        update = {
            "tokens": tf.reduce_sum(weights),
            "sentences": tf.reduce_sum(weights[:, 0]),
            "applied": tf.cast(tf.math.is_finite(means["loss"]), tf.float32),
            "gradient_norm": means.pop("gradient_norm", tf.constant(0.0)),
        }
        means.setdefault("nll", means["loss"])
    return {name: mean * update["tokens"] for name, mean in means.items()} | update


def _student(phase: Phase, data: TrainingData, trained: Weights | None) -> Seq2Seq:
    config = phase.config
    student = Seq2Seq(**architecture_for(config, data.tokenizers), dtype=config.train.precision)
    if trained and phase.first_weights is Origin.CUT:
        _cut(student, trained)
    elif trained and phase.first_weights is not Origin.RANDOM:
        assign_variables(named_variables(student), trained.arrays)
    else:
        student.set_unigram_bias(data.corpus.id_counts(1, data.tokenizers.target.size))
    return student


def _cut(student: Seq2Seq, teacher: Weights) -> None:
    """Copies the teacher but for some decoder layers, and leaves only the others to learn."""
    layout = ModelConfig.of_architecture(teacher.architecture).attention_layout
    layers = layout.spread(student.settings.decoder_layers)
    for name, variable in named_variables(student).items():
        in_teacher = re.sub(r"(?<=^decoder/blocks/)\d+", lambda n: str(layers[int(n[0])]), name)
        variable.assign(teacher.arrays[in_teacher])
        if name.startswith("encoder/") or name in ("decoder/embedding", "decoder/output_kernel"):
            variable.trainable = False
    student.encoder.dropout = 0.0  # So its states are the teacher's too.


def _size_of(variable: keras.Variable) -> float:
    """Returns a weight's root mean square, as in Adafactor (Shazeer and Stern 2018).

    The result is at least 0.01, so that a weight of zeros still learns.
    """
    return max(float(np.sqrt(np.mean(np.square(variable.numpy())))), 0.01)


def _teacher(phase: Phase, student: Seq2Seq, trained: Weights | None) -> Seq2Seq | None:
    config = phase.config
    if phase.teacher in (None, Origin.STUDENT):
        return student if phase.teacher else None
    if trained:
        return build_network(trained, config.train.precision)
    teacher = Seq2Seq(**student.architecture, dtype=config.train.precision)
    if config.forcing.student_init == "teacher":
        copy_weights(student, teacher)
    elif student.decoder.output_bias is not None and teacher.decoder.output_bias is not None:
        teacher.decoder.output_bias.assign(student.decoder.output_bias.numpy())
    return teacher
