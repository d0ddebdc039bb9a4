"""The ways to train. Each turns a batch into losses per sentence, `[batch]`.

Equation numbers are those of Dou, Lu, Manakul, Wu and Gales, "Attention Forcing for Machine
Translation" (2021). A generated history is found by a probe that is not differentiated, and is
then replayed with the same dropout masks, so every sentence has one backward pass.
"""

from typing import TYPE_CHECKING, NamedTuple

import tensorflow as tf

from tfaf.layers.base import fold
from tfaf.layers.decoder import Decoder, Decoding
from tfaf.layers.encoder import Encoding
from tfaf.objectives.losses import attention_kl, output_losses, reference_history, sum_over_tokens

if TYPE_CHECKING:
    from tfaf.models.seq2seq import Seq2Seq

Losses = dict[str, tf.Tensor]

# A step's seed is folded with these numbers, so that each use has random numbers of its own.
ENCODER, DECODER, SAMPLING, MIXING, JOINT_TEACHER = range(5)


class Batch(NamedTuple):
    source_ids: tf.Tensor
    target_ids: tf.Tensor
    seed: tf.Tensor
    training: bool = True

    def encode(self, model: "Seq2Seq") -> Encoding:
        seed = fold(self.seed, ENCODER)
        encoding: Encoding = model.encoder(self.source_ids, training=self.training, seed=seed)
        return encoding

    @property
    def decoder_seed(self) -> tf.Tensor | None:
        return fold(self.seed, DECODER) if self.training else None


class Passes(NamedTuple):
    a: Decoding
    b: Decoding
    kl_a: tf.Tensor
    kl_b: tf.Tensor


def teacher_forcing(model: "Seq2Seq", batch: Batch, label_smoothing: float = 0.0) -> Losses:
    """Equation 8: the reference history, and the model's own attention."""
    history = reference_history(batch.target_ids)
    decoding = model.decoder.unroll(history, batch.encode(model), batch.decoder_seed)
    return _likelihood(model.decoder, decoding, batch, label_smoothing)


def reference_scores(teacher: "Seq2Seq", source_ids: tf.Tensor, target_ids: tf.Tensor) -> tf.Tensor:
    """Equations 17 to 19, left: the teacher's attention before its softmax, without dropout."""
    decoding = teacher.decoder.unroll(reference_history(target_ids), teacher.encoder(source_ids))
    return tf.stop_gradient(decoding.scores)


def probe_passes(
    decoder: Decoder,
    encoding: Encoding,
    batch: Batch,
    reference: tf.Tensor,
    epsilon: float,
    sample: bool,
) -> Passes:
    """Equations 18 to 21: A reads its own output and B the reference, side by side."""

    def feedback(position: tf.Tensor, attentional: tf.Tensor, given: tf.Tensor) -> tf.Tensor:
        generated = _generate(decoder, attentional[:, 0], batch, position, sample)
        return tf.stack([generated, given[:, 1]], axis=1)

    history = reference_history(batch.target_ids)
    a, b = decoder.probe(history, encoding, feedback, 2, batch.decoder_seed, reference)
    kl_a, kl_b = (
        attention_kl(reference, one.scores, batch.source_ids, batch.target_ids, epsilon)
        for one in (a, b)
    )
    return Passes(a, b, kl_a, kl_b)


def selects_pass_a(passes: Passes, k: tf.Tensor) -> tf.Tensor:
    """KL_A < k·KL_B. An infinite k selects A even where KL_B is 0."""
    return tf.math.is_inf(k) | (passes.kl_a < k * passes.kl_b)


def attention_forcing(
    student: "Seq2Seq",
    batch: Batch,
    reference: tf.Tensor,
    k: tf.Tensor | None,
    gamma: tf.Tensor,
    epsilon: float,
    sample: bool = False,
    label_smoothing: float = 0.0,
) -> Losses:
    """Equations 22 and 23: NLL + gamma·KL of each sentence's selected pass.

    `k=None` is pass B alone, which needs no probe.
    """
    encoding, history = batch.encode(student), reference_history(batch.target_ids)
    nowhere = tf.zeros_like(history[:, 0], tf.float32)
    selection = {"pass_a": nowhere, "pass_a_differs": nowhere}
    if k is not None:
        passes = probe_passes(student.decoder, encoding, batch, reference, epsilon, sample)
        uses_a = selects_pass_a(passes, k)
        changed = tf.cast(passes.a.history != history, tf.float32)
        differs = sum_over_tokens(changed, batch.target_ids) > 0
        history = tf.where(uses_a[:, None], passes.a.history, history)
        selection = {
            "pass_a": tf.cast(uses_a, tf.float32),
            "pass_a_differs": tf.cast(uses_a & differs, tf.float32),
            "pass_a_kl": passes.kl_a,
            "pass_b_kl": passes.kl_b,
        }
    replay = student.decoder.unroll(history, encoding, batch.decoder_seed, reference)
    losses = _likelihood(student.decoder, replay, batch, label_smoothing)
    kl = attention_kl(reference, replay.scores, batch.source_ids, batch.target_ids, epsilon)
    return {**losses, **selection, "attention_kl": kl, "loss": losses["loss"] + gamma * kl}


def scheduled_sampling(
    model: "Seq2Seq",
    batch: Batch,
    reference_probability: float | tf.Tensor,
    sample: bool = False,
    label_smoothing: float = 0.0,
) -> Losses:
    """Own attention, and a coin for each token of the history. Probability 0 is free running."""

    def feedback(position: tf.Tensor, attentional: tf.Tensor, given: tf.Tensor) -> tf.Tensor:
        coins = tf.random.stateless_uniform(
            tf.shape(given), fold(fold(batch.seed, MIXING), position)
        )
        generated = _generate(model.decoder, attentional[:, 0], batch, position, sample)
        return tf.where(coins < reference_probability, given, generated[:, None])

    encoding, history = batch.encode(model), reference_history(batch.target_ids)
    (mixed,) = model.decoder.probe(history, encoding, feedback, 1, batch.decoder_seed)
    replay = model.decoder.unroll(mixed.history, encoding, batch.decoder_seed)
    return _likelihood(model.decoder, replay, batch, label_smoothing)


def _likelihood(decoder: Decoder, decoding: Decoding, batch: Batch, smoothing: float) -> Losses:
    nll, loss = output_losses(decoder.logits(decoding.attentional), batch.target_ids, smoothing)
    return {"nll": nll, "loss": loss}


def _generate(
    decoder: Decoder, attentional: tf.Tensor, batch: Batch, position: tf.Tensor, sample: bool
) -> tf.Tensor:
    logits = decoder.logits(attentional)
    if sample:  # Equation 14
        seed = fold(fold(batch.seed, SAMPLING), position)
        return tf.random.stateless_categorical(logits, 1, seed, tf.int32)[:, 0]
    return tf.argmax(logits, axis=-1, output_type=tf.int32)
