"""Runs a search on a network's decoder."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfaf.config.search_options import LENGTH_FACTOR, LENGTH_MARGIN
from tfaf.layers.base import sizes
from tfaf.layers.network import Network
from tfaf.models.objectives.losses import reference_history
from tfaf.models.search import Prediction, SearchProblem
from tfaf.text.tokens import PAD_ID, START_ID, is_text

_SCORED_TOKENS = 512  # At a time, since each has a row of logits.


def search_problem(
    network: Network,
    source_ids: tf.Tensor,
    limits: tf.Tensor | int = 0,
    banned: Sequence[int] = (PAD_ID, START_ID),
    heads: tuple[int, ...] = (0,),
) -> SearchProblem:
    """Encodes the sources, and makes the network's decoder the step of a search.

    Args:
        network: The encoder and the decoder.
        source_ids: `[batch, source]`, closed by the end token and padded.
        limits: The most tokens of each translation, without the end token. 0 sets no limit but
            the usual one, which is three times the source's tokens plus 9.
        banned: The ids that may not be written.
        heads: The heads whose mean attention the search returns. It covers any source prefix too.
    """
    decoder = network.decoder
    encoding = network.encode(source_ids)
    first_memory, first_state = decoder.start(encoding)
    decoder_step = decoder.prepare_step(tf.shape(source_ids)[0])

    def step(ids: tf.Tensor, state: Any, memory: Any, position: tf.Tensor) -> Prediction:
        # The search's [batch, copies, ...] are the decoder's [batch * copies, ...].
        def by_row(part: tf.Tensor, first: tf.Tensor) -> tf.Tensor:
            inner = tf.unstack(tf.shape(part))[2:-1]
            return tf.reshape(part, [tf.size(ids), *inner, first.shape[-1]])

        def by_copy(part: tf.Tensor) -> tf.Tensor:
            return tf.reshape(part, [*tf.unstack(tf.shape(ids)), *sizes(part)[1:]])

        state = tf.nest.map_structure(by_row, state, first_state)
        state, attention = decoder_step(tf.reshape(ids, [-1]), state, memory, position, heads)
        log_probs = tf.nn.log_softmax(decoder.next_logits(state))
        return Prediction(by_copy(log_probs), tf.nest.map_structure(by_copy, state), attention)

    source_tokens = tf.math.count_nonzero(source_ids, axis=1, dtype=tf.int32) - 1
    max_lengths = max_output_lengths(source_tokens, limits)
    prefix = tf.shape(encoding.mask)[1] - tf.shape(source_ids)[1]
    to_cover = tf.pad(tf.cast(is_text(source_ids), tf.float32), [[0, 0], [prefix, 0]])
    return SearchProblem(step, first_state, first_memory, max_lengths, banned, to_cover)


def opposite_scores(network: Network, source_ids: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
    """Returns how well each hypothesis translates back into its source, `[batch, count]`.

    That is the source's log-probability under `network`, which has the opposite direction, over
    the usual length penalty. `ids` are `[batch, count, length]`.
    """
    batch, count, _ = sizes(ids)
    hypotheses, sources = tf.reshape(ids, [batch * count, -1]), tf.repeat(source_ids, count, axis=0)
    states = network.decoder.unroll(reference_history(sources), network.encode(hypotheses)).states
    places = tf.where(sources != PAD_ID)
    states, due = tf.gather_nd(states, places), tf.gather_nd(sources, places)

    def add_chunk(start: tf.Tensor, sums: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        end = start + _SCORED_TOKENS
        logits = network.decoder.logits(states[None, start:end])[0]
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(due[start:end], logits)
        return end, tf.tensor_scatter_nd_sub(sums, places[start:end, :1], losses)

    first = tf.constant(0), tf.zeros([batch * count])
    _, sums = tf.while_loop(
        lambda start, _: start < tf.size(due), add_chunk, first, parallel_iterations=1
    )
    lengths = tf.math.count_nonzero(source_ids, axis=1, dtype=tf.float32)
    return tf.reshape(sums, [batch, count]) / ((5 + lengths[:, None]) / 6)


def max_output_lengths(source_tokens: tf.Tensor, limits: tf.Tensor | int) -> tf.Tensor:
    """Returns the most tokens of each translation, with its end token. A limit of 0 is none."""
    own = tf.where(source_tokens > 0, LENGTH_FACTOR * source_tokens + LENGTH_MARGIN, 0)
    return tf.where(limits > 0, tf.minimum(own, limits), own) + 1
