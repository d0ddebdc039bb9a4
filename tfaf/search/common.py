"""What every search takes and returns, and the loop that they share."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfaf.tokens import END_ID, PAD_ID, START_ID

IMPOSSIBLE = float("-inf")

# (ids `[batch, copies]`, state, memory, position) -> (log-probs `[batch, copies, V]`, state)
Step = Callable[[tf.Tensor, Any, Any, tf.Tensor], tuple[tf.Tensor, Any]]


class Problem(NamedTuple):
    step: Step
    state: Any  # Nest of `[batch, ...]`. The step gets and returns it as `[batch, copies, ...]`.
    memory: Any  # Nest of `[batch, ...]` that stays the same for all of a sentence's hypotheses.
    max_lengths: tf.Tensor  # [batch]: the most tokens of a hypothesis, with its end token
    never_produced: Sequence[int] = (PAD_ID, START_ID)


class Hypotheses(NamedTuple):
    """Best first. Where fewer exist than were asked for, the rest score minus infinity."""

    ids: tf.Tensor  # [batch, count, length], closed by the end token and padded
    scores: tf.Tensor  # [batch, count]: natural log-probabilities, with the end token's


# (log-probabilities, position, sentence numbers, notes) -> (ids, their parents, notes, done)
Choose = Callable[[tf.Tensor, tf.Tensor, tf.Tensor, Any], tuple[tf.Tensor, Any, Any, tf.Tensor]]


def run_search(problem: Problem, copies: int, notes: Any, choose: Choose) -> Any:
    """Steps until every sentence is done, and returns each one's last notes.

    `notes`, a nest of `[batch, ...]`, are the search's own record. Done sentences leave the
    batch, so that one long hypothesis does not make the others pay for its steps.
    """
    batch = tf.size(problem.max_lengths)
    first = {
        "sentence": tf.range(batch),
        "ids": tf.fill([batch, copies], START_ID),
        "state": tf.nest.map_structure(lambda t: tf.repeat(t[:, None], copies, 1), problem.state),
        "memory": problem.memory,
        "notes": notes,
    }

    def advance(position: tf.Tensor, live: dict[str, Any], results: Any) -> Any:
        log_probs, state = problem.step(live["ids"], live["state"], live["memory"], position)
        must_end = position + 1 >= tf.gather(problem.max_lengths, live["sentence"])
        log_probs += _bans(problem.never_produced, must_end, tf.shape(log_probs)[-1])[:, None]
        ids, parents, notes, done = choose(log_probs, position, live["sentence"], live["notes"])
        if parents is not None:
            state = tf.nest.map_structure(lambda t: tf.gather(t, parents, batch_dims=1), state)
        live = {**live, "ids": ids, "state": state, "notes": notes}
        return position + 1, *tf.cond(
            tf.reduce_any(done), lambda: _retire(done, live, results), lambda: (live, results)
        )

    loop = (tf.constant(0), first, notes)
    return tf.while_loop(
        lambda _, live, __: tf.size(live["sentence"]) > 0,
        advance,
        loop,
        shape_invariants=tf.nest.map_structure(_loosened, loop),
    )[2]


def write_at(ids: tf.Tensor, position: tf.Tensor, new_ids: tf.Tensor) -> tf.Tensor:
    """Sets `ids[..., position]`."""
    return tf.where(tf.range(tf.shape(ids)[-1]) == position, new_ids[..., None], ids)


def _bans(never_produced: Sequence[int], must_end: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """`[batch, V]` to add after the softmax, so that scores stay the model's own."""
    ids = tf.range(size)
    always = tf.reduce_any(ids[:, None] == tf.constant(never_produced, tf.int32), axis=1)
    options = tf.where(tf.stack([always, ids != END_ID]), IMPOSSIBLE, 0.0)
    return tf.gather(options, tf.cast(must_end, tf.int32))


def _retire(done: tf.Tensor, live: dict[str, Any], results: Any) -> tuple[dict[str, Any], Any]:
    leaving, staying = tf.where(done)[:, 0], tf.where(~done)[:, 0]
    places = tf.gather(live["sentence"], leaving)[:, None]
    results = tf.nest.map_structure(
        lambda all_notes, notes: tf.tensor_scatter_nd_update(
            all_notes, places, tf.gather(notes, leaving)
        ),
        results,
        live["notes"],
    )
    return tf.nest.map_structure(lambda t: tf.gather(t, staying), live), results


def _loosened(tensor: tf.Tensor) -> tf.TensorShape:
    return tf.TensorShape([None] * tensor.shape.rank)
