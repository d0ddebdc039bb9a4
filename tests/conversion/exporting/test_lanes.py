import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import small_transformer
from tfaf.conversion.exporting import lanes
from tfaf.models.search import beam_search
from tfaf.models.searching import search_problem
from tfaf.text.tokens import END_ID
from tfaf.translation.engines.lines import pad_ids

LENGTHS = [9, 8, 5, 4, 4, 2, 0]  # With their end tokens, the first two have half of the 39.


@pytest.mark.parametrize(("least_tokens", "expected"), [(39, [(2, 10), (5, 6)]), (40, [(7, 10)])])
def test_a_large_batch_is_searched_in_two_halves_with_the_same_results(
    least_tokens, expected, monkeypatch
):
    monkeypatch.setattr(lanes, "LEAST_LANE_TOKENS", least_tokens)
    network, generator, shapes = small_transformer(), np.random.default_rng(0), []
    source_ids = pad_ids([[*generator.integers(4, 10, n).tolist(), END_ID] for n in LENGTHS])
    limits = tf.constant([6, 5, 4, 3, 2, 1, 0])

    def search(ids, limits):
        tf.py_function(lambda ids: shapes.append(tuple(ids.shape)), [ids], [])
        return beam_search(search_problem(network, ids, limits), 2)

    found = lanes.in_two_lanes(search, beam_size=2)(source_ids, limits)
    assert sorted(shapes) == expected
    for own, whole in zip(found, search(source_ids, limits), strict=True):
        np.testing.assert_allclose(own, whole, atol=1e-5)


def test_a_lone_blank_stays_in_the_first_lane_however_wide_the_beam(monkeypatch):
    monkeypatch.setattr(lanes, "LEAST_LANE_TOKENS", 1)
    network = small_transformer()

    def search(ids, limits):
        return beam_search(search_problem(network, ids, limits), 2)

    found = lanes.in_two_lanes(search, beam_size=2)(tf.constant([[END_ID]]), tf.constant([0]))
    assert found.ids[:, 0].numpy().tolist() == [[END_ID]]
