"""Kernels with a few more columns, by which a CPU multiplies up to twice as fast.

Where a kernel's width is a power of two, all its rows fall into the same few sets of the
processor's cache, and evict one another. A search pads such kernels once, before its loop.
"""

from collections.abc import Iterable

import keras
import tensorflow as tf

from tfaf.layers.base import Layer, multiply, sizes

_SLOW_WIDTH = 512  # And its multiples.
_EXTRA_COLUMNS = 16  # One line of the cache.
_FEWEST_SENTENCES = 8  # Fewer do not repay the copy.


class PaddedKernels:
    """Holds copies of the slow ones among a layer's `kernels`, for a batch of `sentences`."""

    def __init__(self, layer: Layer, kernels: Iterable[keras.Variable], sentences: tf.Tensor):
        padding = [[0, 0], [0, tf.where(sentences >= _FEWEST_SENTENCES, _EXTRA_COLUMNS, 0)]]
        self._copies = {
            id(kernel): tf.pad(layer.read(kernel), padding)
            for kernel in kernels
            if kernel.shape[1] % _SLOW_WIDTH == 0
        }

    def __contains__(self, kernel: keras.Variable) -> bool:
        return id(kernel) in self._copies

    def multiply(self, inputs: tf.Tensor, kernel: keras.Variable) -> tf.Tensor:
        """Multiplies `inputs` `[..., in]` by the copy of `kernel`, and drops the extra columns."""
        width_in, width_out = kernel.shape
        product = multiply(tf.reshape(inputs, [-1, width_in]), self._copies[id(kernel)])
        return tf.reshape(product[:, :width_out], [*sizes(inputs)[:-1], width_out])
