"""Seeded simulations, in which it is known whether two systems differ."""

import numpy as np
import pytest

from tests.helpers import DEMO
from tfaf import load_config
from tfaf.data.parallel import HeldOut
from tfaf.evaluation.bleu import Scorer
from tfaf.evaluation.significance import bleu_of, difference, p_value, student_quantile

SENTENCES, TRIALS, DRAWS = 150, 400, 100
# A true rate of 5% exceeds this in one simulation of a hundred.
ONE_IN_TWENTY = 0.075


def simulate(generator, seeds, seed_spread, gain=0.0):
    """Counts `[seeds, sentences, 10]` of a control and a system, on a new test set.

    A word is right with a probability that depends on the sentence, on how that sentence suits the
    system, and on the run. A `gain` or `seed_spread` of 0.01 is about one BLEU point.
    """
    lengths = generator.integers(5, 25, SENTENCES)
    ease = generator.normal(0.6, 0.1, SENTENCES)
    totals = np.broadcast_to(lengths[:, None] - np.arange(4), (seeds, SENTENCES, 4))

    def runs(advantage):
        suits = generator.normal(0, 0.05, SENTENCES)
        luck = generator.normal(0, seed_spread, (seeds, 1))
        right = (
            generator.random((seeds, SENTENCES, 24)) < (ease + suits + luck + advantage)[..., None]
        )
        right &= np.arange(24) < lengths[:, None]
        matches = []
        for _ in range(4):
            matches.append(right.sum(axis=-1, keepdims=True))
            right = right[..., :-1] & right[..., 1:]
        return np.concatenate([totals[..., :1], totals[..., :1], *matches, totals], -1, dtype=float)

    return runs(0.0), runs(gain)


def differences(seeds, seed_spread, gain=0.0, trials=TRIALS):
    generator = np.random.default_rng(seeds)
    return [
        difference(*simulate(generator, seeds, seed_spread, gain), DRAWS) for _ in range(trials)
    ]


def scorer(references):
    return Scorer(load_config("demo"), HeldOut(references, references))


def test_bleu_from_counts_is_sacrebleus():
    references = [target for _, target in DEMO["dev"][:20]]
    words = [line.split() for line in references]
    for change in (
        lambda w: w,
        lambda w: w[::-1],
        lambda w: w[:3],
        lambda w: w[2:],
        lambda w: w * 2,
    ):
        lines = [" ".join(change(line)) for line in words]
        counts = scorer(references).counts(lines)
        assert bleu_of(counts.sum(axis=0)) == pytest.approx(scorer(references).bleu(lines))
    assert bleu_of(scorer(references).counts([""] * 20).sum(axis=0)) == 0


def test_students_quantiles_are_those_of_the_tables():
    quantiles = [student_quantile(freedom) for freedom in (1, 2, 4, 30)]
    assert quantiles == pytest.approx([12.706, 4.303, 2.776, 2.042], abs=1e-3)


def test_p_values_of_equal_systems_are_uniform():
    generator = np.random.default_rng(0)
    pairs = (simulate(generator, 1, 0.0) for _ in range(TRIALS))
    values = np.array([p_value(control[0], system[0], 2 * DRAWS) for control, system in pairs])
    assert 0.025 <= np.mean(values < 0.05) <= ONE_IN_TWENTY
    assert np.mean(values < 0.5) == pytest.approx(0.5, abs=0.06)


def test_the_p_value_is_two_sided_and_equal_bleu_is_not_significant():
    references = [f"a b c d {number}" for number in range(40)]
    worse, test = ["a b c d e"] * 40, scorer(references)
    assert test.p_value(worse, references) == test.p_value(references, worse) < 0.01
    assert test.p_value(worse, ["a b c d f"] * 40) == 1
    assert test.p_value(references[:20] + worse[20:], worse[:20] + references[20:]) == 1


@pytest.mark.parametrize(
    ("seeds", "seed_spread"),
    [(1, 0.0), (2, 0.02), (2, 0.1), (3, 0.0), (3, 0.02), (3, 0.1), (5, 0.03)],
)
def test_equal_systems_are_called_different_one_time_in_twenty_or_less(seeds, seed_spread):
    assert np.mean([each.is_shown for each in differences(seeds, seed_spread)]) <= ONE_IN_TWENTY


def test_one_seed_cannot_cover_the_variance_between_seeds():
    assert np.mean([each.is_shown for each in differences(1, 0.03, trials=100)]) > 0.2


@pytest.mark.parametrize(("seeds", "gain"), [(1, 0.08), (2, 0.25), (3, 0.1), (5, 0.06), (3, -0.1)])
def test_a_planted_difference_is_found(seeds, gain):
    found = differences(seeds, 0.01, gain, trials=50)
    assert np.mean([each.is_shown and each.mean * gain > 0 for each in found]) >= 0.8
