"""Random numbers for a whole batch at once, where each row depends only on its own seed.

TensorFlow's generators take one seed for a tensor. A loop over the rows would make a GPU wait for
the host at every row and token, so the numbers are hashes of seed, position and column instead.
"""

import tensorflow as tf


def uniform_by_row(seeds: tf.Tensor, position: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    """Returns float32 `[rows, columns]` strictly between 0 and 1, for seeds `[rows, 2]`."""
    words = tf.reshape(tf.bitcast(tf.cast(seeds, tf.int64), tf.uint32), [-1, 4])
    key = _mix(tf.cast(position + 1, tf.uint32))
    # A GPU has no kernel for unstacking uint32, and it leaves arithmetic on int32 to the host.
    for place in range(4):
        key = _mix(tf.bitwise.bitwise_xor(key, words[:, place]))
    counters = _mix(tf.cast(tf.range(1, columns + 1, dtype=tf.int64), tf.uint32))
    bits = _mix(tf.bitwise.bitwise_xor(key[:, None], counters))
    return (tf.cast(tf.bitwise.right_shift(bits, 9), tf.float32) + 0.5) / 2**23


def _mix(bits: tf.Tensor) -> tf.Tensor:
    """Applies MurmurHash3's last step (Appleby): each input bit flips about half of the output."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = tf.bitwise.bitwise_xor(bits, tf.bitwise.right_shift(bits, shift))
        bits *= tf.constant(factor, tf.uint32)
    return tf.bitwise.bitwise_xor(bits, tf.bitwise.right_shift(bits, 16))
