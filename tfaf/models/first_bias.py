"""Starts a new recurrent network's output bias at the frequencies of the target tokens.

From a bias of zeros, a recurrent decoder's attentional layer saturates to model those frequencies,
and learning stalls.
"""

from collections.abc import Sequence

import keras
import tensorflow as tf

from tfaf.layers.network import Network
from tfaf.models.objectives.records import Batch

UNSEEN_SHARE = 0.2  # The probability that is spread evenly, since one batch lacks most tokens.


def unset_biases(networks: Sequence[Network]) -> list[keras.Variable]:
    """Returns the trainable output biases that are still all zeros."""
    return [bias for bias in _biases(networks) if not bias.numpy().any()]


def start_at_unigrams(networks: Sequence[Network], batch: Batch) -> None:
    """Sets each output bias that is all zeros from the targets of all replicas, in the graph."""
    replica = tf.distribute.get_replica_context()
    for bias in _biases(networks):
        size, old = bias.shape[0], tf.convert_to_tensor(bias.value)
        own_counts = tf.math.unsorted_segment_sum(batch.token_weights, batch.target_ids, size)
        counts = replica.all_reduce("SUM", own_counts)
        total = tf.reduce_sum(counts)
        shares = (1 - UNSEEN_SHARE) * counts / total + UNSEEN_SHARE / size
        is_unset = tf.reduce_all(old == 0) & (total > 0)
        bias.assign(tf.where(is_unset, tf.math.log(shares), old))


def _biases(networks: Sequence[Network]) -> list[keras.Variable]:
    """Returns only recurrent biases: Transformers do not stall, and published ones may be zero."""
    biases = (each.decoder.output_bias for each in networks if each.settings.type == "recurrent")
    return [bias for bias in biases if bias is not None and bias.trainable]
