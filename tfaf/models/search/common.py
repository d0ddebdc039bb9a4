"""What every search takes and returns, and the loop that they share.

Inside the loop, ids and places are int64. TensorFlow computes on int32 on the host, for which a GPU
would have to wait.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfaf.text.tokens import END_ID, PAD_ID, START_ID

IMPOSSIBLE = float("-inf")


class Prediction(NamedTuple):
    """Holds a model's output after one more token."""

    log_probs: tf.Tensor  # [batch, copies, vocabulary]
    state: Any
    attention: tf.Tensor  # [batch, copies, source]


# (ids `[batch, copies]`, state, memory, position) -> the prediction of the next tokens
Step = Callable[[tf.Tensor, Any, Any, tf.Tensor], Prediction]


class SearchProblem(NamedTuple):
    step: Step
    state: Any  # Nest of `[batch, ...]`. The step gets and returns it as `[batch, copies, ...]`.
    memory: Any  # Nest of `[batch, ...]` that all of a sentence's hypotheses share.
    max_lengths: tf.Tensor  # [batch]: the most tokens of a hypothesis, with its end token
    never_produced: Sequence[int] = (PAD_ID, START_ID)
    to_cover: tf.Tensor | None = None  # [batch, source]: 1 at the tokens that are to be translated

    def is_at_limit(self, sentences: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
        """Tells for each of `sentences` whether its token at `position` must be the last."""
        limits = tf.gather(tf.cast(self.max_lengths, tf.int64), sentences)
        return tf.cast(position + 1, tf.int64) >= limits


class Hypotheses(NamedTuple):
    """Holds hypotheses, best first. Where too few exist, the rest score minus infinity."""

    ids: tf.Tensor  # [batch, count, length], closed by the end token and padded
    scores: tf.Tensor  # [batch, count]: natural log-probabilities, with the end token's
    token_scores: tf.Tensor  # [batch, count, length]
    copies: tf.Tensor  # [batch, count, length]: which of a step's copies predicted each token

    @classmethod
    def empty(cls, problem: SearchProblem, count: int, score: float) -> "Hypotheses":
        shape = [tf.size(problem.max_lengths), count, tf.reduce_max(problem.max_lengths)]
        none = tf.zeros(shape, tf.int64)
        return cls(none, tf.fill(shape[:2], score), tf.zeros(shape), none)

    def extended(
        self, position: tf.Tensor, ids: tf.Tensor, scores: tf.Tensor, copies: tf.Tensor
    ) -> "Hypotheses":
        """Adds a token to each hypothesis. `scores` are the new totals, `[batch, count]`."""
        here = tf.range(tf.shape(self.ids)[-1]) == position
        return Hypotheses(
            tf.where(here, ids[..., None], self.ids),
            scores,
            tf.where(here, (scores - self.scores)[..., None], self.token_scores),
            tf.where(here, copies[..., None], self.copies),
        )


class Found(NamedTuple):
    """Holds a search's hypotheses, with what the model did at each of their tokens."""

    ids: tf.Tensor  # [batch, count, length], closed by the end token and padded
    scores: tf.Tensor  # [batch, count]
    token_scores: tf.Tensor  # [batch, count, length], 0 for padding
    attention: tf.Tensor  # [batch, count, length, source], 0 for padding


class Choice(NamedTuple):
    """Holds the tokens that a search chooses from one step's log-probabilities."""

    ids: tf.Tensor  # [batch, copies]: what each hypothesis reads next
    parents: tf.Tensor | None  # [batch, copies]: the copy that it continues, if not its own
    record: Any
    done: tf.Tensor  # [batch]


# (a step's prediction, position, sentence numbers, the search's record) -> its choice
Choose = Callable[[Prediction, tf.Tensor, tf.Tensor, Any], Choice]


class _Unfinished(NamedTuple):
    """Holds the sentences that are still searched. Each field is a nest of `[batch, ...]`."""

    sentences: tf.Tensor  # Their rows in the whole batch.
    ids: tf.Tensor
    state: Any
    memory: Any
    record: Any


def run_search(
    problem: SearchProblem, copies: int, record: Any, choose: Choose
) -> tuple[Any, tf.Tensor]:
    """Steps until every sentence is done.

    Returns each sentence's last record, and the attention `[batch, steps, copies, source]`.
    The record, a nest of `[batch, ...]`, is the search's own. Done sentences leave the batch, so
    that one long hypothesis does not make the others pay for its steps.
    """
    batch = tf.size(problem.max_lengths)
    state = tf.nest.map_structure(lambda part: tf.repeat(part[:, None], copies, 1), problem.state)
    ids = tf.fill([batch, copies], tf.constant(START_ID, tf.int64))
    first = _Unfinished(tf.range(batch), ids, state, problem.memory, record)

    def advance(position: tf.Tensor, steps: tf.TensorArray, left: _Unfinished, results: Any) -> Any:
        log_probs, state, weights = problem.step(left.ids, left.state, left.memory, position)
        whole_batch = [batch, copies, tf.shape(weights)[-1]]
        steps = steps.write(position, tf.scatter_nd(left.sentences[:, None], weights, whole_batch))
        must_end = problem.is_at_limit(left.sentences, position)
        log_probs += _bans(problem.never_produced, must_end, tf.shape(log_probs)[-1])[:, None]
        prediction = Prediction(log_probs, state, weights)
        ids, parents, record, done = choose(prediction, position, left.sentences, left.record)
        if parents is not None:
            state = tf.nest.map_structure(lambda t: tf.gather(t, parents, batch_dims=1), state)
        left = left._replace(ids=ids, state=state, record=record)
        left, results = tf.cond(
            tf.reduce_any(done), lambda: _retire(done, left, results), lambda: (left, results)
        )
        return position + 1, steps, left, results

    steps = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[None, copies, None])
    shapes = tf.nest.map_structure(_loosened, (first, record))
    _, steps, _, results = tf.while_loop(
        lambda _, __, left, ___: tf.size(left.sentences) > 0,
        advance,
        (tf.constant(0), steps, first, record),
        shape_invariants=(tf.TensorShape([]), tf.TensorShape(None), *shapes),
    )
    return results, tf.transpose(steps.stack(), [1, 0, 2, 3])


def with_attention(hypotheses: Hypotheses, steps: tf.Tensor) -> Found:
    """Cuts the hypotheses to the steps that were taken, and gives each token its attention."""
    ids, token_scores, copies = (
        part[..., : tf.shape(steps)[1]]
        for part in (hypotheses.ids, hypotheses.token_scores, hypotheses.copies)
    )
    by_step = tf.gather(steps, tf.transpose(copies, [0, 2, 1]), batch_dims=2)
    written = (ids != PAD_ID) & tf.math.is_finite(hypotheses.scores)[..., None]
    attention = tf.where(written[..., None], tf.transpose(by_step, [0, 2, 1, 3]), 0.0)
    token_scores = tf.where(written, token_scores, 0.0)
    return Found(tf.cast(ids, tf.int32), hypotheses.scores, token_scores, attention)


def best_places(values: tf.Tensor, count: tf.Tensor | int) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the `count` highest values along the last axis, and their places."""
    best, places = tf.math.top_k(values, count)  # A GPU has no kernel that gives int64.
    return best, tf.cast(places, tf.int64)


def _bans(never_produced: Sequence[int], must_end: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Returns bans `[batch, vocabulary]` to add after the softmax, so scores stay the model's."""
    banned = tf.constant(never_produced, tf.int32)[:, None]
    always = tf.scatter_nd(banned, tf.ones(len(never_produced)), [size]) > 0
    options = tf.where(tf.stack([always, tf.range(size) != END_ID]), IMPOSSIBLE, 0.0)
    return tf.gather(options, tf.cast(must_end, tf.int32))


def _retire(done: tf.Tensor, left: _Unfinished, results: Any) -> tuple[_Unfinished, Any]:
    leaving, staying = tf.where(done)[:, 0], tf.where(~done)[:, 0]
    places = tf.gather(left.sentences, leaving)[:, None]
    results = tf.nest.map_structure(
        lambda whole, part: tf.tensor_scatter_nd_update(whole, places, tf.gather(part, leaving)),
        results,
        left.record,
    )
    return tf.nest.map_structure(lambda part: tf.gather(part, staying), left), results


def _loosened(tensor: tf.Tensor) -> tf.TensorShape:
    return tf.TensorShape([None] * tensor.shape.rank)
