import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import NETWORKS, STORED, random_batch, write_lines
from tfaf.config.method_settings import ForcingConfig
from tfaf.layers.network import ForcedAttention
from tfaf.models.objectives.losses import output_losses, reference_history
from tfaf.translation.engines.posterior import posterior_attention


@pytest.mark.parametrize("kind", NETWORKS)
def test_it_is_attention_times_the_likelihoods_slope_towards_each_position(kind):
    network, forcing, step = NETWORKS[kind](), ForcingConfig(), 0.01
    source, target = (tf.constant(ids) for ids in random_batch(rows=2, source=4, target=3))
    decoder, heads = network.decoder, forcing.aligning_heads(network.settings.attention_layout)
    history, encoding = reference_history(target), network.encode(source)
    own = tf.nn.softmax(tf.gather(decoder.unroll(history, encoding).attention, heads, axis=1))

    def log_likelihood(position, distance):
        weights = own.numpy()
        weights[:, :, 1] += distance * (np.eye(4)[position] - weights[:, :, 1])
        forced = ForcedAttention(tf.math.log(weights), heads)
        states = decoder.unroll(history, encoding, None, forced).states
        return -output_losses(decoder.logits(states), target)[0].numpy()

    slopes = np.array([log_likelihood(j, step) - log_likelihood(j, 0) for j in range(4)]).T / step
    prior = own.numpy().mean(axis=1)[:, 1]
    expected = prior * np.exp(slopes)
    expected /= expected.sum(axis=1, keepdims=True)
    found = posterior_attention(network, source, target, forcing).numpy()[:, 1]
    assert np.abs(expected - prior).max() > 0.02
    np.testing.assert_allclose(found, expected, atol=0.005)


def test_the_command_follows_words_that_have_changed_places(tfaf, stored_translator, tmp_path):
    files = {
        "source": "The cat finds the key.",
        "target": "La clé trouve le chat.",
        "gold": "0p0 3p0 4-1 2-2 0p3 3p3 1-4",
    }
    flags = [f"--{name}={write_lines(tmp_path / name, [line])}" for name, line in files.items()]
    plain, posterior = (
        float(tfaf("align", f"--model={STORED}/subwords", *flags, *more).split()[-1])
        for more in ([], ["--posterior"])
    )
    assert posterior < plain
