"""Searches the two halves of a batch side by side, since one search leaves cores idle."""

from collections.abc import Callable
from typing import cast

import tensorflow as tf

from tfaf.layers.base import has_gpu
from tfaf.models.search import Found
from tfaf.translation.engines.limits import LEAST_LANE_TOKENS

# (source ids `[batch, source]`, limits `[batch]`) -> what was found
GraphSearch = Callable[[tf.Tensor, tf.Tensor], Found]
_SPECS = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None], tf.int32)


def in_two_lanes(search: GraphSearch, beam_size: int) -> GraphSearch:
    """Returns a search of the same results, for batches whose longest sentences come first."""
    traced = tf.function(search, _SPECS, autograph=False)
    if has_gpu():  # One whole batch fills a GPU better.
        return cast(GraphSearch, traced)

    def search_halves(source_ids: tf.Tensor, limits: tf.Tensor) -> Found:
        lengths = tf.math.count_nonzero(source_ids, axis=1, dtype=tf.int32)
        tokens = tf.reduce_sum(lengths)
        half = tf.maximum(tokens // 2, 1)  # The first lane must not be empty.
        share = tf.where(tokens * beam_size >= 2 * LEAST_LANE_TOKENS, half, tokens)
        cut = tf.math.count_nonzero(tf.cumsum(lengths, exclusive=True) < share, dtype=tf.int32)
        longer = traced(source_ids[:cut], limits[:cut])
        shorter = tf.cond(
            cut < tf.size(lengths),
            lambda: traced(source_ids[cut:, : lengths[cut]], limits[cut:]),
            lambda: Found(*(tf.zeros([0] * part.shape.rank, part.dtype) for part in longer)),
        )
        return Found(*map(_joined, longer, shorter))

    return search_halves


def _joined(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Joins two batches, after padding all their other axes to the same sizes."""
    inner = tf.maximum(tf.shape(first), tf.shape(second))[1:]

    def padded(part: tf.Tensor) -> tf.Tensor:
        missing = tf.unstack(inner - tf.shape(part)[1:], first.shape.rank - 1)
        return tf.pad(part, [[0, 0], *([0, count] for count in missing)])

    return tf.concat([padded(first), padded(second)], axis=0)
