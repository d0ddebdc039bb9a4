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
from tfaf.data.batching import XLA_SHAPES, Batcher, PlannedBatch
from tfaf.data.pipeline import BatchPipeline, Tensors
from tfaf.data.sampling import SubwordSampler
from tfaf.data.stored_links import ensure_links, stored_links
from tfaf.errors import UserError
from tfaf.models import AttentionForcingModel, Seq2Seq
from tfaf.models.adam import FusedAdam
from tfaf.models.base import TOTAL
from tfaf.models.batches import read_batch, split_rows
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
        self.phase, self._data, self._strategy = phase, data, cluster.strategy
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
            self.model.logs_totals = True
            scaled = self.model.trainable_variables if train.relative_rate else ()
            self._adam = FusedAdam(
                train.learning_rate,
                train.adam_betas,
                train.weight_decay,
                tuple(map(_size_of, scaled)),
            )
            self.model.compile(self._adam, jit_compile=False)
        self.learning_rate = train.learning_rate
        self._reference = None
        if phase.reference:
            self._reference = phase.reference(config, data.corpus, data.tokenizers, data.cache)
        rate = phase.sampling_rate(len(data.corpus.lengths))
        self._sampler = SubwordSampler(data.tokenizers.vocabularies, rate) if rate else None
        # Rows of padding cost as much as pairs do, so no batch is larger than the corpus.
        self._batch_size = min(train.batch_size, len(data.corpus.lengths))
        rows = None if train.batch_tokens else self._batch_size
        specs = dict.fromkeys(("source_ids", "target_ids"), tf.TensorSpec([rows, None], tf.int32))
        if phase.reads_links:
            specs["links"] = tf.TensorSpec([rows, 1, None, None])
        if self._reference:
            specs["reference"] = tf.TensorSpec([rows, self._reference.heads, None, None])
        self._update = tf.function(self._update_everywhere, [specs], autograph=False)
        self._total_shapes: dict[str, list[int]] = {}
        self._compiled: set[object] = set()

    def prepare(self, teacher: Weights | None) -> None:
        """Writes the word links and the attention that the batches need. One host does this."""
        if self.phase.reads_links:
            ensure_links(self._data.corpus, [each.size for each in self._data.tokenizers])
        if self._reference:
            self._reference.prepare(teacher)

    @functools.cached_property
    def batcher(self) -> Batcher:
        corpus, tokens = self._data.corpus, self.phase.config.train.batch_tokens
        lengths = corpus.lengths
        if self._sampler and self.xla:
            lengths = self._sampler.with_room(lengths)
        return Batcher(
            lengths,
            self.seed,
            self._batch_size,
            tokens and min(tokens, len(lengths) * int(lengths[:, 1].max())),
            XLA_SHAPES if self.xla else None,
            weights=corpus.weights,
        )

    @functools.cached_property
    def _pipeline(self) -> BatchPipeline:
        corpus, load = self._data.corpus, self._reference.load if self._reference else None
        links = stored_links(corpus) if self.phase.reads_links else None
        return BatchPipeline(corpus.sides, links, self._sampler, self.xla, load)

    def batches(self, planned: list[PlannedBatch]) -> tf.data.Dataset:
        return self._pipeline.batches(planned, self.seed)

    def schedule(self, progress: Progress) -> None:
        """Sets the learning rate for the next step."""
        rate = self.phase.learning_rate(progress.epoch, progress.step, progress.stalls)
        if rate != self.learning_rate:
            self._adam.learning_rate.assign(rate)
            self.learning_rate = rate

    def compile_for(self, batch: Tensors) -> bool:
        """Compiles the step if this batch needs that, and tells whether it did.

        It steps on padding alone, which changes nothing, so that compiling is timed apart.
        """
        shape = tuple(tuple(tensor.shape) for tensor in batch.values()) if self.xla else None
        # A step of the user's own might count that batch, or move the weights all the same.
        is_own = type(self.model).train_step is not AttentionForcingModel.train_step
        if shape in self._compiled or is_own:
            return False
        self._compiled.add(shape)
        which = f" for shape {len(self._compiled)} of up to {XLA_SHAPES}" if self.xla else ""
        logger.info("Compiling the training step%s.", which)
        self.step(tf.nest.map_structure(tf.zeros_like, batch))
        return True

    def step(self, batch: Tensors) -> dict[str, np.ndarray]:
        """Updates the model, and returns the batch's totals."""
        packed, totals = self._update(batch).numpy(), {}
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

    def _update_everywhere(self, batch: Tensors) -> tf.Tensor:
        """Steps all replicas, and returns the totals as one vector, as each GPU copy is a wait."""

        def step_on_own_rows(batch: Tensors) -> Totals:
            replica = tf.distribute.get_replica_context()
            count, number = replica.num_replicas_in_sync, replica.replica_id_in_sync_group
            share = {name: split_rows(each, count)[number] for name, each in batch.items()}
            return _totals_of_step(self.model, batch, self.model.train_step(share))

        # They are sums over all replicas, so any replica's will do.
        totals: Totals = self._strategy.experimental_local_results(
            self._strategy.run(step_on_own_rows, (batch,))
        )[0]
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


def _totals_of_step(model: AttentionForcingModel, batch: Tensors, logs: Any) -> Totals:
    """Returns the sums for the log, with whatever else an overriding `train_step` has returned.

    `batch` is that of all replicas, and `logs` is what `train_step` returned on this one.
    """
    if not isinstance(logs, Mapping) or "loss" not in logs:
        raise UserError("train_step must return a dictionary of metrics that has the key loss")
    totals = {name.removeprefix(TOTAL): logs[name] for name in logs if name.startswith(TOTAL)}
    built_in = {metric.name for metric in model.metrics} if totals else ()
    own_names = [name for name in logs if name not in built_in and not name.startswith(TOTAL)]
    own = {name: tf.cast(logs[name], tf.float32) for name in own_names}
    means = tf.distribute.get_replica_context().all_reduce("MEAN", own) if own else {}
    if not totals:
        weights = read_batch(batch).token_weights
        totals = {
            "tokens": tf.reduce_sum(weights),
            "sentences": tf.reduce_sum(weights[:, 0]),
            "applied": tf.cast(tf.math.is_finite(means["loss"]), tf.float32),
            "gradient_norm": means.pop("gradient_norm", tf.constant(0.0)),
        }
        means.setdefault("nll", means["loss"])
    return {name: mean * totals["tokens"] for name, mean in means.items()} | totals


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
