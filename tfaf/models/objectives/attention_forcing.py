"""Attention forcing: equations 15 to 23 of Dou, Lu, Manakul, Wu and Gales (2021).

A generated history is found by a probe that is not differentiated, and is then replayed with the
same dropout masks, so every sentence has one backward pass. Equation 20, in which the reference
makes the context, is each decoder's `_force`.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import tensorflow as tf

from tfaf.config.method_settings import ForcingConfig
from tfaf.config.model import AttentionLayout
from tfaf.layers.network import Decoding, Encoding, ForcedAttention, Network
from tfaf.models.objectives.base import Objective
from tfaf.models.objectives.forcing_controller import (
    RATIO_HISTOGRAM,
    ForcingController,
    count_ratios,
)
from tfaf.models.objectives.histories import generate_in_rounds, own_tokens
from tfaf.models.objectives.losses import attention_kl, fit_reference, reference_history
from tfaf.models.objectives.records import (
    Alarm,
    Batch,
    Control,
    Losses,
    Metric,
    ObjectiveSettings,
    Totals,
)
from tfaf.text.tokens import MASKED_SCORE


def reference_scores(
    teacher: Network,
    source_ids: tf.Tensor,
    target_ids: tf.Tensor,
    forcing: ForcingConfig,
    student: AttentionLayout | None = None,
) -> tf.Tensor:
    """Returns the teacher's attention scores, without dropout (equations 17 to 19, left).

    It is given for the forced heads of `student`, which by default is built like the teacher.
    """
    decoding = teacher.decoder.unroll(reference_history(target_ids), teacher.encode(source_ids))
    layout = teacher.settings.attention_layout
    heads = forcing.forced_heads(student or layout)
    groups = [layout.counterparts(head, student or layout) for head in heads]
    scores = tf.stop_gradient(tf.gather(decoding.attention, groups, axis=1))
    if len(groups[0]) == 1:
        return scores[:, :, 0]
    mean = tf.reduce_mean(tf.nn.softmax(scores), axis=2)
    return tf.maximum(tf.math.log(mean), MASKED_SCORE)


class Passes(NamedTuple):
    a: Decoding
    b: Decoding
    kl_a: tf.Tensor
    kl_b: tf.Tensor

    def selects_a(self, k: tf.Tensor) -> tf.Tensor:
        """Tells where KL_A < k·KL_B. An infinite k selects A even where KL_B is 0."""
        return tf.math.is_inf(k) | (self.kl_a < k * self.kl_b)


class Selection(NamedTuple):
    """Holds the history that each sentence trains on, and the metrics of that choice."""

    history: tf.Tensor  # [batch, target]
    metrics: dict[str, tf.Tensor]  # Each is [batch].

    @classmethod
    def of_pass_b(cls, batch: Batch) -> Self:
        nowhere = tf.zeros_like(batch.target_ids[:, 0], tf.float32)
        return cls(batch.history, {"pass_a": nowhere, "pass_a_differs": nowhere})


class ForcedStudent:
    """Runs a student on one batch, under that batch's reference attention."""

    def __init__(self, network: Network, batch: Batch, forcing: ForcingConfig) -> None:
        self.network, self.batch, self.forcing = network, batch, forcing
        self.encoding: Encoding = batch.encode(network)
        heads = forcing.forced_heads(network.settings.attention_layout)
        self.reference = fit_reference(batch.reference, self.encoding, heads)
        self.forced: ForcedAttention | None = None if forcing.context == "own" else self.reference

    def kl(self, decoding: Decoding) -> tf.Tensor:
        """Returns the KL from the reference attention to the student's own (equation 16)."""
        own = tf.gather(decoding.attention, self.reference.heads, axis=1)
        targets, epsilon = self.batch.target_ids, self.forcing.epsilon
        return attention_kl(self.reference.scores, own, self.encoding.mask, targets, epsilon)

    def both_passes(self) -> Passes:
        """Runs pass A on its own output, and pass B on the reference (equations 18 to 21)."""
        batch, encoding, rounds = self.batch, self.encoding, self.forcing.rounds
        choose = own_tokens(batch, self.forcing.history == "sample")
        decoder = self.network.decoder
        if rounds:
            a, b = generate_in_rounds(decoder, encoding, batch, choose, self.forced, rounds)
        else:
            seed = batch.decoder_seed
            a, b = decoder.generate_beside(batch.history, encoding, choose, seed, self.forced)
        return Passes(a, b, self.kl(a), self.kl(b))


class AutomaticAttentionForcing(Objective, method="aaf"):
    """Gives `AttentionForcingModel.sentence_losses` the selection of a pass, and its loss."""

    histograms = (RATIO_HISTOGRAM,)
    figures = (
        Metric("attention_kl", tag="loss/attention_kl", status="KL {:.3f}"),
        Metric(
            "pass_a",
            per="sentences",
            tag="passes/share_of_a",
            logged_as="pass_a_share",
            status="pass A {:.0%}",
        ),
        Metric(
            "pass_a_differs",
            per="sentences",
            tag="passes/share_of_a_with_own_history",
            logged_as="pass_a_differs_share",
        ),
        Metric(
            "generated_differs",
            per="sentences",
            tag="passes/share_of_generated_that_differ",
            logged_as="generated_differs_share",
            optional=True,
        ),
        Metric(
            "guarded",
            per="sentences",
            tag="passes/guarded",
            logged_as="guarded_share",
            optional=True,
        ),
        Metric("pass_a_kl", tag="passes/kl_a", optional=True),
        Metric("pass_b_kl", tag="passes/kl_b", optional=True),
    )
    selects = True

    def __init__(self, settings: ObjectiveSettings, network: Network) -> None:
        super().__init__(settings, network)
        self.controller = ForcingController(settings.forcing, self.selects)

    def select(self, passes: Passes, batch: Batch) -> Selection:
        """Takes pass A's history where KL_A < k·KL_B, and the reference elsewhere."""
        uses_a, generated = passes.selects_a(self.controller.k()), passes.a.history
        differs = batch.sum_over_tokens(tf.cast(generated != batch.history, tf.float32)) > 0
        shares = {
            "pass_a": uses_a,
            "pass_a_differs": uses_a & differs,
            "generated_differs": differs,
        }
        if self.controller.guards:
            shares["guarded"] = tf.fill(tf.shape(uses_a), self.controller.runs_away())
        metrics = {name: tf.cast(each, tf.float32) for name, each in shares.items()}
        metrics |= {"pass_a_kl": passes.kl_a, "pass_b_kl": passes.kl_b}
        return Selection(tf.where(uses_a[:, None], generated, batch.history), metrics)

    def replay(self, student: ForcedStudent, selection: Selection) -> Losses:
        """Runs each sentence's selected pass for its gradient, and returns NLL + gamma·KL."""
        losses, decoding = self.likelihood(
            student.network, student.batch, student.encoding, selection.history, student.forced
        )
        kl = student.kl(decoding)
        return losses.plus(self.controller.gamma() * kl, attention_kl=kl, **selection.metrics)

    def extra_totals(self, losses: Losses, real: tf.Tensor) -> Totals:
        figures = losses.figures
        if "pass_a_kl" not in figures:
            return {}
        differs = real * figures["generated_differs"]
        return {"ratio_counts": count_ratios(figures["pass_a_kl"], figures["pass_b_kl"], differs)}

    def observe(self, totals: Totals, applied: tf.Tensor) -> None:
        self.controller.observe(totals, applied)

    def controls(self, step: tf.Tensor) -> Sequence[Control]:
        values = {"gamma": float(self.controller.gamma()), "k": float(self.controller.k())}
        return [Control(n, f"passes/{n}", v) for n, v in values.items() if math.isfinite(v)]

    def alarm(self) -> Alarm | None:
        if not (self.selects and math.isfinite(self.settings.forcing.k)):
            return None
        if self.controller.guards:
            return Alarm(
                "guarded",
                0.0,
                "the guard has paused pass A, since over half of the sentences would have trained "
                "on their own history, and the student would have learnt to ignore it.",
            )
        return Alarm(
            "pass_a_differs",
            0.5,
            "the share of pass A is running away: over half of the sentences train on a history "
            "that differs from their reference, which usually costs BLEU. "
            "Lower forcing.k or forcing.gamma, or set forcing.guard=true.",
        )


class VanillaAttentionForcing(AutomaticAttentionForcing, method="vaf"):
    """Takes pass A for every sentence."""

    selects = False
