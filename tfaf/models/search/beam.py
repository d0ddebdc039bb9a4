"""Beam search."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tfaf.config.search_options import Rewards
from tfaf.models.search.common import (
    IMPOSSIBLE,
    Choice,
    Found,
    Hypotheses,
    Prediction,
    SearchProblem,
    best_places,
    run_search,
    with_attention,
)
from tfaf.models.search.rewards import Earnings, ends_in_a_repeat, tokens_due
from tfaf.text.tokens import END_ID, PAD_ID

_BLOCK = 64


class _Beams(NamedTuple):
    open: Hypotheses
    finished: Hypotheses
    finished_ranks: tf.Tensor  # [batch, beam], falling
    earnings: Any = ()  # Those of the open hypotheses, if the search has rewards.


def beam_search(
    problem: SearchProblem,
    beam_size: int,
    length_penalty: float = 0.0,
    rewards: Rewards | None = None,
    rescore: Callable[[tf.Tensor], tf.Tensor] | None = None,
) -> Found:
    """Returns `beam_size` hypotheses, ranked by `score / ((5 + length) / 6) ** length_penalty`.

    A hypothesis finishes when it ends among the step's `beam_size` best candidates. A sentence is
    done when `beam_size` have finished, and no open hypothesis now outranks the worst of them.

    Args:
        problem: The model's step, and its limits.
        beam_size, length_penalty: As above.
        rewards: These are added to the ranks. Every end among the candidates then finishes, and
            an open hypothesis counts with all that it can still earn by its length.
        rescore: Takes the finished ids `[batch, beam, length]`, and returns more to add.
    """

    def choose(
        prediction: Prediction, position: tf.Tensor, sentences: tf.Tensor, beams: _Beams
    ) -> Choice:
        penalty = ((6 + tf.cast(position, tf.float32)) / 6) ** length_penalty
        ahead, earnings, to_come = beams.open.scores, beams.earnings, 0.0
        if rewards:
            to_cover = tf.gather(problem.to_cover, sentences)
            earnings = earnings.after_a_token(rewards, to_cover, prediction.attention, position)
            ahead += earnings.total * penalty
            to_come = rewards.length * tokens_due(rewards, to_cover, position + 1)
        # Each hypothesis can end in one way only, so twice the beam leaves a full beam open.
        scores, parents, ids = _best_candidates(ahead, prediction.log_probs, 2 * beam_size)
        if rewards:
            scores -= _take(earnings.total, parents) * penalty
        candidates = _chosen(beams.open, parents).extended(position, ids, scores, parents)
        ends, ranks = ids == END_ID, scores / penalty
        finishes = ends & (tf.range(tf.shape(ids)[1]) < beam_size)
        if rewards:
            repeats = rewards.repetition * ends_in_a_repeat(candidates.ids, position)
            going_on = _take(earnings.total, parents) - repeats
            earned = tf.where(ends, _take(beams.earnings.total, parents), going_on)
            finishes, ranks = ends, ranks + earned

        new = candidates._replace(scores=tf.where(finishes, scores, IMPOSSIBLE))
        both_ranks = tf.concat(
            [beams.finished_ranks, tf.where(finishes, ranks, IMPOSSIBLE)], axis=1
        )
        finished_ranks, order = tf.math.top_k(both_ranks, beam_size)
        finished = Hypotheses(
            *(_take(tf.concat(both, 1), order) for both in zip(beams.finished, new, strict=True))
        )

        # Without rewards the scores decide, since dividing them could round two to one value.
        going = tf.where(ends, IMPOSSIBLE, ranks if rewards else scores)
        order = tf.math.top_k(going, beam_size).indices
        still_open = _chosen(candidates._replace(scores=tf.where(ends, IMPOSSIBLE, scores)), order)
        if rewards:
            earnings = Earnings(
                _take(earned, order), _take(earnings.covered, _take(parents, order))
            )
        best_open = tf.reduce_max(tf.where(ends, IMPOSSIBLE, ranks), axis=1) + to_come
        done = (best_open <= finished_ranks[:, -1]) | problem.is_at_limit(sentences, position)
        beams = _Beams(still_open, finished, finished_ranks, earnings)
        return Choice(_take(ids, order), _take(parents, order), beams, done)

    none = Hypotheses.empty(problem, beam_size, IMPOSSIBLE)
    only_the_first = tf.where(tf.range(beam_size) == 0, 0.0, none.scores)
    earnings = Earnings.none(problem.to_cover, beam_size) if rewards else ()
    start = _Beams(none._replace(scores=only_the_first), none, none.scores, earnings)
    beams, attention = run_search(problem, beam_size, start, choose)
    found = with_attention(beams.finished, attention)
    if not rescore:
        return found
    order = tf.math.top_k(beams.finished_ranks + rescore(found.ids), beam_size).indices
    return Found(*(_take(part, order) for part in found))


def _best_candidates(
    scores: tf.Tensor, log_probs: tf.Tensor, count: int
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the best continuations' scores, parent beams and ids, each `[batch, count]`.

    The vocabulary is cut into blocks, and the best continuations must lie in the `count` blocks
    with the highest maxima. A maximum is far cheaper than `top_k`, which sees only those blocks.
    """
    batch, beam, size = tf.unstack(tf.shape(log_probs))
    padded = tf.pad(log_probs, [[0, 0], [0, 0], [0, -size % _BLOCK]], constant_values=IMPOSSIBLE)
    blocks = tf.reshape(padded, [batch, beam, -1, _BLOCK])
    maxima = tf.reshape(scores[..., None] + tf.reduce_max(blocks, axis=3), [batch, -1])
    _, chosen = best_places(maxima, tf.minimum(count, tf.shape(maxima)[1]))
    per_beam, blocks = tf.shape(blocks, tf.int64)[2], tf.reshape(blocks, [batch, -1, _BLOCK])
    totals = _take(scores, chosen // per_beam)[..., None] + _take(blocks, chosen)
    best, places = best_places(tf.reshape(totals, [batch, -1]), count)
    block = _take(chosen, places // _BLOCK)
    ids = block % per_beam * _BLOCK + places % _BLOCK
    return best, block // per_beam, tf.where(ids < tf.cast(size, tf.int64), ids, PAD_ID)


def _chosen(hypotheses: Hypotheses, places: tf.Tensor) -> Hypotheses:
    return Hypotheses(*(_take(part, places) for part in hypotheses))


def _take(values: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    return tf.gather(values, places, batch_dims=1)
