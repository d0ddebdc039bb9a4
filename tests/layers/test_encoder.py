import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import VOCAB, random_batch
from tfaf import Encoder


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_outputs_and_gradients_equal_those_of_keras_layers(cell):
    ids = tf.constant(random_batch()[0])
    encoder = Encoder(VOCAB, 5, 4, cell=cell)
    kind = {"lstm": keras.layers.LSTM, "gru": keras.layers.GRU}[cell]
    stock = keras.layers.Bidirectional(kind(4, return_sequences=True, return_state=True))
    stock.build((None, None, 5))
    for ours, theirs in zip(
        encoder.cells, (stock.forward_layer, stock.backward_layer), strict=True
    ):
        for weight in ours.weights:
            weight.assign(np.random.default_rng(list(weight.shape)).normal(0, 0.5, weight.shape))
        bias = ours.bias if cell == "lstm" else np.stack([ours.bias, ours.recurrent_bias])
        theirs.set_weights([np.array(w) for w in (ours.kernel, ours.recurrent_kernel, bias)])

    with tf.GradientTape(persistent=True) as tape:
        encoding = encoder(ids)
        states, *finals = stock(tf.gather(encoder.embedding, ids), mask=ids != 0)
        losses = [tf.reduce_sum(tf.sin(each)) for each in (encoding.states, states)]
    np.testing.assert_allclose(encoding.states, states, atol=1e-5)
    summary = np.concatenate([finals[0], finals[len(finals) // 2]], axis=-1)
    np.testing.assert_allclose(encoding.summary, summary, atol=1e-5)
    np.testing.assert_allclose(
        tape.gradient(losses[0], encoder.cells[1].recurrent_kernel),
        tape.gradient(losses[1], stock.backward_layer.cell.recurrent_kernel),
        atol=1e-4,
    )


def test_a_unidirectional_encoder_does_not_see_what_follows():
    states = Encoder(VOCAB, 5, 4, bidirectional=False)(tf.constant([[4, 5, 3], [4, 6, 3]])).states
    np.testing.assert_array_equal(states[0, 0], states[1, 0])
    assert not np.allclose(states[0, 2], states[1, 2])


def test_dropout_acts_in_training_only():
    encoder, ids = Encoder(VOCAB, 5, 50, dropout=0.5), tf.fill([8, 8], 4)
    assert np.mean(encoder(ids).states == 0) == 0
    assert np.mean(encoder(ids, training=True).states == 0) == pytest.approx(0.5, abs=0.05)
