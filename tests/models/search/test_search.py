"""Searches over a table of probabilities that depend on the position and the last token."""

import collections
import itertools

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels

from tfaf.models.search import SearchProblem, beam_search, greedy_search, sample
from tfaf.models.search.beam import _best_candidates
from tfaf.models.search.noise import uniform_by_row

SIZE, END, WORDS = 6, 3, (1, 4, 5)
LIMITS = [4, 2, 4, 3, 1, 4]
TABLES = np.log(np.random.default_rng(1).dirichlet(np.ones(SIZE), (6, 4, SIZE))).astype(np.float32)


def problem(tables=TABLES, limits=LIMITS):
    def step(ids, read, table, position):
        # The last token travels in the state as well, so a beam that mixes up parents goes wrong.
        log_probs = tf.gather(table[:, position], ids, batch_dims=1)
        bonus = tf.where(read == 4, 0.3, 0.0)[..., None]
        return log_probs - bonus, ids, tf.one_hot(ids, SIZE)  # It attends to what it has read.

    return SearchProblem(
        step, tf.zeros(len(limits), tf.int64), tf.constant(tables), tf.constant(limits)
    )


def score(table, ids):
    history = [0, 2, *ids]
    return sum(table[t, history[t + 1], ids[t]] - 0.3 * (history[t] == 4) for t in range(len(ids)))


def listed(ids):
    return tuple(int(index) for index in ids if index)


@pytest.mark.parametrize("penalty", [0.0, 1.0, 3.0])
def test_a_wide_beam_finds_what_exhaustive_search_finds(penalty):
    found = beam_search(problem(), 40, penalty)
    for table, limit, ids, scores in zip(TABLES, LIMITS, found.ids, found.scores, strict=True):
        every = [(*w, END) for n in range(limit) for w in itertools.product(WORDS, repeat=n)]
        every.sort(key=lambda each: -score(table, each) / ((5 + len(each)) / 6) ** penalty)
        assert [listed(row) for row in ids[: len(every)]] == every
        np.testing.assert_allclose(scores[: len(every)], [score(table, e) for e in every], 1e-5)
        assert np.all(scores[len(every) :] == -np.inf)


@pytest.mark.parametrize("penalty", [0.0, 2.0])
def test_a_beam_of_one_is_greedy(penalty):
    for beam, greedy in zip(
        beam_search(problem(), 1, penalty), greedy_search(problem()), strict=True
    ):
        np.testing.assert_array_equal(beam, greedy)


@pytest.mark.parametrize("beam_size", [1, 3])
def test_each_token_comes_with_its_own_score_and_attention(beam_size):
    found = beam_search(problem(), beam_size)
    for table, *hypotheses in zip(TABLES, *(part.numpy() for part in found), strict=True):
        for ids, total, token_scores, attention in zip(*hypotheses, strict=True):
            own = listed(ids) if np.isfinite(total) else ()
            totals = [score(table, own[: n + 1]) for n in range(len(own))]
            np.testing.assert_allclose(np.cumsum(token_scores)[: len(own)], totals, 1e-5)
            assert attention[: len(own)].argmax(axis=1).tolist() == [2, *own][: len(own)]
            assert not attention[len(own) :].any() and not token_scores[len(own) :].any()


def test_greedy_takes_the_best_allowed_token_and_ends_at_each_sentences_limit():
    for table, limit, ids in zip(TABLES, LIMITS, greedy_search(problem()).ids, strict=True):
        expected = [2]
        while expected[-1] != END:
            row = table[len(expected) - 1, expected[-1]]
            expected.append(
                max((*WORDS, END), key=row.__getitem__) if len(expected) < limit else END
            )
        assert listed(ids[0]) == tuple(expected[1:])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {4: 0.5, 5: 0.3, 1: 0.15, END: 0.05}),
        ({"temperature": 0.5}, {4: 0.685, 5: 0.247, 1: 0.062, END: 0.007}),
        ({"top_k": 2}, {4: 0.625, 5: 0.375}),
        ({"top_p": 0.9}, {4: 0.526, 5: 0.316, 1: 0.158}),
        ({"top_p": 0.1, "top_k": 99}, {4: 1.0}),
    ],
)
def test_sampled_frequencies_match_the_table(options, expected):
    count = 3000
    row = np.log([0.25, 0.075, 0.25, 0.025, 0.25, 0.15], dtype=np.float32)  # Half is on banned ids.
    seeds = tf.stack([tf.zeros(count, tf.int32), tf.range(count)], axis=1)
    draws = problem(np.broadcast_to(row, (count, 2, SIZE, SIZE)), [2] * count)
    found = tf.function(lambda: sample(draws, seeds, **options), autograph=False)()
    drawn = collections.Counter(found.ids[:, 0, 0].numpy().tolist())
    assert {token: n / count for token, n in drawn.items()} == pytest.approx(expected, abs=0.025)
    assert float(found.scores[0, 0]) == pytest.approx(sum(row[list(listed(found.ids[0, 0]))]))


def test_candidates_from_blocks_are_those_of_a_plain_top_k():
    generator = np.random.default_rng(0)
    scores, log_probs = (
        generator.normal(size=s).astype(np.float32) for s in [(3, 4), (3, 4, 1000)]
    )
    best, parents, ids = _best_candidates(scores, log_probs, 8)
    expected = tf.math.top_k((scores[..., None] + log_probs).reshape(3, -1), 8)
    np.testing.assert_array_equal(best, expected.values)
    np.testing.assert_array_equal(parents * 1000 + ids, expected.indices)


@pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="this build lists no GPU kernels")
def test_a_gpu_would_keep_the_noise_in_its_own_memory():
    def runs_on_a_gpu(op):
        return any(
            kernel.device_type in ("GPU", "DEFAULT")
            and op.op_def.output_arg[0].name not in kernel.host_memory_arg
            and all(op.get_attr(c.name) in c.allowed_values.list.type for c in kernel.constraint)
            for kernel in kernels.get_registered_kernels_for_op(op.type).kernel
        )

    specs = [tf.TensorSpec([None, 2], tf.int64), *[tf.TensorSpec([], tf.int32)] * 2]
    graph = tf.function(uniform_by_row, autograph=False).get_concrete_function(*specs).graph
    on_arrays = [op for op in graph.get_operations() if None in op.outputs[0].shape.as_list()]
    assert len(on_arrays) > 40
    assert [op.type for op in on_arrays if not runs_on_a_gpu(op)] == []
