"""Searches that follow one hypothesis for each sentence: greedy search and sampling."""

from collections.abc import Callable

import tensorflow as tf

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
from tfaf.models.search.noise import uniform_by_row
from tfaf.text.tokens import END_ID


def greedy_search(problem: SearchProblem) -> Found:
    return _follow_best(problem, lambda log_probs, *_: log_probs)


def sample(
    problem: SearchProblem,
    seeds: tf.Tensor,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
) -> Found:
    """Draws one hypothesis for each sentence, from its own row of `seeds`, `[batch, 2]`.

    The scores are the model's, whatever the temperature and the cuts.
    """

    def perturb(log_probs: tf.Tensor, position: tf.Tensor, sentences: tf.Tensor) -> tf.Tensor:
        # Rounding varies with the batch. With Gumbel noise it matters only if the two best nearly
        # tie, whereas a draw from a cumulative sum has a boundary at every token.
        uniform = uniform_by_row(tf.gather(seeds, sentences), position, tf.shape(log_probs)[-1])
        gumbel = -tf.math.log(-tf.math.log(uniform))
        return _cut(log_probs / temperature, top_k, top_p) + gumbel[:, None]

    return _follow_best(problem, perturb)


def _cut(logits: tf.Tensor, top_k: int | None, top_p: float | None) -> tf.Tensor:
    """Keeps the `top_k` best, and of those the fewest that hold `top_p` of their probability."""
    if top_k is None and top_p is None:
        return logits
    size = tf.shape(logits)[-1]
    best = tf.math.top_k(logits, size if top_k is None else tf.minimum(top_k, size)).values
    if top_p is not None:
        needed = tf.cumsum(tf.nn.softmax(best), axis=-1, exclusive=True) < top_p
        best = tf.where(needed, best, best[..., :1])
    return tf.where(logits >= tf.reduce_min(best, axis=-1, keepdims=True), logits, IMPOSSIBLE)


def _follow_best(
    problem: SearchProblem, preference: Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]
) -> Found:
    def choose(
        prediction: Prediction, position: tf.Tensor, sentences: tf.Tensor, so_far: Hypotheses
    ) -> Choice:
        log_probs = prediction.log_probs
        ids = best_places(preference(log_probs, position, sentences), 1)[1][..., 0]
        scores = so_far.scores + tf.gather(log_probs, ids, batch_dims=2)
        done = (ids[:, 0] == END_ID) | problem.is_at_limit(sentences, position)
        return Choice(ids, None, so_far.extended(position, ids, scores, tf.zeros_like(ids)), done)

    return with_attention(*run_search(problem, 1, Hypotheses.empty(problem, 1, 0.0), choose))
