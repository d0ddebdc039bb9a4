"""Whether a difference in BLEU or chrF is more than chance, from each sentence's n-gram counts."""

import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

# Counts of sentences add up to those of a corpus. For BLEU, the last axis holds the translation's
# length, the reference's length, the matching n-grams of orders 1 to 4, and all n-grams of those
# orders. For chrF, it holds the translation's, the reference's and the matching n-grams of each of
# the orders 1 to 6 in turn.
Counts = npt.NDArray[np.float64]
Floats = npt.NDArray[np.float64]

CONFIDENCE = 0.95
DRAWS = 2000
_BLEU_COUNTS = 10
_DRAWS_AT_ONCE = 250  # Bounds the memory that a large test set takes.


class Difference(NamedTuple):
    """Holds a system's score minus its control's: the mean over seeds, with its interval."""

    mean: float
    low: float
    high: float

    @property
    def is_shown(self) -> bool:
        return self.low > 0 or self.high < 0


def bleu_of(counts: Counts) -> Floats:
    """Computes sacrebleu's BLEU with its default smoothing, for many corpora at once."""
    length, reference_length = counts[..., 0], counts[..., 1]
    matches, totals = counts[..., 2:6], counts[..., 6:]
    smoothed = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0, axis=-1))
    log_precision = np.log(smoothed / np.maximum(totals, 1)).mean(axis=-1)
    log_brevity = np.minimum(0, 1 - reference_length / np.maximum(length, 1))
    is_scored = (matches[..., 0] > 0) & (totals[..., -1] > 0)
    return np.where(is_scored, 100 * np.exp(log_precision + log_brevity), 0.0)


def chrf_of(counts: Counts) -> Floats:
    """Computes sacrebleu's chrF, for many corpora at once."""
    own, reference, matches = (counts[..., part::3] for part in range(3))
    has_both = (own > 0) & (reference > 0)
    precision, recall = (
        (has_both * matches / np.maximum(total, 1)).sum(-1) / np.maximum(has_both.sum(-1), 1)
        for total in (own, reference)
    )
    return np.asarray(100 * 5 * precision * recall / np.maximum(4 * precision + recall, 1e-16))


def score_of(counts: Counts) -> Floats:
    """Computes the metric that `counts` are for, which their last axis tells."""
    return bleu_of(counts) if counts.shape[-1] == _BLEU_COUNTS else chrf_of(counts)


def p_value(control: Counts, system: Counts, draws: int = DRAWS) -> float:
    """Runs the two-sided paired randomisation test, on counts `[sentences, counts]`.

    If two systems are equally good, it does not matter which of them wrote which translation of a
    sentence. So this swaps translations at random, and counts the gaps as large as the real gap.
    """
    generator, own, other = np.random.default_rng(0), system.sum(axis=0), control.sum(axis=0)
    gap, as_large = abs(score_of(own) - score_of(other)), 0
    for size in _portions(draws):
        moved = generator.integers(0, 2, (size, len(control))) @ (control - system)
        gaps = abs(score_of(own + moved) - score_of(other - moved))
        as_large += int((gaps >= gap - 1e-9).sum())
    return (as_large + 1) / (draws + 1)


def difference(control: Counts, system: Counts, draws: int = DRAWS) -> Difference:
    """Compares counts `[seeds, sentences, counts]`, whose runs are paired by seed.

    The interval has two margins, which add in squares. The margin for sentences is what all seeds'
    differences have in common under the bootstrap. The margin for seeds is Student's interval over
    those differences, and a single seed has none.
    """
    seeds, sentences, _ = control.shape
    by_seed = score_of(system.sum(axis=1)) - score_of(control.sum(axis=1))
    portions = _bootstrap_weights(sentences, draws)
    resampled = [score_of(weights @ system) - score_of(weights @ control) for weights in portions]
    covariance = np.atleast_2d(np.cov(np.concatenate(resampled, axis=1)))
    normal = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    margin = normal * math.sqrt(max(0, covariance.mean()))
    if seeds > 1:
        shared = max(0, covariance[~np.eye(seeds, dtype=bool)].mean())
        seed_margin = student_quantile(seeds - 1) * by_seed.std(ddof=1) / math.sqrt(seeds)
        # Seeds that happen to agree must not make the interval narrower than sentences alone do.
        margin = max(margin, math.hypot(normal * math.sqrt(shared), seed_margin))
    mean = float(by_seed.mean())
    return Difference(mean, mean - margin, mean + margin)


def student_quantile(freedom: int) -> float:
    """Returns the t that holds `CONFIDENCE` of Student's distribution between -t and t."""
    # With t = sqrt(freedom) * tan(angle), the density is proportional to a power of the cosine.
    angles = np.linspace(0, math.pi / 2, 10_001)
    mass = np.cumsum(np.cos((angles[:-1] + angles[1:]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(CONFIDENCE * mass[-1], mass, angles[1:]))


def _bootstrap_weights(sentences: int, draws: int) -> Iterator[Floats]:
    """Yields how often each sentence is drawn, `[draws, sentences]`, in portions."""
    generator = np.random.default_rng(0)
    for size in _portions(draws):
        drawn = generator.integers(0, sentences, (size, sentences))
        yield np.array([np.bincount(row, minlength=sentences) for row in drawn], np.float64)


def _portions(draws: int) -> list[int]:
    return [min(_DRAWS_AT_ONCE, draws - done) for done in range(0, draws, _DRAWS_AT_ONCE)]
