"""What a hypothesis earns beside its probability: for its length, its coverage and no repeats.

The reward for length ends at the expected length (Huang, Zhao and Ma 2017), so loops do not pay.
Coverage is as in Wu et al. (2016), but linear, so each step earns its own share.
"""

from typing import NamedTuple, Self

import tensorflow as tf

from tfaf.config.search_options import Rewards


class Earnings(NamedTuple):
    """Holds what each open hypothesis has earned so far."""

    total: tf.Tensor  # [batch, beam]
    covered: tf.Tensor  # [batch, beam, source]: the attention that each token has had, up to 1

    @classmethod
    def none(cls, to_cover: tf.Tensor, beam_size: int) -> Self:
        covered = tf.repeat(tf.zeros_like(to_cover)[:, None], beam_size, axis=1)
        return cls(covered[..., 0], covered)

    def after_a_token(
        self, rewards: Rewards, to_cover: tf.Tensor, attention: tf.Tensor, position: tf.Tensor
    ) -> "Earnings":
        """Adds what any token but the end earns here, given the step's `attention`."""
        covered = tf.minimum(self.covered + attention, to_cover[:, None])
        is_due = tf.minimum(tokens_due(rewards, to_cover, position), 1.0)
        gain = rewards.coverage * tf.reduce_sum(covered - self.covered, axis=-1)
        return Earnings(self.total + gain + rewards.length * is_due[:, None], covered)


def tokens_due(rewards: Rewards, to_cover: tf.Tensor, written: tf.Tensor) -> tf.Tensor:
    """Returns how many tokens each translation lacks to its expected length, `[batch]`."""
    expected = rewards.ratio * tf.reduce_sum(to_cover, axis=1)
    return tf.maximum(expected - tf.cast(written, tf.float32), 0.0)


def ends_in_a_repeat(ids: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
    """Returns 1 for each hypothesis whose last two tokens, up to `position`, came before."""
    # A GPU cannot pad int64.
    written = tf.concat([tf.zeros_like(ids[..., :1]), ids[..., : position + 1]], axis=-1)
    is_same = (written[..., 1:-1] == written[..., -1:]) & (written[..., :-2] == written[..., -2:-1])
    return tf.cast(tf.reduce_any(is_same, axis=-1), tf.float32)
