import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import VOCAB, assert_gradients_match, random_batch, small_model
from tfaf import AttentionForcingModel, Batch, Translator, load_config
from tfaf.text.vocabulary.pair import Tokenizers
from tfaf.text.vocabulary.tokenizers import WhitespaceTokenizer

pytestmark = pytest.mark.integration

GRU = {"cell": "gru", "bidirectional": False, "attention": "concat", "bridge": "encoder"}
TIED = {"tie_embeddings": True, "embedding_init": "unit_length"}
# Between them they have every value of every setting of the architecture.
VARIANTS = {
    "luong_gru": GRU,
    "bahdanau_gru": {**GRU, "attention_order": "bahdanau", "input_feeding": False},
    "dot_monotonic": {
        "attention": "dot",
        "window": "monotonic",
        "window_radius": 3,
        "input_feeding": False,
    },
    "predictive_tied": {"window": "predictive", "window_radius": 3, **TIED},
}
SIZES = {"embedding_size": 32, "encoder_size": 16, "decoder_size": 32}
WORDS = "abcdefgh"


def test_in_bahdanaus_order_the_previous_state_attends():
    source, history = random_batch(1)
    other = np.where(np.arange(6) == 2, 1, history).astype(np.int32)
    for order, first_change in (("luong", 2), ("bahdanau", 3)):
        model = small_model(attention_order=order)
        one, two = (model.decoder(ids, model.encoder(source)) for ids in (history, other))
        assert np.argmax(np.any(one.scores != two.scores, axis=(0, 2))) == first_change
        assert np.argmax(np.any(one.attentional != two.attentional, axis=(0, 2))) == 2


@pytest.mark.parametrize("feeding", [True, False])
def test_only_input_feeding_carries_attention_into_later_states(feeding):
    model = small_model(input_feeding=feeding)
    source, history = random_batch(2)
    queries = model.decoder(history[[0, 0]], model.encoder(source)).queries
    assert np.allclose(queries[0], queries[1], atol=1e-6) != feeding


def test_the_bridge_starts_every_layer_from_the_encoder():
    model = small_model(bridge="encoder", decoder_layers=2)
    encoding = model.encoder(random_batch()[0])
    first = np.concatenate(tf.nest.flatten(model.decoder.start(encoding)[1].cells), axis=-1)
    expected = np.tanh(encoding.summary @ model.decoder.bridge_kernel.numpy())
    np.testing.assert_allclose(first, expected, atol=1e-6)


def test_with_a_window_the_kl_is_taken_before_it():
    batch = Batch(*map(tf.constant, random_batch()), tf.constant([0, 0]))
    kls = [
        AttentionForcingModel(
            small_model(0, input_feeding=False, window=window, window_radius=1), small_model(1), k=0
        )
        .sentence_losses(batch)
        .by_name()
        for window in ("global", "monotonic")
    ]
    np.testing.assert_allclose(kls[0]["attention_kl"], kls[1]["attention_kl"], atol=1e-6)
    assert not np.allclose(kls[0]["nll"], kls[1]["nll"])


@pytest.mark.parametrize("name", VARIANTS)
def test_gradients_through_the_loop_match_finite_differences(name):
    model = small_model(
        **{**VARIANTS[name], "embedding_size": 8, "decoder_layers": 3, "window_radius": 9}
    )
    batch = Batch(*map(tf.constant, random_batch(3)), tf.constant([0, 0]))
    loss = tf.function(lambda: tf.reduce_sum(model.sentence_losses(batch).loss), autograph=False)
    with tf.GradientTape() as tape:
        value = tf.reduce_sum(model.sentence_losses(batch).loss)
    assert_gradients_match(
        loss, model.trainable_variables, tape.gradient(value, model.trainable_variables)
    )


@pytest.mark.parametrize("name", VARIANTS)
def test_each_variant_learns_to_reorder_and_works_everywhere(name, tmp_path):
    generator = np.random.default_rng(0)
    words = generator.integers(4, VOCAB, (3200, 4))
    source, target = (
        np.pad(ids, [[0, 0], [0, 1]], constant_values=3).astype(np.int32)
        for ids in (words, words[:, [1, 0, 3, 2]])
    )
    model = small_model(**SIZES, **VARIANTS[name])
    model.compile(keras.optimizers.Adam(0.02))
    model.fit(source[50:], target[50:], batch_size=50, epochs=4, verbose=0)

    tokenizer = WhitespaceTokenizer(list(WORDS))
    translator = Translator(model, Tokenizers(tokenizer, tokenizer), load_config("paper"))
    lines, expected = (
        [" ".join(WORDS[i - 4] for i in r[:-1]) for r in ids[:50]] for ids in (source, target)
    )
    found = [best for best, *_ in translator.search(lines, beam_size=3)]
    assert np.mean([best.text == line for best, line in zip(found, expected, strict=True)]) >= 0.9
    scores = translator.score(lines, [best.text for best in found])
    np.testing.assert_allclose(scores, [best.score for best in found], atol=1e-4)
    assert translator.export(tmp_path, beam_size=3).name == "1"

    batch = Batch(tf.constant(source[:50]), tf.constant(target[:50]), tf.constant([0, 0]))
    forced = np.median(model.sentence_losses(batch).nll)
    twin = small_model(**SIZES, **VARIANTS[name])
    twin.set_weights(model.get_weights())
    for method in ("vaf", "aaf", "free_running", "scheduled_sampling"):
        # A model that writes the reference has the same loss under every method.
        losses = AttentionForcingModel(model, twin, method).sentence_losses(batch)
        assert np.median(losses.loss) == pytest.approx(forced, rel=0.3), method


@pytest.mark.parametrize(("init", "length"), [("unit_normal", 20), ("unit_length", 1)])
def test_embeddings_start_at_their_length_and_tied_logits_at_the_same_scale(init, length):
    model = small_model(
        embedding_size=400, decoder_size=400, embedding_init=init, tie_embeddings=True
    )
    for layer in (model.encoder, model.decoder):
        np.testing.assert_allclose(np.linalg.norm(layer.embedding, axis=1), length, rtol=0.15)
    logits = model.decoder.logits(tf.eye(400))
    np.testing.assert_allclose(logits, model.decoder.embedding.numpy().T / length, atol=1e-6)
