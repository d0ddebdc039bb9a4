import numpy as np
import pytest
import tensorflow as tf
from tfaf.models.governor import Governor, count_ratios

from tfaf.config.training import ForcingConfig


def observe(governor, applied=True, **totals):
    governor.observe({name: tf.cast(v, tf.float32) for name, v in totals.items()}, applied)


@pytest.mark.parametrize(("kl", "expected"), [(8.0, 1.5), (0.1, 2.0), (1000.0, 0.1)])
def test_automatic_gamma_is_the_bounded_ratio_of_earlier_losses(kl, expected):
    governor = Governor("aaf", ForcingConfig(gamma="auto", max_gamma=2.0))
    assert float(governor.gamma()) == 1
    observe(governor, nll=12.0, attention_kl=kl)
    observe(governor, applied=False, nll=np.nan, attention_kl=np.nan)
    assert float(governor.gamma()) == pytest.approx(expected)


@pytest.mark.parametrize(("k", "share"), [(100.0, 0.25), (0.5, 0.05)])
def test_the_cap_keeps_the_best_aligned_sentences_and_never_raises_k(k, share):
    governor = Governor("aaf", ForcingConfig(k=k, max_share=0.25))
    assert float(governor.k()) == 0
    ratios = np.linspace(0.01, 10, 1000, dtype=np.float32)
    observe(governor, ratio_counts=count_ratios(ratios, np.ones(1000, np.float32), tf.ones(1000)))
    assert share - 0.015 <= np.mean(ratios < float(governor.k())) <= share


def test_rows_of_padding_are_not_counted():
    counts = count_ratios(tf.constant([1.0, 0.0]), tf.constant([1.0, 0.0]), tf.constant([1.0, 0.0]))
    assert float(tf.reduce_sum(counts)) == 1
