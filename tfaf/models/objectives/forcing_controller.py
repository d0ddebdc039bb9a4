"""Sets gamma and k from earlier steps, so that no sentence's loss depends on its batch."""

from typing import Literal

import numpy as np
import tensorflow as tf

from tfaf.config.method_settings import ForcingConfig
from tfaf.layers.base import Layer
from tfaf.models.objectives.base import MEMORY
from tfaf.models.objectives.records import Histogram, Totals

MIN_GAMMA = 0.1
RUNAWAY_SHARE = 0.5  # While more would take pass A, the guard lets none take it.
# Edges of the bins of KL_A / KL_B, sixteen to each power of two.
RATIO_EDGES = (2 ** (np.arange(-64, 129) / 16 + 1 / 32)).astype(np.float32)
RATIO_HISTOGRAM = Histogram(
    "ratio_counts",
    "passes/log2_kl_ratio",
    "Generated histories that differ from their reference, by log2(KL_A / KL_B). "
    "Those below log2(k) take pass A.",
    np.arange(-65, 130) / 16 + 1 / 32,
)


def count_ratios(kl_a: tf.Tensor, kl_b: tf.Tensor, counted: tf.Tensor) -> tf.Tensor:
    """Counts sentences by KL ratio: below the first edge, between each two, and above the last."""
    edges_passed = tf.cast(kl_a[:, None] >= RATIO_EDGES * kl_b[:, None], tf.int32)
    bins = tf.one_hot(tf.reduce_sum(edges_passed, axis=1), len(RATIO_EDGES) + 1)
    return tf.reduce_sum(bins * counted[:, None], axis=0)


class ForcingController(Layer):
    """Holds the gamma and the k in force. Without `selects`, k is always infinite."""

    def __init__(self, forcing: ForcingConfig, selects: bool = True) -> None:
        super().__init__(name="controller", dtype="float32")
        self._selects, self._max_gamma = selects, forcing.max_gamma
        self._max_share = forcing.max_share if selects else None
        self.guards = selects and forcing.guard
        # Variables, so that a traced step sees a change. They are settings, and so not stored.
        self._k, self._gamma = (tf.Variable(0.0, trainable=False) for _ in range(2))
        self.set(forcing.k, forcing.gamma)
        shapes = {"nll": (), "attention_kl": (), "ratio_counts": (len(RATIO_EDGES) + 1,)}
        self.nll, self.attention_kl, self.ratio_counts = (
            self.add_weight(
                shape, "zeros", trainable=False, aggregation="only_first_replica", name=name
            )
            for name, shape in shapes.items()
        )

    def set(self, k: float, gamma: float | Literal["auto"]) -> None:
        """Sets k and gamma. A change of `may_take_pass_a` shows only in steps traced later."""
        self._k.assign(k if self._selects else np.inf)
        self._gamma.assign(np.nan if gamma == "auto" else gamma)
        self.may_take_pass_a = k > 0 or not self._selects

    def gamma(self) -> tf.Tensor:
        """Returns gamma, which under `auto` is the recent NLL over the recent KL, within bounds."""
        nll, kl = self.read(self.nll), self.read(self.attention_kl)
        automatic = tf.clip_by_value(tf.where(kl > 0, nll / kl, 1.0), MIN_GAMMA, self._max_gamma)
        return tf.where(tf.math.is_nan(self._gamma), automatic, self._gamma)

    def k(self) -> tf.Tensor:
        """Returns the threshold in force, which `max_share` and the guard may have lowered."""
        k = self._capped_k()
        return tf.where(self.runs_away(), 0.0, k) if self.guards else k

    def runs_away(self) -> tf.Tensor:
        """Tells whether clearly too many recent sentences would train on a history of their own.

        The rule trusts a history if the attention stays near the teacher's. A student whose
        attention hardly depends on its history passes that test however badly it writes, and
        training on such histories teaches it to ignore them all the more.
        """
        k, counts = self._capped_k(), self.read(self.ratio_counts)
        admitted = tf.reduce_sum(tf.where(k >= RATIO_EDGES, counts[:-1], 0.0))
        total = tf.reduce_sum(counts)
        chance = tf.sqrt(total)  # Two standard deviations, so that a few sentences prove nothing.
        return tf.math.is_finite(k) & (admitted > RUNAWAY_SHARE * total + chance)

    def observe(self, totals: Totals, applied: tf.Tensor) -> None:
        if "ratio_counts" in totals:
            # A history that equals its reference takes nothing from the cap. In the last bin it is
            # below no threshold, and still counts towards the whole.
            counts = totals["ratio_counts"]
            equal = totals["sentences"] - tf.reduce_sum(counts)
            totals = {**totals, "ratio_counts": counts + tf.pad([equal], [[len(RATIO_EDGES), 0]])}
        for running in self.weights:
            if running.name in totals:
                old = self.read(running)
                running.assign(tf.where(applied, MEMORY * old + totals[running.name], old))

    def _capped_k(self) -> tf.Tensor:
        """Returns the largest threshold up to k that recently let no more than `max_share` pass."""
        k = tf.convert_to_tensor(self._k)
        if self._max_share is None or self._max_share >= 1:
            return k
        counts = self.read(self.ratio_counts)
        is_within = tf.cumsum(counts)[:-1] < self._max_share * tf.reduce_sum(counts)
        return tf.minimum(k, tf.reduce_max(tf.where(is_within, RATIO_EDGES, 0.0)))
