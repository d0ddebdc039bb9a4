"""One step against the numbers of the paper's published code."""

import functools
import json

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import DATA, totals_of_step
from tfaf import AttentionForcingModel, Batch, Seq2Seq
from tfaf.models.objectives.attention_forcing import ForcedStudent, reference_scores
from tfaf.models.weights import assign_variables, named_variables, read_variables

pytestmark = pytest.mark.integration

STEP = json.loads((DATA / "published-code-step.json").read_text())
EXPECTED = STEP["expected"]
IDS = tuple(tf.constant(STEP[side], tf.int32) for side in ("source_ids", "target_ids"))
TOKENS = int(tf.size(IDS[1]))
NAMES = {
    "source_embedding": "encoder/embedding",
    "target_embedding": "decoder/embedding",
    "attention/kernel": "decoder/attention/key_kernel",
    "combine/kernel": "decoder/combine_kernel",
    "output/kernel": "decoder/output_kernel",
    "output/bias": "decoder/output_bias",
}


def renamed(arrays):
    def ours(name):
        if name in NAMES:
            return NAMES[name]
        layer, weight = name.split("/")
        side, depth, *direction = layer.split("_")
        return f"{side}/{direction[0] if direction else 'cell'}_{depth}/{weight}"

    return {ours(name): np.array(values, np.float32) for name, values in arrays.items()}


def published_model(dtype="float32", **options):
    networks = []
    for role in ("student", "teacher"):
        network = Seq2Seq(
            13,
            11,
            embedding_size=5,
            encoder_layers=2,
            encoder_size=3,
            decoder_layers=4,
            decoder_size=4,
            attentional_activation="linear",
            dropout=0.0,
            bridge="zeros",
            dtype=dtype,
        )
        assign_variables(named_variables(network), renamed(STEP[role]))
        networks.append(network)
    settings = {key: STEP[key] for key in ("k", "gamma", "epsilon")} | {"max_share": None}
    return AttentionForcingModel(*networks, **settings, clip_norm=None, dtype=dtype, **options)


def close(actual, expected, tolerance=1e-4):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def stepped(model, step):
    """The loss and the gradients. At this rate, a weight moves by that of the batch's sum."""
    model.compile(keras.optimizers.SGD(float(TOKENS)))
    before = read_variables(named_variables(model.student))
    loss_sum = step()
    after = read_variables(named_variables(model.student))
    return loss_sum, {name: before[name] - after[name] for name in before}


def check_update(model, step, tolerance=1e-4):
    loss_sum, actual = stepped(model, step)
    close(loss_sum, EXPECTED["loss_sum"], tolerance)
    gradients = renamed(EXPECTED["student_gradients"])
    assert gradients.keys() == actual.keys()
    for name, gradient in gradients.items():
        close(actual[name], gradient, tolerance)


def test_attention_tokens_losses_and_selection():
    model, batch = published_model(), Batch(*IDS, tf.constant([0, 0]))
    reference = reference_scores(model.teacher, *IDS, model.forcing)[:, 0]
    close(tf.nn.softmax(reference), EXPECTED["reference_attention"])
    close(model.teacher.sentence_losses(batch).nll, EXPECTED["teacher_nll"])

    losses = model.sentence_losses(batch).figures
    close(losses["pass_a_kl"], EXPECTED["pass_a_kl"])
    close(losses["pass_b_kl"], EXPECTED["pass_b_kl"])
    assert (losses["pass_a"] == 1).numpy().tolist() == EXPECTED["uses_pass_a"]
    for name, k in (("pass_a_nll", np.inf), ("pass_b_nll", 0.0)):
        model.k = k
        close(model.sentence_losses(batch).nll, EXPECTED[name])

    decoder, forced = model.student.decoder, batch._replace(reference=reference[:, None])
    passes = ForcedStudent(model.student, forced, model.forcing).both_passes()
    tokens = np.array(EXPECTED["pass_a_tokens"])
    np.testing.assert_array_equal(passes.a.history[:, 1:], tokens[:, :-1])
    np.testing.assert_array_equal(tf.argmax(decoder.logits(passes.a.states), -1), tokens)


@pytest.mark.parametrize(
    "options",
    [{}, {"lanes": 2, "accumulation_steps": 3}, {"xla": True, "accumulation_steps": 2}],
    ids=str,
)
def test_loss_and_gradients_through_train_step(options):
    model = published_model(**options)
    check_update(
        model, lambda: float(tf.function(model.train_step, autograph=False)(IDS)["loss"]) * TOKENS
    )


@pytest.mark.parametrize(("storage", "tolerance"), [(np.float32, 1e-4), (np.float16, 2e-2)])
def test_cached_attention(storage, tolerance):
    model = published_model()
    cached = np.log(EXPECTED["reference_attention"]).astype(storage).astype(np.float32)
    batch = {"source_ids": IDS[0], "target_ids": IDS[1], "reference": cached}
    check_update(model, lambda: totals_of_step(model, batch)["loss"], tolerance)


def test_half_precision_with_loss_scaling():
    """Rounding moves a gradient by about 3% of its length. A wrong scale moves it by all of it."""
    model = published_model("mixed_float16")
    loss_sum, actual = stepped(
        model,
        lambda: tf.function(functools.partial(totals_of_step, model), autograph=False)(IDS)["loss"],
    )
    assert float(loss_sum) == pytest.approx(EXPECTED["loss_sum"], rel=2e-3)
    for name, gradient in renamed(EXPECTED["student_gradients"]).items():
        assert np.linalg.norm(actual[name] - gradient) < 0.1 * np.linalg.norm(gradient), name
    assert isinstance(model.optimizer, keras.optimizers.LossScaleOptimizer)
