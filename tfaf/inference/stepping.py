"""A network's decoder as the step of a search."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfaf import search
from tfaf.layers.attention import Memory
from tfaf.models import Seq2Seq


def search_problem(
    network: Seq2Seq, source_ids: tf.Tensor, max_lengths: tf.Tensor, banned: Sequence[int]
) -> search.Problem:
    decoder = network.decoder
    first_memory, first_state = decoder.start(network.encoder(source_ids))

    def step(ids: tf.Tensor, state: Any, memory: Memory, position: tf.Tensor) -> Any:
        # The search's [batch, copies, ...] are the decoder's [batch * copies, ...].
        def by_copy(rows: tf.Tensor) -> tf.Tensor:
            return tf.reshape(rows, [tf.shape(ids)[0], tf.shape(ids)[1], rows.shape[-1]])

        state = tf.nest.map_structure(lambda t: tf.reshape(t, [-1, decoder.size]), state)
        state = decoder.step(tf.reshape(ids, [-1]), state, memory, position)
        log_probs = tf.nn.log_softmax(decoder.logits(state.attentional))
        return by_copy(log_probs), tf.nest.map_structure(by_copy, state)

    return search.Problem(step, first_state, first_memory, max_lengths, banned)
