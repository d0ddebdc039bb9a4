"""A user's encoder, attention and cell inside `Seq2Seq`."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfaf
from tests.helpers import VOCAB, assert_same_arrays, random_batch, small_model, small_transformer
from tfaf.models.objectives.attention_forcing import ForcedStudent
from tfaf.models.weights import assign_variables, named_variables, read_variables
from tfaf.text.vocabulary.tokenizers import WhitespaceTokenizer

pytestmark = pytest.mark.integration

SOURCE, TARGET = map(tf.constant, random_batch(4, source=5, target=4))
SCORES = tf.where(SOURCE[:, None, None] > 0, tf.random.stateless_normal([4, 1, 4, 5], [0, 0]), -1e9)
BATCH = tfaf.Batch(SOURCE, TARGET, tf.constant([1, 2]), reference=SCORES, links=SCORES)
layers = keras.layers


@keras.saving.register_keras_serializable("tests")
class General(layers.Layer):
    """A user's copy of the built-in score."""

    def build(self, query_shape, states_shape):
        self.key_kernel = self.add_weight((states_shape[-1], query_shape[-1]))

    def call(self, query, states):
        return tf.matmul(query, tf.matmul(states, self.key_kernel), transpose_b=True)


def recurrent_encoder(sequences=True):
    reading = [layers.Bidirectional(layers.GRU(4, return_sequences=s)) for s in (True, sequences)]
    return keras.Sequential([layers.Embedding(VOCAB, 6, "ones"), *reading])


def forced(student, **settings):
    return tfaf.AttentionForcingModel(student, reference="alignments", **settings)


def losses_and_gradients(model):
    variables = named_variables(model.student)
    with tf.GradientTape() as tape:
        losses = model.sentence_losses(BATCH).by_name()
    gradients = tape.gradient(losses["loss"], {n: v.value for n, v in variables.items()})
    return losses | {name: tf.convert_to_tensor(each) for name, each in gradients.items()}


@pytest.mark.parametrize(
    ("settings", "method"),
    [
        ({"decoder_layers": 3, "bridge": "encoder"}, {"method": "tf", "guided_alignment": 0.5}),
        ({"cell": "gru"}, {"k": 1.0}),
        ({"attention_order": "bahdanau", "window": "monotonic"}, {"method": "vaf"}),
    ],
)
def test_a_copy_of_our_attention_gives_the_fused_loss_and_gradients(settings, method):
    settings = settings | {"dropout": 0.2, "context_dropout": 0.2, "window_radius": 1}
    fused, plain = small_model(**settings), small_model(attention=General(), **settings)
    assign_variables(named_variables(plain), read_variables(named_variables(fused)))
    expected, found = (losses_and_gradients(forced(net, **method)) for net in (fused, plain))
    assert np.any(found["decoder/attention/key_kernel"])
    assert_same_arrays(found, expected, 2e-5)
    np.testing.assert_allclose(*(net.alignment(SOURCE, TARGET) for net in (plain, fused)), 0, 1e-6)


def test_keras_lstm_cell_and_our_layers_as_custom_ones_give_the_fused_logits():
    fused = small_model(attention="concat")
    parts = {"attention": fused.decoder.attention, "cell": layers.LSTMCell(8)}
    plain = small_model(encoder=fused.encoder, **parts)
    own = named_variables(plain.decoder)
    for name, variable in named_variables(fused.decoder).items():
        own[name.replace("cell_0", "cells/0")].assign(variable)
    np.testing.assert_allclose(plain((SOURCE, TARGET)), fused((SOURCE, TARGET)), atol=1e-6)


def test_a_cells_own_dropout_follows_the_seed_so_pass_a_is_replayed():
    stack = layers.StackedRNNCells([layers.LSTMCell(5, dropout=0.5), layers.GRUCell(8)])
    network = small_model(cell=stack, bridge="encoder")
    student = ForcedStudent(network, BATCH, forced(network).forcing)
    generated = student.both_passes().a
    chosen = tf.argmax(network.decoder.logits(generated.states), -1)
    np.testing.assert_array_equal(generated.history[:, 1:], chosen[:, :-1])
    same, other, none = (
        network.decoder.unroll(generated.history, student.encoding, seed, student.forced).states
        for seed in (BATCH.decoder_seed, tf.constant([5, 5]), None)
    )
    np.testing.assert_array_equal(same, generated.states)
    assert not np.allclose(same, other) and not np.allclose(same, none)


def test_add_loss_counts_once_from_each_layer_and_moving_means_move():
    class Penalized(General):
        def call(self, query, states):
            self.add_loss(tf.constant(1.0))
            return super().call(query, states)

    class Cell(layers.SimpleRNNCell):
        def call(self, inputs, states):
            self.add_loss(tf.constant(10.0))
            return super().call(inputs, states)

    norm = layers.BatchNormalization(
        activity_regularizer=lambda x: 100.0 * len(SOURCE) + 0 * x[0, 0, 0]
    )
    encoder = keras.Sequential([layers.Embedding(VOCAB, 6), norm])
    model = forced(small_model(encoder=encoder, attention=Penalized(), cell=Cell(8)), gamma=0.0)
    model.compile("sgd")
    logs = model.train_step({"source_ids": SOURCE, "target_ids": TARGET, "links": SCORES})
    assert float(logs["loss"] - logs["nll"]) == pytest.approx(111)
    assert norm.moving_mean.numpy().any()


def test_custom_layers_train_and_are_searched_stored_and_exported(tmp_path):
    parts = {"attention": General(), "cell": layers.GRUCell(7, dropout=0.1)}
    encoder = keras.Sequential([layers.Embedding(VOCAB, 6), layers.Dropout(0.1), layers.Dense(5)])
    student = tfaf.Seq2Seq(VOCAB, VOCAB, encoder=encoder, **parts)
    before = [weight.numpy() for weight in student.weights]
    model = forced(student, k=0)
    model.compile("adam")
    ids = {"source_ids": SOURCE, "target_ids": TARGET, "links": SCORES}
    model.fit(tf.data.Dataset.from_tensor_slices(ids).batch(2, True), shuffle=False, verbose=0)
    assert not any(map(np.array_equal, before, student.get_weights()))

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded((SOURCE, TARGET)), student((SOURCE, TARGET)))

    tokenizer, lines = WhitespaceTokenizer(list("abcdefgh")), ["a b c", "h"]
    translator = tfaf.Translator(student, tfaf.Tokenizers(tokenizer, tokenizer))
    plain = {"beam_size": 2, "split_sentences": False, "repair": False}
    found = [best for best, *_ in translator.search(lines, **plain)]
    logits = student(tuple(map(tf.ragged.constant, ([[4, 5, 6, 3]], [found[0].ids]))))
    log_probs = tf.gather(tf.nn.log_softmax(logits[0]), found[0].ids, batch_dims=1)
    assert found[0].score == pytest.approx(np.sum(log_probs), abs=1e-3)
    for folder in (translator.save(tmp_path / "run"), translator.export(tmp_path / "e", **plain)):
        stored = tfaf.Translator.load(folder).network
        np.testing.assert_array_equal(stored((SOURCE, TARGET)), student((SOURCE, TARGET)))
    with pytest.raises(tfaf.UserError, match="--init_from has layers of your own"):
        tfaf.train("demo", tmp_path / "tuned", init_from=tmp_path / "run")


def test_padding_is_masked_in_every_layer_of_an_encoder_or_else_warned_of(caplog):
    network = small_transformer(encoder=recurrent_encoder())
    padded = tf.pad(SOURCE, [[0, 1], [0, 3]]), tf.pad(TARGET, [[0, 1], [0, 0]])
    np.testing.assert_allclose(network(padded)[:4], network((SOURCE, TARGET)), atol=1e-5)
    assert not caplog.text
    unmasked = [layers.Embedding(VOCAB, 6), layers.Conv1D(8, 3, padding="same")]
    small_transformer(encoder=keras.Sequential(unmasked))
    assert "change with the padding" in caplog.text


def test_a_class_that_keras_cannot_find_is_named():
    class Unknown(General):
        pass

    with pytest.raises(tfaf.UserError, match="attention is a layer of your own, Unknown"):
        tfaf.Seq2Seq(**small_model(attention=Unknown()).architecture)


class Summed(layers.Layer):
    def call(self, query, states):
        return tf.reduce_sum(query, -1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: small_model(attention=General), "must be an instance"),
        (lambda: small_model(attention=Summed()), r"must return scores .* gave \(2, 3\)"),
        (lambda: small_model(encoder=recurrent_encoder(sequences=False)), "return_sequences"),
        (lambda: small_model(encoder=recurrent_encoder(), shared_embedding=True), "shared_emb"),
        (lambda: small_model(cell=layers.Dense(8)), "needs a state_size"),
        (lambda: small_model(cell=layers.GRUCell(5)), "width of 5, and decoder_size is 8"),
        (lambda: small_model(cell=layers.GRUCell(8), decoder_layers=2), "StackedRNNCells"),
        (lambda: small_transformer(attention=General()), 'only type="recurrent"'),
        (lambda: small_transformer(encoder=layers.Embedding(VOCAB, 6)), "embedding_size=8"),
    ],
)
def test_a_layer_that_cannot_work_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
