"""Searches with several models at once, by the mean of their probabilities."""

import math
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfaf.models.search.common import Prediction, SearchProblem


def ensemble(problems: Sequence[SearchProblem]) -> SearchProblem:
    """Joins the problems of one batch, whose models have the same ids and source positions."""
    if len(problems) == 1:
        return problems[0]

    def step(ids: tf.Tensor, states: Any, memories: Any, position: tf.Tensor) -> Prediction:
        each = zip(problems, states, memories, strict=True)
        predictions = (own.step(ids, state, memory, position) for own, state, memory in each)
        log_probs, states, attention = zip(*predictions, strict=True)
        return Prediction(
            mean_probabilities(log_probs), states, tf.add_n(attention) / len(problems)
        )

    states, memories = zip(*((each.state, each.memory) for each in problems), strict=True)
    return problems[0]._replace(step=step, state=states, memory=memories)


def mean_probabilities(log_probs: Sequence[tf.Tensor]) -> tf.Tensor:
    """Returns the logarithm of the mean of probabilities that are given as logarithms."""
    if len(log_probs) == 1:
        return log_probs[0]
    return tf.reduce_logsumexp(log_probs, axis=0) - math.log(len(log_probs))
