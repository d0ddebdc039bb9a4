import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import small_model
from tfaf import AttentionForcingModel, Losses
from tfaf.config.method_settings import ForcingConfig
from tfaf.models.objectives.forcing_controller import ForcingController, count_ratios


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
