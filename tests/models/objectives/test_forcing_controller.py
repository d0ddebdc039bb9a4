import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import assert_same_arrays, random_batch, small_model, totals_of_step
from tfaf import AttentionForcingModel, Losses
from tfaf.config.method_settings import ForcingConfig
from tfaf.models.objectives.forcing_controller import ForcingController, count_ratios
from tfaf.models.weights import named_variables, read_variables


def observe(controller, applied=True, **totals):
    controller.observe({name: tf.cast(v, tf.float32) for name, v in totals.items()}, applied)


@pytest.mark.parametrize(("kl", "expected"), [(8.0, 1.5), (0.1, 2.0), (1000.0, 0.1)])
def test_automatic_gamma_is_the_bounded_ratio_of_earlier_losses(kl, expected):
    controller = ForcingController(ForcingConfig(gamma="auto", max_gamma=2.0))
    assert float(controller.gamma()) == 1
    observe(controller, nll=12.0, attention_kl=kl)
    observe(controller, applied=False, nll=np.nan, attention_kl=np.nan)
    assert float(controller.gamma()) == pytest.approx(expected)


@pytest.mark.parametrize(("k", "share"), [(100.0, 0.25), (0.5, 0.05)])
def test_the_cap_keeps_the_best_aligned_sentences_and_never_raises_k(k, share):
    controller = ForcingController(ForcingConfig(k=k, max_share=0.25))
    assert float(controller.k()) == 0
    ratios = np.linspace(0.01, 10, 1000, dtype=np.float32)
    observe(
        controller,
        sentences=1000,
        ratio_counts=count_ratios(ratios, np.ones(1000, np.float32), tf.ones(1000)),
    )
    assert share - 0.015 <= np.mean(ratios < float(controller.k())) <= share


def test_rows_of_padding_are_not_counted():
    counts = count_ratios(tf.constant([1.0, 0.0]), tf.constant([1.0, 0.0]), tf.constant([1.0, 0.0]))
    assert float(tf.reduce_sum(counts)) == 1


@pytest.mark.parametrize("equal", [0, 600])
def test_histories_that_equal_their_reference_take_nothing_from_the_cap(equal):
    model = AttentionForcingModel(small_model(0), small_model(1), k=100.0, max_share=0.25)
    differs = np.arange(1000) >= equal
    ratios = np.where(differs, np.random.default_rng(0).uniform(1.1, 9, 1000), 1).astype(np.float32)
    ones = np.ones(1000, np.float32)
    figures = {"pass_a_kl": ratios, "pass_b_kl": ones, "generated_differs": ones * differs}
    totals = model.extra_totals(Losses(ones, ones, figures), ones)
    observe(model, sentences=1000, **totals)
    own_history = differs & (ratios < float(model.governor.k()))
    assert 0.22 <= own_history.mean() <= 0.25


def observe_share(controller, share, sentences=1000):
    """Shows the controller a batch in which `share` of the sentences pass the rule with k=3."""
    ratios = np.linspace(1, 1 + 2 / share, sentences, dtype=np.float32)
    ones = np.ones(sentences, np.float32)
    observe(controller, sentences=sentences, ratio_counts=count_ratios(ratios, ones, ones))


def guarded(share, sentences=1000, k=3.0, **settings):
    controller = ForcingController(ForcingConfig(k=k, **{"max_share": None} | settings))
    observe_share(controller, share, sentences)
    return controller


def test_the_guard_lets_none_pass_until_no_more_than_half_would():
    controller = guarded(0.8)
    assert controller.runs_away()
    assert float(controller.k()) == 0
    observe_share(controller, 0.1)
    assert float(controller.k()) == 3


@pytest.mark.parametrize(
    "case",
    [
        {"share": 0.5},
        {"share": 1.0, "sentences": 3},
        {"share": 0.8, "guard": False},
        {"share": 0.8, "k": np.inf},
    ],
)
def test_the_guard_leaves_k_alone_otherwise(case):
    assert float(guarded(**case).k()) == case.get("k", 3)


@pytest.mark.parametrize(("k", "is_healthy"), [(1.0, True), (3.0, False)])
def test_the_guard_changes_no_bit_of_a_healthy_run_and_holds_back_a_runaway(k, is_healthy):
    """An untrained student's attention hardly depends on its history, so its ratios are near 1."""
    results = []
    for guard in (True, False):
        student, teacher = (small_model(seed, bidirectional=False) for seed in (0, 1))
        model = AttentionForcingModel(student, teacher, k=k - 0.002, guard=guard, max_share=None)
        model.compile(keras.optimizers.Adam(0.001), jit_compile=False)
        update = tf.function(functools.partial(totals_of_step, model), autograph=False)
        steps = [update(tuple(map(tf.constant, random_batch(40, seed)))) for seed in range(6)]
        taken = sum(float(step["pass_a_differs"]) for step in steps) / 240
        results.append((taken, read_variables(named_variables(student))))
    (taken, weights), (unguarded_taken, unguarded_weights) = results
    if is_healthy:
        assert 0 < taken < 0.5
        assert_same_arrays(weights, unguarded_weights)
    else:
        assert taken < 0.5 < 0.9 < unguarded_taken
