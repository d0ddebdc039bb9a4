"""A phase's model, optimizer and batches: building them, stepping, and their stored state."""

import functools
import re

import keras
import numpy as np
import tensorflow as tf

from tfaf.config import flatten
from tfaf.config.keys import is_among
from tfaf.config.methods import BUILT_IN, method_sections
from tfaf.config.model import ModelConfig
from tfaf.config.training import TrainConfig
from tfaf.data.batching import Batcher, PlannedBatch
from tfaf.data.joining import Examples, with_joined_pairs
from tfaf.data.pipeline import BatchPipeline, Tensors
from tfaf.data.sampling import SubwordSampler
from tfaf.data.stored_links import ensure_links, stored_links
from tfaf.models import AttentionForcingModel, Seq2Seq
from tfaf.models.first_bias import unset_biases
from tfaf.models.for_text import architecture_for
from tfaf.models.optimizers import FusedAdam, Muon
from tfaf.models.weights import assign_variables, copy_weights, named_variables, read_variables
from tfaf.storage.checkpoints import Arrays, Checkpoint, Progress, Weights
from tfaf.storage.loading import build_network
from tfaf.storage.migrations import without_unused_state
from tfaf.storage.run import PHASES
from tfaf.training.cluster import Cluster
from tfaf.training.moving_average import MovingAverage
from tfaf.training.planning.inputs import TrainingData
from tfaf.training.planning.phases import Origin, Phase
from tfaf.training.planning.schedule import planned_updates, shape_count, weight_decay
from tfaf.training.step import ReadTotals, Step

_NOT_IN_THE_GRAPH = ("forcing.k", "forcing.gamma", "forcing.student_init")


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
        self.phase, self._data = phase, data
        self._updates = planned_updates(config, data.corpus.lengths, not phase.is_alone)
        self.xla = cluster.uses_xla(train.xla, self._updates)
        seeds = np.random.SeedSequence([config.seed, PHASES.index(phase.name)])
        self.seed = int(seeds.generate_state(1)[0] >> 1)
        keras.utils.set_random_seed(self.seed)
        with cluster.strategy.scope():
            student = _student(phase, data, trained)
            model = model_class(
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
            model.shares_encoder = phase.first_weights is Origin.CUT
            model.logs_totals = True
            optimizer = _optimizer(model, train, data)
            model.compile(optimizer, jit_compile=False)
        self.learning_rate = train.learning_rate
        self._reference = None
        if phase.reference:
            self._reference = phase.reference(config, data.corpus, data.tokenizers, data.cache)
        rate = phase.sampling_rate(data.corpus.fewest_pairs)
        self._sampler = SubwordSampler(data.tokenizers.vocabularies, rate) if rate else None
        # Rows of padding cost as much as pairs do, so no batch is larger than the corpus.
        self._batch_size = min(train.batch_size, len(data.corpus.lengths))
        rows = None if train.batch_tokens else self._batch_size
        specs = dict.fromkeys(("source_ids", "target_ids"), tf.TensorSpec([rows, None], tf.int32))
        if phase.reads_links:
            specs["links"] = tf.TensorSpec([rows, 1, None, None])
        if self._reference:
            specs["reference"] = tf.TensorSpec([rows, self._reference.heads, None, None])
        self._step = Step(model, optimizer, cluster.strategy, specs)
        # A user's own step or method may build anything into its graph.
        if self.xla and model_class is AttentionForcingModel and phase.method in BUILT_IN:
            self._step = self._step.shared(_graph_key(phase, model, optimizer, specs))
        self.model = self._step.model
        self._average = MovingAverage(self.model.student) if train.moving_average else None

    def prepare(self, teacher: Weights | None) -> None:
        """Writes the word links and the attention that the batches need. One host does this."""
        if self.phase.reads_links:
            ensure_links(self._data.corpus, [each.size for each in self._data.tokenizers])
        if self._reference:
            self._reference.prepare(teacher)

    @functools.cached_property
    def _examples(self) -> Examples:
        corpus, source = self._data.corpus, self._data.tokenizers.vocabularies.source
        links = stored_links(corpus) if self.phase.reads_links else None
        given = Examples(corpus, links, corpus.weights)
        if not self.phase.joins(len(corpus.lengths)):
            return given
        return with_joined_pairs(given, corpus.openings(source.tokens))

    @functools.cached_property
    def batcher(self) -> Batcher:
        lengths, tokens = self._examples.pairs.lengths, self.phase.config.train.batch_tokens
        if self._sampler and self.xla:
            lengths = self._sampler.with_room(lengths)
        return Batcher(
            lengths,
            self.seed,
            self._batch_size,
            tokens and min(tokens, len(lengths) * int(lengths[:, 1].max())),
            shape_count(self._updates) if self.xla else None,
            weights=self._examples.weights,
        )

    @functools.cached_property
    def _pipeline(self) -> BatchPipeline:
        (pairs, links, _), load = self._examples, self._reference.load if self._reference else None
        return BatchPipeline(pairs.sides, links, self._sampler, self.xla, load)

    def batches(self, planned: list[PlannedBatch]) -> tf.data.Dataset:
        return self._pipeline.batches(planned, self.seed)

    def schedule(self, progress: Progress) -> None:
        """Sets the learning rate for the next step."""
        rate = self.phase.learning_rate(progress.epoch, progress.step, progress.stalls)
        if rate != self.learning_rate:
            self._step.optimizer.learning_rate.assign(rate)
            self.learning_rate = rate

    def compile_for(self, batch: Tensors) -> bool:
        """Compiles the step if this batch needs that, under XLA for all shapes side by side."""
        shapes = [{name: each.shape.as_list() for name, each in batch.items()}]
        if self.xla:
            sources = batch["source_ids"].shape[1]
            shapes = [_resized(shapes[0], sources, *each) for each in self.batcher.shapes]
        return self._step.compile(shapes)

    def step(self, batch: Tensors, number: int) -> ReadTotals:
        """Starts update `number`, counted from 1."""
        totals = self._step(batch)
        if self._average:
            self._average.sample(number)
        return totals

    def weights_to_keep(self) -> Arrays:
        """Returns the student's weights as they are validated and stored."""
        average = self._average
        return read_variables(average.variables if average else named_variables(self.model.student))

    def checkpoint(self, progress: Progress) -> Checkpoint:
        networks = {"student": self.model.student, "teacher": self.model.teacher}
        architectures = {role: net.architecture for role, net in networks.items() if net}
        return Checkpoint(progress, architectures, read_variables(self._variables()))

    def restore(self, checkpoint: Checkpoint) -> None:
        variables = self._variables()
        assign_variables(variables, without_unused_state(checkpoint.arrays, variables))

    def _variables(self) -> dict[str, keras.Variable]:
        averages = self._average.variables if self._average else {}
        return self._step.variables() | {f"average/{name}": v for name, v in averages.items()}


def _resized(
    shapes: dict[str, list[int]], old_sources: int, rows: int, sources: int, targets: int
) -> dict[str, list[int]]:
    """Returns a batch's shapes for other sizes. A teacher's attention keeps its source prefix."""
    scores = {
        name: [rows, shape[1], targets, shape[3] - old_sources + sources]
        for name, shape in shapes.items()
        if len(shape) == 4
    }
    return {"source_ids": [rows, sources], "target_ids": [rows, targets], **scores}


def _graph_key(
    phase: Phase,
    model: AttentionForcingModel,
    optimizer: FusedAdam,
    specs: dict[str, tf.TensorSpec],
) -> str:
    """Describes all that decides the graph of a phase's step."""
    settings = flatten(phase.config.model_dump(include={*method_sections(), "train"}))
    of_method = [key for key in settings if is_among(key, method_sections()) and phase.reads(key)]
    keys = [*of_method, "train.clip_norm", "train.accumulation_steps", "train.precision"]
    parts = (
        {key: settings[key] for key in keys if key not in _NOT_IN_THE_GRAPH},
        [network and network.architecture for network in (model.student, model.teacher)],
        (model.method, model.tied, model.train_teacher, model.shares_encoder, phase.loss_terms),
        (
            model.governor and model.governor.may_take_pass_a,
            len(unset_biases(model.trained_networks())),
        ),
        (optimizer.get_config() | {"learning_rate": None}, specs),
    )
    return repr(parts)


def _optimizer(model: AttentionForcingModel, train: TrainConfig, data: TrainingData) -> FusedAdam:
    factors = tuple(map(_size_of, model.trainable_variables if train.relative_rate else ()))
    decay = weight_decay(train, data.corpus.lengths)
    arguments = train.learning_rate, train.adam_betas, decay, factors
    if train.optimizer == "adam":
        return FusedAdam(*arguments)
    tokens = [each.tokens for each in data.tokenizers.vocabularies]
    dtype = "bfloat16" if train.precision == "mixed_bfloat16" else "float32"
    return Muon(*arguments, tokens=tokens, dtype=dtype)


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
