"""What a Keras user expects of any model. A fault in any of these would raise no error."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import (
    assert_same_arrays,
    random_batch,
    small_model,
    small_transformer,
    totals_of_step,
)
from tfaf import AttentionForcingModel
from tfaf.models.weights import named_variables, read_variables

pytestmark = pytest.mark.integration

SOURCE, TARGET = random_batch(4, source=6, target=6)
NAMED = {"source_ids": SOURCE, "target_ids": TARGET}
SCORES = np.random.default_rng(0).normal(size=(4, 6, 6)).astype(np.float32)
ONE_LAYER = {"decoder_layers": 1, "clip_norm": None}


def network(seed=0, **settings):
    return small_transformer(seed, **ONE_LAYER | settings)


def weights(model):
    return read_variables(named_variables(model))


def measured(model, batch):
    model.reset_metrics()
    return {name: float(value) for name, value in model.test_step(batch).items()}


def stepped(model, batch):
    """Returns the logs of one step of plain descent, and the weights after it."""
    model.compile(keras.optimizers.SGD(1.0))
    logs = model.train_step(batch)
    return {name: float(value) for name, value in logs.items()}, weights(model)


def assert_same_step(first, second):
    assert first[0] == pytest.approx(second[0], rel=1e-5)
    assert_same_arrays(first[1], second[1], 1e-5)


def left_padded(ids):
    return np.stack([np.roll(row, np.sum(row == 0)) for row in ids])


def test_a_dictionary_is_read_by_name():
    model = network()
    expected = measured(model, (SOURCE, TARGET))
    assert measured(model, {"target_ids": TARGET, "source_ids": SOURCE}) == expected
    ragged = [tf.RaggedTensor.from_tensor(ids, padding=0) for ids in (SOURCE, TARGET)]
    assert measured(model, ragged) == expected


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ({"inputs": SOURCE, "answers": TARGET}, "unknown keys answers, inputs"),
        ({"source_ids": SOURCE}, "lacks target_ids"),
        ((SOURCE, TARGET, SCORES), "goes into a dictionary, as reference or links"),
        ((SOURCE + 0.5, TARGET), "source_ids must be integers, not float64"),
        ((SOURCE[0], TARGET[0]), r"source_ids must be \[batch, length\]"),
        (NAMED | {"links": SCORES[0]}, r"links must be \[batch, target, source\]"),
    ],
)
def test_a_batch_of_another_form_is_refused(batch, message):
    with pytest.raises(ValueError, match=message):
        network().test_step(batch)


def test_left_padding_changes_neither_a_step_nor_the_logits():
    model, source, target = small_model(), left_padded(SOURCE), left_padded(TARGET)
    np.testing.assert_allclose(
        model((source, target))[target > 0], model((SOURCE, TARGET))[TARGET > 0], atol=1e-6
    )
    shifts = zip(SCORES, np.sum(TARGET == 0, 1), np.sum(SOURCE == 0, 1), strict=True)
    links = np.stack([np.roll(scores, shift, (0, 1)) for scores, *shift in shifts])
    links = np.where(source[:, None] > 0, links, -1e9)
    batches = (
        {"source_ids": source, "target_ids": target, "links": links},
        NAMED | {"links": np.where(SOURCE[:, None] > 0, SCORES, -1e9)},
    )
    guided = [AttentionForcingModel(network(), method="tf", guided_alignment=1) for _ in batches]
    assert_same_step(*map(stepped, guided, batches))


def test_a_pair_counts_as_often_as_its_sample_weight_says():
    weighted = network(lanes=3)
    weighted.compile(keras.optimizers.SGD(1.0))
    history = weighted.fit(SOURCE, TARGET, sample_weight=np.array([2, 0, 1, 1]), verbose=0).history
    logs = {name: values[0] for name, values in history.items()}
    rows = [0, 0, 2, 3]
    assert_same_step((logs, weights(weighted)), stepped(network(), (SOURCE[rows], TARGET[rows])))


def test_validation_measures_the_student_under_its_own_attention():
    model = AttentionForcingModel(network(0), network(1), rounds=1)
    model.compile("adam")
    found = model.evaluate(SOURCE, TARGET, return_dict=True, verbose=0)
    assert found["nll"] == pytest.approx(measured(model.student, NAMED)["nll"], rel=1e-5)
    assert found.keys() == {"loss", "nll"}


def test_a_regularizer_joins_the_loss_once_however_the_batch_is_split():
    plain, model = network(), network(lanes=2, accumulation_steps=2)
    model.decoder.output_kernel.regularizer = keras.regularizers.L2(0.1)
    kernel = model.decoder.output_kernel.numpy()
    logs, expected = stepped(plain, NAMED)
    logs["loss"] += 0.1 * np.sum(kernel**2)
    assert measured(model, NAMED) == pytest.approx(logs, rel=1e-5)
    expected["decoder/output_kernel"] -= 0.2 * kernel
    assert_same_step(stepped(model, NAMED), (logs, expected))


def test_the_students_added_loss_counts_and_a_frozen_teachers_does_not():
    model = AttentionForcingModel(network(0), network(1), k=0, gamma=0.0)
    model.student.encoder.final_norm.activity_regularizer = lambda _: tf.constant(2.0 * len(SOURCE))
    model.teacher.encoder.final_norm.activity_regularizer = lambda _: tf.constant(100.0)
    logs, _ = stepped(model, NAMED)
    assert logs["loss"] - logs["nll"] == pytest.approx(2.0)


def test_a_layer_cannot_be_swapped_into_a_built_model():
    model = small_model()
    for owner, part in ((model, "encoder"), (model.decoder, "attention")):
        with pytest.raises(AttributeError, match="pass your layer to Seq2Seq"):
            setattr(owner, part, keras.layers.Identity())


def test_backup_and_restore_keeps_k_and_gamma(tmp_path):
    def fit(*callbacks):
        model = AttentionForcingModel(network(0), network(1), k=0, max_share=None)
        model.compile("sgd")
        backup = keras.callbacks.BackupAndRestore(tmp_path / "backup")
        return model, model.fit(SOURCE, TARGET, epochs=2, callbacks=[backup, *callbacks], verbose=0)

    class Interrupt(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            self.model.k, self.model.gamma = np.inf, "auto"

        def on_epoch_end(self, epoch, logs=None):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(Interrupt())
    model, history = fit()
    assert (model.k, model.gamma) == (np.inf, "auto")
    assert history.history["pass_a_share"] == [1]


def test_generate_takes_the_likeliest_token_at_each_step():
    model = network()
    ids = model.generate(SOURCE, max_length=4).numpy()
    logits = model((SOURCE, ids)).numpy()
    logits[..., [0, 2]] = -np.inf  # Padding and the start token are never written.
    is_free = ids[:, :4] != 0
    np.testing.assert_array_equal(logits.argmax(axis=-1)[:, :4][is_free], ids[:, :4][is_free])


def test_export_writes_what_generate_gives(tmp_path):
    model = AttentionForcingModel(network(0), network(1))
    model.export(tmp_path / "export", beam_size=2, max_length=4)
    loaded = tf.saved_model.load(str(tmp_path / "export"))
    expected = model.generate(left_padded(SOURCE), beam_size=2, max_length=4).numpy()
    assert expected.shape[1] <= 5
    assert (np.sum(expected == 3, axis=1) == 1).all()
    np.testing.assert_array_equal(loaded.serve(SOURCE), expected)
    served = loaded.signatures["serving_default"](source_ids=tf.constant(SOURCE))
    np.testing.assert_array_equal(served["target_ids"], expected)
    with pytest.raises(ValueError, match="format cannot be onnx"):
        model.export(tmp_path / "other", "onnx")


def test_the_first_step_starts_the_output_bias_at_the_targets_frequencies():
    model = small_model(bidirectional=False)
    model.compile(keras.optimizers.SGD(0.0))
    for batch in ((SOURCE * 0, TARGET * 0), (SOURCE, TARGET), (SOURCE[:1], TARGET[:1])):
        model.train_step(batch)
    shares = np.bincount(TARGET[TARGET > 0], minlength=12) / np.count_nonzero(TARGET)
    np.testing.assert_allclose(np.exp(model.decoder.output_bias), 0.8 * shares + 0.2 / 12, 1e-5)


def test_a_transformer_keeps_the_bias_of_zeros_that_it_may_have_been_published_with():
    model = network(output_bias=True)
    model.compile(keras.optimizers.SGD(0.0))
    model.train_step(NAMED)
    assert not model.decoder.output_bias.numpy().any()


def test_scores_at_padding_are_ignored():
    model = AttentionForcingModel(network(), method="tf", guided_alignment=1.0)
    masked = np.where(SOURCE[:, None] == 0, -1e9, SCORES)
    assert not np.array_equal(masked, SCORES)
    twin = AttentionForcingModel(network(), method="tf", guided_alignment=1.0)
    assert_same_step(
        stepped(model, {**NAMED, "links": SCORES}), stepped(twin, {**NAMED, "links": masked})
    )


@pytest.mark.parametrize("when", ["before compile", "after compile"])
@pytest.mark.parametrize("wrapped", [False, True])
def test_frozen_parts_and_the_optimizers_state_survive_saving(when, wrapped, tmp_path):
    student = network()
    model = AttentionForcingModel(student, method="tf") if wrapped else student
    optimizer = keras.optimizers.Adam(0.01)
    if when == "after compile":
        model.compile(optimizer)
    student.encoder.trainable = student.decoder.embedding.trainable = False
    model.compile(optimizer)
    model.train_step(NAMED)
    model.save(tmp_path / "frozen.keras")

    loaded = keras.saving.load_model(tmp_path / "frozen.keras")
    own = loaded.student if wrapped else loaded
    assert not own.encoder.trainable
    assert own.decoder.trainable
    for each in (model, loaded):
        each.train_step(NAMED)
    assert int(loaded.optimizer.iterations) == 2
    assert_same_arrays(weights(loaded), weights(model))


def test_each_micro_batch_of_a_keras_optimizer_has_its_own_dropout():
    model = network(dropout=0.5)
    model.compile(keras.optimizers.SGD(0.0, gradient_accumulation_steps=3))
    assert len({float(totals_of_step(model, NAMED)["loss"]) for _ in range(3)}) == 3
