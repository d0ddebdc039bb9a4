"""How a decoder's own output becomes its history in training."""

import tensorflow as tf

from tfaf.layers.base import fold, sizes
from tfaf.layers.network import BaseDecoder, ChooseToken, Decoding, Encoding, ForcedAttention
from tfaf.models.objectives.losses import reference_history
from tfaf.models.objectives.records import Batch, Draw


def own_tokens(batch: Batch, sample: bool) -> ChooseToken:
    """Returns a function that chooses the likeliest token, or draws one as in equation 14."""

    def choose(position: tf.Tensor, logits: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
        if not sample:
            return tf.argmax(logits, axis=-1, output_type=tf.int32)
        seed = fold(batch.seed_for(Draw.SAMPLING), position)
        return tf.random.stateless_categorical(logits, 1, seed, tf.int32)[:, 0]

    return choose


def generate_in_rounds(
    decoder: BaseDecoder,
    encoding: Encoding,
    batch: Batch,
    choose: ChooseToken,
    forced: ForcedAttention | None,
    rounds: int,
) -> tuple[Decoding, Decoding]:
    """Does what `decoder.generate_beside` does, at all positions at once (Dou and Gales 2022).

    Each round reads the output of the one before it, and the first reads the reference. After K
    rounds the first K tokens are those of greedy generation.
    """
    rows, length = sizes(batch.target_ids)

    def read(history: tf.Tensor) -> Decoding:
        return decoder.unroll(history, encoding, batch.decoder_seed, forced)

    def output_of(decoding: Decoding) -> tf.Tensor:
        # Every round draws the same random numbers, so that a sampled history settles too.
        logits = decoder.logits(decoding.states)
        logits = tf.reshape(logits, [-1, logits.shape[-1]])
        ids = choose(tf.constant(0), logits, tf.reshape(batch.target_ids, [-1]))
        history = reference_history(tf.reshape(ids, [rows, length]))
        return tf.ensure_shape(history, batch.target_ids.shape)

    given = read(batch.history)
    history = output_of(given)
    if rounds > 1:
        history = tf.while_loop(
            lambda done, _: done < tf.minimum(rounds, length - 1),
            lambda done, history: (done + 1, output_of(read(history))),
            (tf.constant(1), history),
            maximum_iterations=rounds,
        )[1]
    return read(history), given
