"""Rewards and ensembles, on the tables of `test_search.py`."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import random_batch, small_model, small_transformer
from tests.models.search.test_search import END, LIMITS, TABLES, WORDS, listed, problem, score
from tfaf.config.search_options import Rewards
from tfaf.models.search import beam_search
from tfaf.models.search.ensemble import ensemble
from tfaf.models.searching import opposite_scores, search_problem
from tfaf.training.fitting import _climb

# The step attends to the token that it has read, so these are the source positions that count.
TO_COVER = np.array([0, 1, 0, 0, 1, 1], np.float32)


def rank(table, ids, rewards):
    words = ids[:-1]
    bigrams = list(zip((0, *words), words, strict=False))
    return (
        score(table, ids) / ((5 + len(ids)) / 6)
        + rewards.length * min(len(words), rewards.ratio * TO_COVER.sum())
        + rewards.coverage * len(set(words[:-1]))
        - rewards.repetition * (len(bigrams) - len(set(bigrams)))
    )


@pytest.mark.parametrize(
    "rewards", [Rewards(0.5, length=2.0), Rewards(coverage=1.5), Rewards(1.0, 1.0, 0.5, 3.0)]
)
def test_a_wide_beam_finds_the_order_of_exhaustive_search(rewards):
    own = problem()._replace(to_cover=tf.constant([TO_COVER] * len(LIMITS)))
    found = beam_search(own, 40, 1.0, rewards)
    assert not np.array_equal(found.ids[:, 0], beam_search(own, 40, 1.0).ids[:, 0])
    for table, limit, ids, scores in zip(TABLES, LIMITS, found.ids, found.scores, strict=True):
        every = [(*w, END) for n in range(limit) for w in itertools.product(WORDS, repeat=n)]
        every.sort(key=lambda each: -rank(table, each, rewards))
        assert [listed(row) for row in ids[: len(every)]] == every
        # The scores stay the model's own.
        np.testing.assert_allclose(scores[: len(every)], [score(table, e) for e in every], 1e-4)


def test_rescoring_orders_the_finished_hypotheses():
    plain = beam_search(problem(), 3)
    found = beam_search(problem(), 3, rescore=lambda ids: tf.constant([[0.0, 0.0, 99.0]]))
    for before, after in zip(plain, found, strict=True):
        np.testing.assert_array_equal(after[0], tf.gather(before[0], [2, 0, 1]))


def test_an_ensemble_scores_by_the_mean_of_its_probabilities():
    networks, (sources, _) = [small_model(1), small_transformer(2)], random_batch(3)
    found = beam_search(
        ensemble([search_problem(each, tf.constant(sources), 4) for each in networks]), 2
    )
    ids = found.ids[:, 1].numpy()
    mean = np.mean([tf.nn.softmax(each((sources, ids))) for each in networks], axis=0)
    expected = np.log(np.take_along_axis(mean, ids[..., None], 2)[..., 0]) * (ids > 0)
    np.testing.assert_allclose(found.token_scores[:, 1], expected, atol=1e-5)


def test_the_opposite_score_is_the_sources_probability(monkeypatch):
    monkeypatch.setattr("tfaf.models.searching._SCORED_TOKENS", 5)
    network, (sources, targets) = small_model(), random_batch(4)
    found = opposite_scores(network, tf.constant(sources[:2]), tf.reshape(targets, [2, 2, -1]))
    repeated = np.repeat(sources[:2], 2, axis=0)
    log_probs = tf.gather(tf.nn.log_softmax(network((targets, repeated))), repeated, batch_dims=2)
    expected = np.sum(log_probs * (repeated > 0), axis=1) / ((5 + (repeated > 0).sum(axis=1)) / 6)
    np.testing.assert_allclose(np.ravel(found), expected, 1e-5)


def test_generate_takes_rewards():
    network, (sources, _) = small_model(), random_batch(3)
    for ratio in (1, 2):
        ids = network.generate(sources, 2, rewards=Rewards(ratio, length=50.0, repetition=0.0))
        assert np.all(
            np.count_nonzero(ids, axis=1) > ratio * (np.count_nonzero(sources, axis=1) - 1)
        )


@pytest.mark.parametrize("best", [0.0, 0.1, 0.8])
def test_the_fit_climbs_either_way(best):
    found = _climb(lambda each: -abs(each.length - best), Rewards(length=0.1), "length")
    assert found.length == best
