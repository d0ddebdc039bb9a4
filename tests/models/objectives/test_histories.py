import functools

import numpy as np
import pytest
import tensorflow as tf

from tests import helpers
from tests.helpers import NETWORKS, random_batch, small_model, small_transformer
from tfaf import AttentionForcingModel, Batch
from tfaf.models.objectives.attention_forcing import ForcedStudent, reference_scores
from tfaf.models.objectives.scheduled_sampling import reference_probability

pytestmark = pytest.mark.integration

SEED = tf.constant([3, 4])
BATCH = Batch(*map(tf.constant, random_batch()), SEED)
DEEP = {"encoder_layers": 2, "decoder_layers": 3, "bridge": "encoder"}

# Without the limit on the share of pass A, k alone selects a pass, as in the paper.
paper_model = functools.partial(AttentionForcingModel, max_share=None)


def losses_of(model, batch=BATCH):
    return helpers.losses_of(model, batch)


def probe(model, batch):
    scores = reference_scores(model.teacher, batch.source_ids, batch.target_ids, model.forcing)
    student = ForcedStudent(model.student, batch._replace(reference=scores), model.forcing)
    return student, student.both_passes()


@pytest.mark.parametrize("kind", NETWORKS)
@pytest.mark.parametrize("method", ["tf", "vaf", "aaf", "free_running", "minimum_risk"])
def test_padding_and_neighbours_change_no_loss(method, kind):
    model = paper_model(*(NETWORKS[kind](s, **DEEP) for s in (0, 1)), method, k=1.0)
    if kind == "recurrent":  # Else both KLs are mere rounding.
        model.set_weights([3 * w for w in model.get_weights()])
    wide = [tf.pad(ids, [[0, 1], [0, 3]]) for ids in BATCH[:2]]
    together = losses_of(model, Batch(*wide, SEED))
    for row in (1, 4):
        alone = Batch(*(ids[row][ids[row] != 0][None] for ids in BATCH[:2]), SEED)
        for name, value in losses_of(model, alone).items():
            assert together[name][row] == pytest.approx(value[0], rel=1e-5, abs=1e-5), name


@pytest.mark.parametrize("kind", NETWORKS)
def test_padding_changes_no_logits(kind):
    model, (source, target) = NETWORKS[kind](**DEEP, source_prefix_ids=[7, 5]), random_batch(1)
    wide = model((np.pad(source, [[0, 0], [0, 4]]), np.pad(target, [[0, 0], [0, 2]])))
    np.testing.assert_allclose(wide[:, :-2], model((source, target)), atol=3e-6)


def test_infinite_k_is_vaf_even_where_kl_b_is_zero():
    student, twin = small_model(), small_model()
    automatic = losses_of(paper_model(student, twin, "aaf", k=np.inf))
    vanilla = losses_of(paper_model(student, twin, "vaf", k=0.1))
    assert automatic["pass_b_kl"].min() == 0
    assert automatic["pass_a"].all()
    np.testing.assert_array_equal(automatic["loss"], vanilla["loss"])


def test_zero_k_is_pass_b_alone():
    student, teacher = small_model(0), small_model(1)
    losses = losses_of(paper_model(student, teacher, k=0, gamma=2.0))
    probed = losses_of(paper_model(student, teacher, k=1e-30, gamma=2.0))
    assert not losses["pass_a"].any()
    np.testing.assert_allclose(losses["attention_kl"], probed["pass_b_kl"], atol=1e-6)
    np.testing.assert_allclose(losses["loss"], losses["nll"] + 2 * probed["pass_b_kl"], rtol=1e-5)
    # Under its own attention, pass B is teacher forcing.
    own = losses_of(paper_model(student, small_model(0), k=0))
    np.testing.assert_allclose(own["loss"], losses_of(student)["nll"], rtol=1e-5)


@pytest.mark.parametrize(
    "variant",
    [{}, {"attention_order": "bahdanau", "cell": "gru"}, {"window": "predictive"}],
    ids=str,
)
def test_with_dropout_the_replay_equals_the_probe(variant):
    student = small_model(0, **DEEP, **variant, dropout=0.4, context_dropout=0.4)
    model = paper_model(student, small_model(1), k=1.0, history="sample")
    batch = Batch(*map(tf.constant, random_batch(16)), SEED)
    losses = losses_of(model, batch)
    assert 0 < losses["pass_a_differs"].sum() < 16
    probed = np.where(losses["pass_a"], losses["pass_a_kl"], losses["pass_b_kl"])
    np.testing.assert_allclose(losses["attention_kl"], probed, atol=1e-5)
    other_masks = losses_of(model, batch._replace(seed=SEED + 1))
    assert np.abs(other_masks["pass_b_kl"] - losses["pass_b_kl"]).max() > 1e-3


def test_the_reference_pass_has_no_dropout():
    model = paper_model(small_model(0), small_model(0, dropout=0.5, context_dropout=0.5))
    assert losses_of(model)["pass_b_kl"].max() < 1e-6


def test_a_history_that_equals_the_reference_does_not_count_as_differing():
    student = small_model()
    student.decoder.output_bias.assign(100 * np.eye(12)[5])
    targets = tf.constant([[5, 5, 3, 0], [5, 6, 5, 3]])
    model = paper_model(student, small_model(1), k=1e6)
    losses = losses_of(model, Batch(BATCH.source_ids[:2], targets, SEED))
    assert losses["pass_a"].tolist() == [1, 1]
    assert losses["pass_a_differs"].tolist() == [0, 1]


def test_a_sampled_history_follows_the_output_distribution():
    student = small_model()
    student.decoder.output_kernel.assign(tf.zeros((8, 12)))
    student.decoder.output_bias.assign(np.log(np.array([0] * 4 + [0.7, 0.3] + [0] * 6) + 1e-30))
    batch = Batch(*map(tf.constant, random_batch(400)), SEED)
    greedy, sampled = (
        probe(paper_model(student, small_model(1), history=history), batch)[1].a.history
        for history in ("greedy", "sample")
    )
    assert np.all(greedy[:, 1:] == 4)
    assert np.mean(sampled[:, 1:] == 5) == pytest.approx(0.3, abs=0.03)
    assert np.any(sampled[:, 1] != sampled[:, 2])


def test_free_running_reads_its_own_output_under_its_own_attention():
    model = small_model()
    history, encoding = np.full((6, 6), 2, np.int32), model.encoder(BATCH.source_ids)
    for position in range(6):
        logits = model.decoder.logits(model.decoder(history, encoding).attentional)
        history[:, position + 1 :] = np.argmax(logits[:, position], axis=-1)[:, None]
    picked = np.take_along_axis(
        tf.nn.log_softmax(logits).numpy(), BATCH.target_ids.numpy()[..., None], -1
    )
    expected = -(picked[..., 0] * (BATCH.target_ids.numpy() != 0)).sum(axis=1)
    losses = losses_of(paper_model(model, method="free_running"))
    np.testing.assert_allclose(losses["nll"], expected, rtol=1e-5)


def test_scheduled_sampling_mixes_the_reference_in_token_by_token(monkeypatch):
    model, histories = small_model(), []
    model.decoder.output_bias.assign(100 * np.eye(12)[1])  # It writes 1, which no reference has.
    unroll = model.decoder.unroll
    monkeypatch.setattr(model.decoder, "unroll", lambda h, *a: histories.append(h) or unroll(h, *a))
    batch = Batch(*map(tf.constant, random_batch(400)), SEED)
    mixing = paper_model(model, method="scheduled_sampling", half_life=100)
    mixing.sentence_losses(batch._replace(step=50))
    from_reference = (histories[0] == batch.history).numpy()[:, 1:]
    assert from_reference.mean() == pytest.approx(0.75, abs=0.03)
    assert from_reference.all(axis=1).mean() == pytest.approx(0.75**5, abs=0.06)


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("linear", [1, 0.75, 0.5, 0.1]),
        ("exponential", [1, 0.7071, 0.5, 0.25]),
        ("inverse_sigmoid", [0.9933, 0.9241, 0.5, 0.1]),
    ],
)
def test_schedules(schedule, expected):
    actual = reference_probability(schedule, tf.constant([0, 50, 100, 200]), 100, floor=0.1)
    np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("kind", NETWORKS)
def test_each_round_settles_a_token_and_enough_rounds_are_the_sequential_pass(kind):
    student, teacher = NETWORKS[kind](0, dropout=0.3), NETWORKS[kind](1)
    batch = Batch(*map(tf.constant, random_batch(24)), SEED)
    sequential = probe(paper_model(student, teacher), batch)[1]
    for rounds in (1, 2, 5, 50):
        parallel = probe(paper_model(student, teacher, rounds=rounds), batch)[1]
        same = (parallel.a.history == sequential.a.history).numpy()
        assert same[:, : rounds + 1].all()
        assert same.all() == (rounds >= 5)
        np.testing.assert_allclose(parallel.kl_b, sequential.kl_b, atol=1e-5)
    np.testing.assert_allclose(parallel.kl_a, sequential.kl_a, atol=1e-5)


@pytest.mark.parametrize(("xla", "rounds"), [(False, None), (False, 1), (True, None), (True, 5)])
def test_a_transformers_replay_equals_its_probe_under_dropout(xla, rounds):
    student = small_transformer(0, dropout=0.4)
    model = paper_model(student, small_transformer(1), k=1.0, rounds=rounds, heads=[1])
    batch = Batch(*map(tf.constant, random_batch(16)), SEED)

    @tf.function(jit_compile=xla, autograph=False)
    def run(seed):
        seeded = batch._replace(seed=seed)
        forced, passes = probe(model, seeded)
        read = passes.b.history if rounds == 1 else passes.a.history
        replay = student.decoder.unroll(read, forced.encoding, seeded.decoder_seed, forced.forced)
        written = tf.argmax(student.decoder.logits(replay.states), -1, tf.int32)
        return passes.a.history, written, model.sentence_losses(seeded).by_name()

    generated, written, losses = run(SEED)
    np.testing.assert_array_equal(generated[:, 1:], written[:, :-1])
    assert 0 < np.sum(losses["pass_a_differs"]) < 16
    probed = np.where(losses["pass_a"], losses["pass_a_kl"], losses["pass_b_kl"])
    np.testing.assert_allclose(losses["attention_kl"], probed, atol=1e-5)
    assert np.any(run(SEED + 1)[0] != generated)
