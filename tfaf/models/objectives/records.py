"""What an objective is given, and what it hands back."""

import enum
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfaf.config.section import Section
from tfaf.layers.base import fold
from tfaf.layers.network import Encoding, Network
from tfaf.models.objectives.losses import reference_history, sum_over_tokens
from tfaf.text.tokens import PAD_ID

Totals = dict[str, tf.Tensor]  # Sums over a batch, by the name of their metric.
# (a history, the student's encoding) -> the teacher's logits `[batch, target, vocabulary]`
TeacherLogits = Callable[[tf.Tensor, Encoding], tf.Tensor]


@dataclass(frozen=True)
class ObjectiveSettings:
    """Holds the weights of the loss terms. Each section is an attribute too, as `forcing` is."""

    label_smoothing: float = 0.0
    consistency: float = 0.0
    guided_alignment: float = 0.0
    sections: dict[str, Section] = field(default_factory=dict)

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)["sections"][name]
        except KeyError:
            raise AttributeError(name) from None


class Draw(enum.IntEnum):
    """Numbers the uses of a step's seed, so that each use has random numbers of its own."""

    ENCODER = 0
    DECODER = 1
    SAMPLING = 2
    MIXING = 3
    JOINT_TEACHER = 4
    SECOND_DROPOUT = 5


class Batch(NamedTuple):
    """Holds right-padded ids. Rows of padding alone may fill a batch; their losses are ignored."""

    source_ids: tf.Tensor  # [batch, source]
    target_ids: tf.Tensor  # [batch, target]
    seed: tf.Tensor | None = None  # [2]: every random number of the step must come from it.
    training: bool = True
    reference: tf.Tensor | None = None  # Attention to force: [batch, heads or 1, target, source]
    step: tf.Tensor | int = 0  # Updates so far.
    links: tf.Tensor | None = None  # Word links as scores: [batch, 1, target, source]
    teacher: TeacherLogits | None = None
    sample_weight: tf.Tensor | None = None  # [batch]. The model applies it to the losses.

    @property
    def token_weights(self) -> tf.Tensor:
        """Returns how much each target token counts, `[batch, target]`. Padding counts 0."""
        real = tf.cast(tf.not_equal(self.target_ids, PAD_ID), tf.float32)
        return real if self.sample_weight is None else real * self.sample_weight[:, None]

    @property
    def history(self) -> tf.Tensor:
        """Returns the reference as the decoder reads it, `[batch, target]`."""
        return reference_history(self.target_ids)

    @property
    def decoder_seed(self) -> tf.Tensor | None:
        """Returns the seed `[2]` of the decoder's dropout, or None outside training."""
        return self.seed_for(Draw.DECODER) if self.training else None

    def seed_for(self, draw: Draw) -> tf.Tensor:
        """Returns the seed `[2]` for `draw`, one use of random numbers in this step."""
        return fold(self.seed, int(draw))

    def sum_over_tokens(self, values: tf.Tensor) -> tf.Tensor:
        """Sums `values` `[batch, target]` to `[batch]`, leaving out padding."""
        return sum_over_tokens(values, self.target_ids)

    def encode(self, network: Network) -> Encoding:
        """Encodes the sources with `network`, with dropout if this is a training step."""
        return network.encode(
            self.source_ids, self.seed_for(Draw.ENCODER) if self.training else None
        )


class Losses(NamedTuple):
    """Holds tensors `[batch]`, each with a sum over every sentence's tokens."""

    loss: tf.Tensor  # What is minimised.
    nll: tf.Tensor  # Of the reference, without smoothing.
    figures: Mapping[str, tf.Tensor] = MappingProxyType({})  # Anything else to log.

    def plus(self, term: tf.Tensor | float, **figures: tf.Tensor) -> "Losses":
        """Returns these losses with `term` `[batch]` added, and with more `figures` to log."""
        return Losses(self.loss + term, self.nll, {**self.figures, **figures})

    def by_name(self) -> dict[str, tf.Tensor]:
        """Returns the loss, the NLL and the figures, each `[batch]`, by their names."""
        return {"loss": self.loss, "nll": self.nll, **self.figures}


class Metric(NamedTuple):
    """Says how one of `Losses.figures` is logged. A figure without a metric is a mean per token."""

    name: str
    per: Literal["tokens", "sentences"] = "tokens"
    tag: str | None = None  # In TensorBoard. By default `method/COLUMN`.
    logged_as: str | None = None
    status: str | None = None  # A format for the progress line, such as `KL {:.3f}`.
    optional: bool = False  # Some steps lack it, so Keras's `fit` does not report it.

    @property
    def column(self) -> str:
        """Returns the metric's name in the log."""
        return self.logged_as or self.name


class Control(NamedTuple):
    """Holds a value in force, such as a scheduled weight."""

    column: str
    tag: str
    value: float


class Histogram(NamedTuple):
    """Says how to draw a vector among `Objective.extra_totals`."""

    name: str
    tag: str
    description: str
    edges: np.ndarray  # One more than there are counts.


class Alarm(NamedTuple):
    """Warns once if a metric's recent mean per sentence passes a limit."""

    metric: str
    limit: float
    message: str


class Adversary(NamedTuple):
    """Holds weights that minimise a loss of their own, and not the student's."""

    loss: str  # Its name among `Losses.figures`.
    variables: list[keras.Variable]
    optimizer: keras.optimizers.Optimizer
    learns: Callable[[], tf.Tensor]  # Whether to update them in this step.
