"""The two models as a Keras user meets them."""

import functools
import json

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import (
    FORMAT_1,
    assert_same_arrays,
    random_batch,
    small_model,
    small_transformer,
    totals_of_step,
)
from tfaf import AttentionForcingModel, Batch
from tfaf.models.objectives.attention_forcing import reference_scores
from tfaf.models.weights import named_variables, read_variables

pytestmark = pytest.mark.integration

IDS = tuple(map(tf.constant, random_batch()))


def one_layer(seed, **settings):
    """The network that is quickest to trace."""
    return small_transformer(seed, decoder_layers=1, **settings)


def weights(model):
    return read_variables(named_variables(model))


def moved(before, after):
    return {name for name in before if not np.array_equal(before[name], after[name])}


def test_every_variable_has_a_name():
    student = small_model(
        cell="gru", decoder_layers=2, attention="concat", window="predictive", bridge="encoder"
    )
    hiding = small_transformer(feed_forward="gated_gelu", shared_embedding=True)
    hiding.decoder._private = keras.layers.Dense(2)
    hiding.decoder._private.build((1, 2))
    for model in (
        AttentionForcingModel(student, small_model(encoder_layers=2)),
        AttentionForcingModel(hiding, method="professor_forcing"),
    ):
        named = named_variables(model).values()
        assert sorted(map(id, named)) == sorted(map(id, model.weights))


@pytest.mark.parametrize("name", ["seq2seq", "forced"])
def test_a_keras_file_of_the_first_release_loads_and_trains_on(name):
    recorded = json.loads((FORMAT_1 / "keras/expected.json").read_text())
    source, target = (np.array(recorded[side], np.int32) for side in ("source", "target"))
    model = keras.saving.load_model(FORMAT_1 / f"keras/{name}.keras")
    np.testing.assert_allclose(model((source, target)), recorded[name]["logits"], atol=1e-5)
    losses = model.fit(source, target, epochs=2, verbose=0, shuffle=False).history["loss"]
    np.testing.assert_allclose(losses, recorded[name]["next_losses"], rtol=1e-4)


def test_k_and_gamma_can_be_scheduled_while_it_trains():
    model = AttentionForcingModel(
        one_layer(0), one_layer(1), k=0, gamma=0.0, rounds=1, max_share=None
    )
    model.compile(keras.optimizers.SGD(0.0))
    schedule = iter([(1e9, 0.0), (1e-9, 2.0), (1.0, 1.0)])

    def advance(*_):
        model.k, model.gamma = next(schedule)

    callback = keras.callbacks.LambdaCallback(on_epoch_end=advance)
    history = model.fit(*IDS, epochs=3, callbacks=[callback], verbose=0).history
    assert history["pass_a_share"] == [0, 1, 0]
    weighted = np.subtract(history["loss"], history["nll"]) / history["attention_kl"]
    np.testing.assert_allclose(weighted, [0, 0, 2], atol=1e-3)
    with pytest.raises(ValueError, match="greater than or equal to 0"):
        model.k = -1


def test_fit_on_a_dataset_trains_the_student_and_never_the_teacher(tmp_path):
    networks = small_model(0, dropout=0.1), small_model(1)
    # Under an untrained teacher, the guard would soon pause pass A.
    model = AttentionForcingModel(*networks, k=2.0, gamma="auto", guard=False)
    model.compile(keras.optimizers.Adam(0.02))
    student, teacher = weights(model.student), weights(model.teacher)
    dataset = tf.data.Dataset.from_tensor_slices(random_batch(24)).batch(8, drop_remainder=True)
    history = model.fit(dataset, validation_data=dataset, epochs=12, verbose=0).history
    assert 0 < history["nll"][-1] < 0.9 * history["nll"][0]
    assert history["val_nll"][-1] < history["val_nll"][0]
    assert 0 < history["pass_a_share"][-1] <= 1
    assert moved(student, weights(model.student)) == set(student)
    assert not moved(teacher, weights(model.teacher))

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.get_config() == model.get_config()
    for each in (model, loaded):  # The next steps are the same too: optimizer, gamma and dropout.
        each.fit(dataset, verbose=0)
    assert_same_arrays(weights(loaded), weights(model), 1e-6)


def test_seq2seq_fits_and_survives_a_round_trip(tmp_path):
    model = small_model(tie_embeddings=True, embedding_size=8, label_smoothing=0.1)
    model.compile("adam")
    source, target = random_batch(16)
    history = model.fit(source, target, batch_size=8, epochs=2, verbose=0).history
    assert history["loss"][0] > 0
    assert history["loss"] != history["nll"]
    assert "decoder/output_kernel" not in weights(model)
    model.save(tmp_path / "model.keras")
    np.testing.assert_array_equal(
        keras.saving.load_model(tmp_path / "model.keras")(IDS), model(IDS)
    )


def test_a_tied_teacher_and_infinite_k_survive_a_round_trip(tmp_path):
    student = small_model(dropout=0.2)
    AttentionForcingModel(student, student, k=np.inf).save(tmp_path / "tied.keras")
    loaded = keras.saving.load_model(tmp_path / "tied.keras")
    assert loaded.tied
    assert loaded.forcing.k == np.inf
    assert len(loaded.trainable_variables) == len(student.trainable_variables)
    np.testing.assert_array_equal(loaded(IDS), student(IDS))


def test_a_joint_teacher_learns_by_teacher_forcing_alone():
    joint = AttentionForcingModel(
        one_layer(0), one_layer(1), train_teacher=True, clip_norm=None, rounds=1
    )
    alone = one_layer(1, clip_norm=None)
    before = weights(alone)
    for model in (joint, alone):
        model.compile(keras.optimizers.SGD(0.5))
        model.train_step(IDS)
    assert moved(before, weights(joint.teacher)) == set(before)
    assert_same_arrays(weights(joint.teacher), weights(alone), 1e-6)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda m: AttentionForcingModel(m), "needs a teacher"),
        (lambda m: AttentionForcingModel(m, m), "never takes pass A"),
        (lambda m: AttentionForcingModel(m, method="other"), "free_running"),
        (lambda m: m.compile("adam", loss="mse"), "its own loss"),
    ],
)
def test_what_cannot_work_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make(small_model())


def test_clipping_and_steps_that_must_not_be_applied():
    model = one_layer(0, clip_norm=0.01)
    model.compile(keras.optimizers.SGD(1.0))
    update, before = (
        tf.function(functools.partial(totals_of_step, model), autograph=False),
        weights(model),
    )
    assert update(IDS)["gradient_norm"] > 0.1
    change = [after - before[name] for name, after in weights(model).items()]
    assert float(tf.linalg.global_norm(change)) == pytest.approx(0.01, rel=1e-3)

    assert not update(tuple(map(tf.zeros_like, IDS)))["applied"]
    model.decoder.output_kernel.assign(np.full((8, 12), np.inf))
    before = weights(model)
    assert not update(IDS)["applied"]
    assert not moved(before, weights(model))
    assert int(model.optimizer.iterations) == 1


def test_the_whole_step_is_numeric_and_compiles_with_xla():
    student = small_model(0, dropout=0.2, context_dropout=0.2, decoder_layers=2)
    model = AttentionForcingModel(student, small_model(1), gamma="auto", max_share=0.5, lanes=2)
    model.compile("adam", jit_compile=True)
    step = tf.function(model.train_step, jit_compile=True, autograph=False)
    graph = step.get_concrete_function(IDS).graph.as_graph_def()
    nodes = [*graph.node, *(node for f in graph.library.function for node in f.node_def)]
    assert len(nodes) > 1000
    assert not [node.op for node in nodes if "PyFunc" in node.op or "String" in node.op]
    types = {t for n in nodes for a in n.attr.values() for t in (a.type, *a.list.type)}
    assert tf.string.as_datatype_enum not in types
    before = weights(student)
    assert np.isfinite(step(IDS)["loss"])
    assert moved(before, weights(student)) == set(before)


@pytest.mark.parametrize("network", [small_model, small_transformer])
def test_bfloat16_keeps_weights_and_losses_in_float32(network):
    exact, mixed = (
        AttentionForcingModel(network(0, dtype=t), network(1, dtype=t), k=0, dtype=t)
        for t in ("float32", "mixed_bfloat16")
    )
    assert mixed.student.encoder(IDS[0]).states.dtype == tf.bfloat16
    assert reference_scores(mixed.teacher, *IDS, mixed.forcing).dtype == tf.float32
    for model in (exact, mixed):
        model.student.set_unigram_bias(np.ones(12))
    losses = exact.sentence_losses(Batch(*IDS, tf.constant([0, 0]))).by_name()
    expected = {name: np.sum(each) / np.count_nonzero(IDS[1]) for name, each in losses.items()}
    mixed.compile("adam")
    logs = mixed.train_step(IDS)
    for name in ("nll", "attention_kl"):
        assert float(logs[name]) == pytest.approx(float(expected[name]), rel=0.05)
    assert {variable.dtype for variable in mixed.weights} == {"float32"}


def test_the_output_bias_starts_at_add_one_unigram_frequencies():
    model = small_model()
    model.set_unigram_bias([99, 0, 0, 5, 3, *[0] * 7])
    np.testing.assert_allclose(
        np.exp(model.decoder.output_bias)[2:5], [1 / 20, 6 / 20, 4 / 20], 1e-6
    )
