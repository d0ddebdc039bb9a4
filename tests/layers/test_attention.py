import numpy as np
import pytest

from tfaf import Attention

GENERATOR = np.random.default_rng(0)
QUERIES = GENERATOR.normal(size=(2, 8, 4)).astype(np.float32)
STATES = GENERATOR.normal(size=(2, 9, 4)).astype(np.float32)
LENGTHS = [9, 5]


def score(layer, query, state):
    if layer.score == "dot":
        return query @ state
    key = state @ layer.key_kernel.numpy()
    if layer.score == "general":
        return query @ key
    return np.tanh(query @ layer.query_kernel.numpy() + key) @ layer.score_vector.numpy()[:, 0]


def expected_weights(layer, query, states, position):
    """Luong et al.'s equations 7 to 10, one position at a time."""
    centre, radius = min(position, len(states) - 1), layer.window_radius
    if layer.window == "predictive":
        logit = np.tanh(query @ layer.centre_kernel.numpy()) @ layer.centre_vector.numpy()[:, 0]
        centre = (len(states) - 1) / (1 + np.exp(-logit))
    weights = np.zeros(9)
    for place, state in enumerate(states):
        if layer.window == "global" or abs(place - centre) <= radius:
            weights[place] = np.exp(score(layer, query, state))
    weights /= weights.sum()
    if layer.window == "predictive":
        weights *= np.exp(-((np.arange(9) - centre) ** 2) / (2 * (radius / 2) ** 2))
    return weights


@pytest.mark.parametrize("window", ["global", "monotonic", "predictive"])
@pytest.mark.parametrize("kind", ["dot", "general", "concat"])
def test_weights_match_the_equations(kind, window):
    layer = Attention(4, 4, kind, window, window_radius=2)
    weights = layer.normalized(QUERIES, STATES, np.arange(9) < np.array(LENGTHS)[:, None])
    for row, length in enumerate(LENGTHS):
        for position, query in enumerate(QUERIES[row]):
            expected = expected_weights(layer, query, STATES[row, :length], position)
            np.testing.assert_allclose(weights[row, position], expected, atol=1e-5)
