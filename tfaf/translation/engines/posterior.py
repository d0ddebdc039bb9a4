"""Attention, corrected by the token that was in fact written.

A decoder attends before it knows its next token. By Bayes' rule, that token came from source
position `j` with a probability in proportion to `attention[j] * p(token | context j)`.
"""

import tensorflow as tf

from tfaf.config.method_settings import ForcingConfig
from tfaf.layers.network import ForcedAttention
from tfaf.models import Seq2Seq
from tfaf.models.objectives.losses import output_losses, reference_history
from tfaf.text.tokens import MASKED_SCORE


def posterior_attention(
    network: Seq2Seq, source_ids: tf.Tensor, target_ids: tf.Tensor, forcing: ForcingConfig
) -> tf.Tensor:
    """Returns the posterior attention weights, `[batch, target, source]`.

    The likelihood is taken to first order around the decoder's own attention, so one backward pass
    stands in for a pass for each source position.
    """
    decoder, heads = network.decoder, forcing.aligning_heads(network.settings.attention_layout)
    history, encoding = reference_history(target_ids), network.encode(source_ids)
    scores = tf.gather(decoder.unroll(history, encoding).attention, heads, axis=1)
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(scores)
        states = decoder.unroll(history, encoding, None, ForcedAttention(scores, heads)).states
        log_likelihood = -output_losses(decoder.logits(states), target_ids)[0]
    # The gradient at a score is its weight times the gain from attending to that position alone.
    gains = tf.math.divide_no_nan(tape.gradient(log_likelihood, scores), tf.nn.softmax(scores))
    prior = decoder.alignment(history, encoding, heads)
    log_posterior = tf.math.log(prior) + tf.reduce_sum(gains, axis=1)
    return network.without_prefix(tf.nn.softmax(tf.where(prior > 0, log_posterior, MASKED_SCORE)))
