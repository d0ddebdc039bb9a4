"""Beam search."""

from typing import NamedTuple

import tensorflow as tf

from tfaf.models.search.common import (
    IMPOSSIBLE,
    Choice,
    Found,
    Hypotheses,
    SearchProblem,
    run_search,
    with_attention,
)
from tfaf.text.tokens import END_ID, PAD_ID

_BLOCK = 64


class _Beams(NamedTuple):
    open: Hypotheses
    finished: Hypotheses
    finished_ranks: tf.Tensor  # [batch, beam]: scores over the length penalty, falling


def beam_search(problem: SearchProblem, beam_size: int, length_penalty: float = 0.0) -> Found:
    """Returns `beam_size` hypotheses, ranked by `score / ((5 + length) / 6) ** length_penalty`.

    A hypothesis finishes when it ends among the step's `beam_size` best candidates. A sentence is
    done when `beam_size` have finished, and no open hypothesis now outranks the worst of them.
    """

    def choose(
        log_probs: tf.Tensor, position: tf.Tensor, sentences: tf.Tensor, beams: _Beams
    ) -> Choice:
        # Each hypothesis can end in one way only, so twice the beam leaves a full beam open.
        scores, parents, ids = _best_candidates(beams.open.scores, log_probs, 2 * beam_size)
        candidates = _chosen(beams.open, parents).extended(position, ids, scores, parents)
        penalty = ((6 + tf.cast(position, tf.float32)) / 6) ** length_penalty
        ends = ids == END_ID

        finishes = ends & (tf.range(tf.shape(ids)[1]) < beam_size)
        new = candidates._replace(scores=tf.where(finishes, scores, IMPOSSIBLE))
        ranks = tf.concat([beams.finished_ranks, new.scores / penalty], axis=1)
        ranks, order = tf.math.top_k(ranks, beam_size)
        finished = Hypotheses(
            *(_take(tf.concat(both, 1), order) for both in zip(beams.finished, new, strict=True))
        )

        open_scores, order = tf.math.top_k(tf.where(ends, IMPOSSIBLE, scores), beam_size)
        at_limit = position + 1 >= tf.gather(problem.max_lengths, sentences)
        done = (open_scores[:, 0] / penalty <= ranks[:, -1]) | at_limit
        beams = _Beams(_chosen(candidates, order)._replace(scores=open_scores), finished, ranks)
        return Choice(_take(ids, order), _take(parents, order), beams, done)

    none = Hypotheses.empty(problem, beam_size, IMPOSSIBLE)
    only_the_first = tf.where(tf.range(beam_size) == 0, 0.0, none.scores)
    start = _Beams(none._replace(scores=only_the_first), none, none.scores)
    beams, attention = run_search(problem, beam_size, start, choose)
    return with_attention(beams.finished, attention)


def _best_candidates(
    scores: tf.Tensor, log_probs: tf.Tensor, count: int
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the best continuations' scores, parent beams and ids, each `[batch, count]`.

    The vocabulary is cut into blocks, and the best continuations must lie in the `count` blocks
    with the highest maxima. A maximum is far cheaper than `top_k`, which sees only those blocks.
    """
    batch, _, size = tf.unstack(tf.shape(log_probs))
    padded = tf.pad(log_probs, [[0, 0], [0, 0], [0, -size % _BLOCK]], constant_values=IMPOSSIBLE)
    per_beam = tf.shape(padded)[2] // _BLOCK
    blocks = tf.reshape(padded, [batch, -1, _BLOCK])  # [batch, beam * per_beam, block]
    so_far = tf.repeat(scores, per_beam, axis=1)
    maxima = so_far + tf.reduce_max(blocks, axis=2)
    chosen = tf.math.top_k(maxima, tf.minimum(count, tf.shape(maxima)[1])).indices
    totals = _take(so_far, chosen)[..., None] + _take(blocks, chosen)
    best, places = tf.math.top_k(tf.reshape(totals, [batch, -1]), count)
    block = _take(chosen, places // _BLOCK)
    ids = block % per_beam * _BLOCK + places % _BLOCK
    return best, block // per_beam, tf.where(ids < size, ids, PAD_ID)


def _chosen(hypotheses: Hypotheses, places: tf.Tensor) -> Hypotheses:
    return Hypotheses(*(_take(part, places) for part in hypotheses))


def _take(values: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    return tf.gather(values, places, batch_dims=1)
