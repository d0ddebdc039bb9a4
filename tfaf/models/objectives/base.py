"""What a training method must provide, and the registry that finds one by name."""

from collections.abc import Sequence
from typing import Any, ClassVar

import tensorflow as tf

from tfaf.config import Config
from tfaf.config.methods import BUILT_IN, METHODS, Method
from tfaf.config.section import Section
from tfaf.errors import UserError
from tfaf.layers.base import Layer
from tfaf.layers.network import Decoding, Encoding, ForcedAttention, Network
from tfaf.models.objectives.losses import output_losses
from tfaf.models.objectives.records import (
    Adversary,
    Alarm,
    Batch,
    Control,
    Histogram,
    Losses,
    Metric,
    ObjectiveSettings,
    Totals,
)
from tfaf.models.objectives.terms import TERMS, ForwardPass

MEMORY = 0.98  # A running sum keeps this much at each step: about the last 50 steps count.

_REGISTRY: dict[str, type["Objective"]] = {}
_CHOICE_OF_REFERENCE = tuple(
    f"forcing.{key}" for key in ("reference", "teacher", "cache_attention", "layers", "heads")
)


class Objective(Layer):
    """Defines a training method. A subclass's `method` becomes a value of `train.method`.

    Its weights are stored in checkpoints. Trainable ones learn with the student, unless
    `adversary` claims them. Example:

        class Damped(tfaf.Objective, method="damped"):
            def sentence_losses(self, network, batch):
                losses, decoding = self.likelihood(network, batch, batch.encode(network))
                energy = batch.sum_over_tokens(tf.reduce_mean(decoding.states**2, axis=-1))
                return losses.plus(0.1 * energy, energy=energy)

    Keywords beside `method` declare the rest:
        settings: A `Settings` class. Its keys form a section that has the method's name.
        reference: A `Reference` class, whose attention arrives as `batch.reference`.
        reads: The keys or sections of other methods that it reads, such as `forcing.history`.
            A method that declares nothing is taken to read them all.
        ignores: The keys that it does not read, such as `train.consistency`.
    """

    method: ClassVar[str]
    figures: ClassVar[Sequence[Metric]] = ()
    histograms: ClassVar[Sequence[Histogram]] = ()
    needs_reference: ClassVar[bool] = False  # Whether it reads `batch.reference`.

    def __init_subclass__(
        cls,
        method: str | None = None,
        settings: type[Section] | None = None,
        reference: type[Any] | None = None,
        reads: Sequence[str] = (),
        ignores: Sequence[str] = (),
        **kwargs: Any,
    ) -> None:
        super().__init_subclass__(**kwargs)
        if not method:
            return
        if all(method != built_in.name for built_in in BUILT_IN):
            if settings and method in Config.model_fields:
                raise ValueError(f"the settings already have a section {method}; rename the method")
            chosen = _CHOICE_OF_REFERENCE if cls.needs_reference and not reference else ()
            declared = (*reads, *chosen) if settings or reference or reads else None
            needs_reference = cls.needs_reference or bool(reference)
            METHODS[method] = Method(
                method, settings, declared, tuple(ignores), needs_reference, reference
            )
        cls.method, cls.needs_reference = method, METHODS[method].needs_reference
        _REGISTRY[method] = cls

    def __init__(self, settings: ObjectiveSettings, network: Network) -> None:
        """Keeps `settings`. `network` is the student, to read sizes from, and must not be kept."""
        super().__init__(name="objective", dtype="float32")
        self.settings = settings

    def sentence_losses(self, network: Network, batch: Batch) -> Losses:
        """Returns the losses of `network` on `batch`, each `[batch]`. A subclass defines it."""
        raise NotImplementedError

    def likelihood(
        self,
        network: Network,
        batch: Batch,
        encoding: Encoding,
        history: tf.Tensor | None = None,
        forced: ForcedAttention | None = None,
    ) -> tuple[Losses, Decoding]:
        """Returns the losses of writing the target, with the terms that are on, and the decoding.

        Args:
            network, batch: As given to `sentence_losses`.
            encoding: The result of `batch.encode(network)`.
            history: The ids `[batch, target]` to read. By default the target (teacher forcing).
            forced: Scores `[batch, heads, target, source]` that make the contexts.
        """
        history = batch.history if history is None else history
        return likelihood(network, batch, encoding, history, self.settings, forced)

    def extra_totals(self, losses: Losses, real: tf.Tensor) -> Totals:
        """Returns more sums of `losses` for `observe` and histograms. `real` weighs the rows."""
        return {}

    def observe(self, totals: Totals, applied: tf.Tensor) -> None:
        """Receives in the graph a step's `totals` over all replicas, and `applied`, a boolean."""

    def controls(self, step: tf.Tensor) -> Sequence[Control]:
        """Returns the values in force at `step`, such as a scheduled weight, for the log."""
        return ()

    def alarm(self) -> Alarm | None:
        """Returns the limit on a metric at which training warns, if there is one."""
        return None

    def adversary(self) -> Adversary | None:
        """Returns the weights that minimise a loss of their own, if there are any."""
        return None


class TeacherForcing(Objective, method="tf"):
    """Trains on the target as history, with the decoder's own attention (equation 8)."""

    def sentence_losses(self, network: Network, batch: Batch) -> Losses:
        return teacher_forcing(network, batch, self.settings)


def find_objective(method: str) -> type[Objective]:
    if method not in _REGISTRY:
        raise UserError(
            f"train.method={method} is not defined in this program; import its class first, "
            f"or choose from {', '.join(_REGISTRY)}"
        )
    return _REGISTRY[method]


def teacher_forcing(network: Network, batch: Batch, settings: ObjectiveSettings) -> Losses:
    return likelihood(network, batch, batch.encode(network), batch.history, settings)[0]


def likelihood(
    network: Network,
    batch: Batch,
    encoding: Encoding,
    history: tf.Tensor,
    settings: ObjectiveSettings,
    forced: ForcedAttention | None = None,
) -> tuple[Losses, Decoding]:
    forward = forward_pass(network, batch, encoding, history, forced)
    nll, loss = output_losses(forward.logits, batch.target_ids, settings.label_smoothing)
    return with_terms(Losses(loss, nll), forward, settings), forward.decoding


def forward_pass(
    network: Network,
    batch: Batch,
    encoding: Encoding,
    history: tf.Tensor,
    forced: ForcedAttention | None = None,
) -> ForwardPass:
    decoding = network.decoder.unroll(history, encoding, batch.decoder_seed, forced)
    logits = network.decoder.logits(decoding.states)
    return ForwardPass(network, batch, history, forced, encoding, decoding, logits)


def with_terms(losses: Losses, forward: ForwardPass, settings: ObjectiveSettings) -> Losses:
    for term in TERMS if forward.batch.training else ():
        losses = term(losses, forward, settings)
    return losses
