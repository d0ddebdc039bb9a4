"""Runs a search on a network's decoder."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfaf.config.search_options import LENGTH_FACTOR, LENGTH_MARGIN
from tfaf.layers.base import sizes
from tfaf.layers.network import Network
from tfaf.models.search import Prediction, SearchProblem
from tfaf.text.tokens import PAD_ID, START_ID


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
    first_memory, first_state = decoder.start(network.encode(source_ids))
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
    return SearchProblem(step, first_state, first_memory, max_lengths, banned)


def max_output_lengths(source_tokens: tf.Tensor, limits: tf.Tensor | int) -> tf.Tensor:
    """Returns the most tokens of each translation, with its end token. A limit of 0 is none."""
    own = tf.where(source_tokens > 0, LENGTH_FACTOR * source_tokens + LENGTH_MARGIN, 0)
    return tf.where(limits > 0, tf.minimum(own, limits), own) + 1
