"""Each objective's loss in plain NumPy, and its gradient by finite differences of that."""

import functools
import itertools

import keras
import numpy as np
import pytest
import sacrebleu
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import (
    NETWORKS,
    assert_gradients_match,
    losses_of,
    random_batch,
    small_model,
    totals_of_step,
)
from tfaf import AttentionForcingModel, Batch
from tfaf.models.objectives.attention_forcing import reference_scores
from tfaf.models.objectives.minimum_risk import sentence_bleu
from tfaf.models.objectives.records import Draw

pytestmark = pytest.mark.integration

BATCH = Batch(*map(tf.constant, random_batch(3, source=4, target=4)), tf.constant([3, 4]))
SOURCE, TARGET = BATCH.source_ids.numpy(), BATCH.target_ids.numpy()


def log_softmax(scores):
    scores = np.asarray(scores, np.float64)
    return scores - np.logaddexp.reduce(scores, axis=-1, keepdims=True)


def nll(logits, ids):
    picked = np.take_along_axis(log_softmax(logits), ids[..., None], -1)[..., 0]
    return -(picked * (ids != 0)).sum(axis=-1)


def bleu(hypothesis, reference):
    texts = [" ".join(str(i) for i in ids if i not in (0, 3)) for ids in (hypothesis, reference)]
    return sacrebleu.sentence_bleu(texts[0], texts[1:], tokenize="none").score / 100


def traced(function):
    return tf.function(function, autograph=False)


def check(model, by_numpy, name="loss", variables=None):
    """The first and the last variable stand for the others, which all share their paths."""
    variables = variables or [model.student.encoder.embedding, model.trainable_variables[-1]]

    @traced
    def differentiate():
        with tf.GradientTape() as tape:
            loss = model.sentence_losses(BATCH._replace(reference=LINKS)).by_name()[name]
        return loss, list(map(tf.convert_to_tensor, tape.gradient(loss, variables)))

    loss, gradients = differentiate()
    np.testing.assert_allclose(loss, by_numpy(), rtol=1e-4, atol=1e-6)
    assert_gradients_match(lambda: by_numpy().sum(), variables, gradients, step=0.002)


WEIGHTS = np.eye(4)[np.minimum([[1, 0, 2, 3]], (SOURCE != 0).sum(1, keepdims=True) - 1)]
LINKS = tf.constant(np.where(WEIGHTS > 0, 0, -1e9)[:, None], tf.float32)


@pytest.mark.parametrize("kind", NETWORKS)
def test_guided_alignment(kind):
    network = NETWORKS[kind]()
    links = {"reference": "alignments", "k": 0, "gamma": 0.7, "epsilon": 0.01}
    model = AttentionForcingModel(network, context="own", **links)
    unroll = traced(lambda: network.decoder.unroll(BATCH.history, network.encode(BATCH.source_ids)))

    def by_numpy():
        decoding, real = unroll(), (SOURCE != 0)[:, None, None]
        floor = 0.01 / real.sum(axis=-1, keepdims=True)
        p, q = (
            0.99 * w + floor for w in (WEIGHTS[:, None], np.exp(log_softmax(decoding.attention)))
        )
        kl = (p * np.log(p / q) * real).sum(axis=-1).mean(axis=1)
        return nll(network.decoder.logits(decoding.states), TARGET) + 0.7 * (
            kl * (TARGET != 0)
        ).sum(1)

    check(model, by_numpy)
    forced = losses_of(AttentionForcingModel(network, **links), BATCH._replace(reference=LINKS))
    assert not np.allclose(forced["nll"], losses_of(network, BATCH)["nll"], rtol=1e-4)


@pytest.mark.parametrize("kind", NETWORKS)
def test_guided_teacher_forcing_is_pass_b_under_links_in_the_aligning_layer(kind):
    network, batch = NETWORKS[kind](dropout=0.3), BATCH._replace(links=LINKS)
    layers = [-2] if kind == "transformer" else None
    links = {"reference": "alignments", "context": "own", "k": 0, "gamma": 0.7, "layers": layers}
    expected = losses_of(AttentionForcingModel(network, **links), batch)
    model = AttentionForcingModel(network, method="tf", guided_alignment=0.7)
    found = losses_of(model, batch)
    np.testing.assert_allclose(found["loss"], expected["loss"], rtol=1e-6)
    np.testing.assert_allclose(found["link_kl"], expected["attention_kl"], rtol=1e-6)
    assert model.get_config()["guided_alignment"] == 0.7
    with pytest.raises(ValueError, match="needs its links"):
        losses_of(model, BATCH)


@pytest.mark.parametrize("kind", NETWORKS)
def test_consistency(kind):
    network = NETWORKS[kind](dropout=0.3)

    @traced
    def logits_of_both_draws():
        draws = [BATCH, BATCH._replace(seed=BATCH.seed_for(Draw.SECOND_DROPOUT))]
        decodings = [
            network.decoder.unroll(b.history, b.encode(network), b.decoder_seed) for b in draws
        ]
        return [network.decoder.logits(each.states) for each in decodings]

    def by_numpy():
        p, q = map(log_softmax, logits_of_both_draws())
        kl = (np.exp(p) * (p - q) + np.exp(q) * (q - p)).sum(axis=-1) / 2
        assert kl.min() > 0
        return (nll(p, TARGET) + nll(q, TARGET)) / 2 + 3 * (kl * (TARGET != 0)).sum(axis=1)

    check(AttentionForcingModel(network, method="tf", consistency=3.0), by_numpy)


sentences = st.lists(st.integers(4, 7), max_size=9)


@given(st.lists(st.tuples(sentences, sentences.filter(len)), min_size=1, max_size=8))
def test_sentence_bleu_is_sacrebleus(pairs):
    sides = [
        [[*ids, 3, *[0] * (9 - len(ids))] for ids in side] for side in zip(*pairs, strict=True)
    ]
    expected = [bleu(*pair) for pair in pairs]
    np.testing.assert_allclose(sentence_bleu(*map(tf.constant, sides)), expected, atol=1e-5)


@pytest.mark.parametrize("kind", NETWORKS)
def test_minimum_risk_over_every_translation_of_up_to_two_words(kind, monkeypatch):
    network, words = NETWORKS[kind](), sorted(set(TARGET[:, 0]))
    every = [(*w, 3, 0, 0)[:3] for n in range(3) for w in itertools.product(words, repeat=n)]
    drawn = [*every, *every[1:3]]  # Those drawn twice count once.
    model = AttentionForcingModel(network, method="minimum_risk", samples=len(drawn), sharpness=0.5)
    monkeypatch.setattr(model.objective, "sample", lambda *_: tf.constant(drawn * 3, tf.int32))
    candidates = np.array(every * 3, np.int32)
    logits = traced(lambda: network((np.repeat(SOURCE, len(every), axis=0), candidates)))
    costs = [[1 - bleu(each, reference) for each in every] for reference in TARGET]

    def by_numpy():
        weights = np.exp(-nll(logits(), candidates).reshape(3, -1)) ** 0.5
        return (weights * costs).sum(axis=1) / weights.sum(axis=1) * (TARGET != 0).sum(axis=1)

    check(model, by_numpy)


def test_minimum_risk_samples_follow_the_model_and_stop_at_the_end_token():
    network = small_model()
    network.decoder.output_kernel.assign(tf.zeros((8, 12)))
    network.decoder.output_bias.assign(np.log(np.array([5, 0, 5, 1, 3, *[0] * 7]) + 1e-30))
    objective = AttentionForcingModel(network, method="minimum_risk").objective
    encoding = network.encode(tf.repeat(BATCH.source_ids, 1200, axis=0))
    by_sentence = objective.sample(network.decoder, encoding, BATCH).numpy().reshape(3, 1200, -1)
    lengths = (TARGET != 0).sum(axis=1)
    assert list((by_sentence != 0).sum(axis=2).max(axis=1)) == list(lengths + lengths // 4)
    samples = by_sentence[lengths.argmax()]
    expected = {(*[4] * n, 3, 0, 0, 0, 0)[:5]: 0.75**n * 0.25 for n in range(5)} | {
        (4,) * 5: 0.75**5
    }
    rows, counts = np.unique(samples, axis=0, return_counts=True)
    assert dict(zip(map(tuple, rows), counts / 1200, strict=True)) == pytest.approx(
        expected, abs=0.04
    )


def gru(cell, inputs):
    kernel, recurrent, bias, recurrent_bias = (w.numpy().astype(np.float64) for w in cell.weights)
    state, outputs = np.zeros(cell.size), []
    for row in inputs:
        x, h = np.split(row @ kernel + bias, 3), np.split(state @ recurrent + recurrent_bias, 3)
        update, reset = (1 / (1 + np.exp(-x[gate] - h[gate])) for gate in (0, 1))
        state = update * state + (1 - update) * np.tanh(x[2] + reset * h[2])
        outputs.append(state)
    return np.array(outputs)


def judged(discriminator, states, sign):
    """Each sentence's cross entropy, if `sign` is 1 for teacher forcing and -1 for free running."""
    losses = []
    for rows, length in zip(np.asarray(states), (TARGET != 0).sum(axis=1), strict=True):
        forward, backward = discriminator.cells
        both = np.hstack([gru(forward, rows[:length]), gru(backward, rows[:length][::-1])[::-1]])
        hidden = np.maximum(
            both @ discriminator.hidden_kernel.numpy() + discriminator.hidden_bias.numpy(), 0
        )
        logits = hidden @ discriminator.output_kernel.numpy() + discriminator.output_bias.numpy()
        losses.append(np.logaddexp(0, -sign * logits).sum())
    return np.array(losses)


@pytest.mark.parametrize("kind", NETWORKS)
def test_professor_forcing(kind):
    network = NETWORKS[kind]()
    model = AttentionForcingModel(
        network, method="professor_forcing", discriminator_size=3, adversarial_weight=2.0
    )
    discriminator, decoder = model.objective.discriminator, network.decoder
    states = traced(
        lambda history: decoder.unroll(history, network.encode(BATCH.source_ids)).states
    )
    free = BATCH.history.numpy()
    for position in range(3):
        free[:, position + 1] = np.argmax(decoder.logits(states(free))[:, position], axis=-1)

    def of_student():
        likelihood = nll(decoder.logits(states(BATCH.history)), TARGET)
        return likelihood + 2 * judged(discriminator, states(free), 1)

    def of_discriminator():
        taught = judged(discriminator, states(BATCH.history), 1)
        return (taught + judged(discriminator, states(free), -1)) / 2

    model.objective.recent_accuracy.assign(0.8)
    check(model, of_student)
    check(model, of_discriminator, "discriminator_loss", [discriminator.cells[1].recurrent_kernel])


def test_the_discriminator_teaches_once_it_is_good_and_rests_when_it_is_too_good():
    model = AttentionForcingModel(small_model(), method="professor_forcing", discriminator_size=3)
    model.compile(keras.optimizers.SGD(0.0))
    update, kernel = (
        traced(functools.partial(totals_of_step, model)),
        model.objective.discriminator.output_kernel,
    )
    for accuracy, teaches, learns in ((0.7, False, True), (0.8, True, True), (0.995, True, False)):
        model.objective.recent_accuracy.assign(accuracy)
        before, totals = kernel.numpy(), update(BATCH[:2])
        assert bool(totals["loss"] > totals["nll"]) == teaches
        assert (kernel.numpy() != before).any() == learns
    assert float(model.objective.recent_accuracy) < 0.995


@pytest.mark.parametrize("kind", NETWORKS)
def test_distillation(kind):
    student, teacher = NETWORKS[kind](), small_model(seed=1)
    teacher.decoder.output_bias.assign(np.linspace(-3, 3, teacher.target_vocab_size))
    taught, logits = log_softmax(teacher((SOURCE, TARGET))), traced(lambda: student(BATCH[:2]))

    def by_numpy():
        kl = (np.exp(taught) * (taught - log_softmax(logits()))).sum(axis=-1)
        return 0.3 * nll(logits(), TARGET) + 0.7 * (kl * (TARGET != 0)).sum(axis=1)

    check(AttentionForcingModel(student, teacher, "distillation", weight=0.7), by_numpy)


@pytest.mark.parametrize(
    ("student", "taught_by"),
    [
        ({"decoder_layers": 2, "heads": 2}, [[0], [1], [6], [7]]),
        ({"decoder_layers": 2, "heads": 1}, [[0, 1], [6, 7]]),
        ({"type": "recurrent"}, [[4, 5]]),
    ],
)
def test_a_student_of_another_shape_takes_the_mean_of_its_counterparts(student, taught_by):
    teacher = NETWORKS["transformer"](seed=1, decoder_layers=4, heads=2)
    model = AttentionForcingModel(NETWORKS["transformer"](**student), teacher)
    own = teacher.decoder.unroll(BATCH.history, teacher.encode(BATCH.source_ids)).attention
    expected = np.exp(log_softmax(own))[:, taught_by].mean(axis=2)
    found = np.exp(
        log_softmax(
            reference_scores(
                teacher, *BATCH[:2], model.forcing, model.student.settings.attention_layout
            )
        )
    )
    np.testing.assert_allclose(found.reshape(expected.shape), expected, atol=1e-6)
    assert (losses_of(model, BATCH)["attention_kl"] > 0).all()
