"""Minimum-risk training (Shen et al. 2016), as Wang and Sennrich (2020) use it."""

import tensorflow as tf

from tfaf.layers.base import fold, sizes
from tfaf.layers.network import BaseDecoder, Encoding, Network
from tfaf.models.objectives.base import Objective
from tfaf.models.objectives.losses import output_losses, reference_history
from tfaf.models.objectives.records import Batch, Draw, Losses, Metric
from tfaf.text.tokens import END_ID, MASKED_SCORE, PAD_ID, START_ID, is_text

MAX_ORDER = 4  # Of BLEU's n-grams


class MinimumRisk(Objective, method="minimum_risk"):
    """Minimises 1 - BLEU, expected over a few sampled translations of the sentence."""

    figures = (Metric("risk", per="sentences", tag="loss/risk", status="risk {:.3f}"),)

    def sentence_losses(self, network: Network, batch: Batch) -> Losses:
        settings, decoder, seed = self.settings.minimum_risk, network.decoder, batch.decoder_seed
        count, encoding = settings.samples, batch.encode(network)
        repeated = tf.nest.map_structure(lambda part: tf.repeat(part, count, axis=0), encoding)
        samples = self.sample(decoder, repeated, batch)  # [batch * count, length]
        decoding = decoder.unroll(reference_history(samples), repeated, seed)
        log_probability = -output_losses(decoder.logits(decoding.states), samples)[0]
        cost = 1 - sentence_bleu(samples, tf.repeat(batch.target_ids, count, axis=0))

        scores = settings.sharpness * tf.reshape(log_probability, [-1, count])
        weights = tf.nn.softmax(tf.where(_repeats_earlier(samples, count), MASKED_SCORE, scores))
        risk = tf.reduce_sum(weights * tf.reshape(cost, [-1, count]), axis=1)

        # The reference's NLL is only watched, so that a run that diverges shows.
        states = decoder.unroll(batch.history, encoding, seed).states
        nll = output_losses(decoder.logits(states), batch.target_ids)[0]
        # An update is divided by its tokens, and corpus BLEU too weighs a sentence by length.
        tokens = batch.sum_over_tokens(tf.ones_like(batch.target_ids, tf.float32))
        return Losses(risk * tokens, tf.stop_gradient(nll), {"risk": risk})

    def sample(self, decoder: BaseDecoder, encoding: Encoding, batch: Batch) -> tf.Tensor:
        """Draws right-padded ids, cut off at a quarter more tokens than their own reference.

        `encoding` has each sentence's row once for each of its samples.
        """
        (rows, length), drawn = sizes(batch.target_ids), sizes(encoding.mask)[0]
        count = drawn // rows
        # Every sentence gets the same random numbers, turned by an offset that its own ids give.
        # So its samples depend neither on its place in the batch nor on its neighbours.
        offsets = tf.cast(tf.reduce_sum(batch.target_ids, axis=1) * 613 % 997, tf.float32) / 997

        def choose(position: tf.Tensor, logits: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
            seed = fold(batch.seed_for(Draw.SAMPLING), position)
            shares = (tf.random.stateless_uniform([count], seed) + offsets[:, None]) % 1.0
            ids = tf.range(sizes(logits)[-1])
            allowed = tf.where((ids == PAD_ID) | (ids == START_ID), MASKED_SCORE, logits)
            below = tf.cumsum(tf.nn.softmax(allowed), axis=1)
            passed = below[:, :-1] <= tf.reshape(shares, [-1, 1]) * below[:, -1:]
            return tf.reduce_sum(tf.cast(passed, tf.int32), axis=1)

        starts = tf.fill([drawn, 1 + length + length // 4], START_ID)
        ids = decoder.generate(starts, encoding, choose, batch.decoder_seed)[:, 1:]
        ended = tf.cumsum(tf.cast(ids == END_ID, tf.int32), axis=1, exclusive=True) > 0
        own_length = tf.reduce_sum(tf.cast(batch.target_ids != PAD_ID, tf.int32), axis=1)
        limits = tf.repeat(own_length + own_length // 4, count)
        return tf.where(ended | (tf.range(sizes(ids)[1]) >= limits[:, None]), PAD_ID, ids)


def _repeats_earlier(samples: tf.Tensor, count: int) -> tf.Tensor:
    """Flags samples `[batch, count]` that repeat an earlier one, so that each is weighed once."""
    by_sentence = tf.reshape(samples, [-1, count, sizes(samples)[1]])
    same = tf.reduce_all(by_sentence[:, :, None] == by_sentence[:, None], axis=-1)
    return tf.reduce_any(same & (tf.range(count) < tf.range(count)[:, None]), axis=-1)


def sentence_bleu(hypotheses: tf.Tensor, references: tf.Tensor) -> tf.Tensor:
    """Returns BLEU from 0 to 1 for rows of ids `[rows, length]`, without end tokens and padding.

    It is sacrebleu's `sentence_bleu`: orders that the hypothesis is too short for are left out, and
    each order without a match halves a count that stands in for one.
    """
    matches = _clipped_matches(hypotheses, references)  # [rows, order]
    length, reference_length = (
        tf.reduce_sum(tf.cast(is_text(ids), tf.float32), axis=1) for ids in (hypotheses, references)
    )
    ngrams = length[:, None] - tf.range(MAX_ORDER, dtype=tf.float32)
    misses = tf.cumsum(tf.cast(matches == 0, tf.float32), axis=1)
    precisions = tf.where(matches > 0, matches, 0.5**misses) / tf.maximum(ngrams, 1.0)
    log_precision = tf.reduce_sum(tf.where(ngrams > 0, tf.math.log(precisions), 0.0), axis=1)
    orders = tf.clip_by_value(length, 1.0, MAX_ORDER)
    log_brevity = tf.minimum(0.0, 1 - reference_length / tf.maximum(length, 1.0))
    return tf.where(matches[:, 0] > 0, tf.exp(log_brevity + log_precision / orders), 0.0)


def _clipped_matches(hypotheses: tf.Tensor, references: tf.Tensor) -> tf.Tensor:
    """Counts matches by order. An n-gram's places share the matches that the reference allows."""
    matches = []
    for in_own, in_reference in zip(
        _occurrences(hypotheses, hypotheses), _occurrences(hypotheses, references), strict=True
    ):
        shares = tf.minimum(in_own, in_reference) / tf.maximum(in_own, 1.0)
        matches.append(tf.reduce_sum(shares, axis=1))
    return tf.stack(matches, axis=1)


def _occurrences(ids: tf.Tensor, within: tf.Tensor) -> list[tf.Tensor]:
    """Counts for each order how often each n-gram of `ids` is in `within`: `[rows, length]`."""
    same_token = (ids[:, :, None] == within[:, None]) & is_text(ids)[:, :, None]
    same_token = tf.cast(same_token, tf.float32)
    same_ngram, counts = same_token, []
    for _ in range(MAX_ORDER):
        counts.append(tf.reduce_sum(same_ngram, axis=2))
        same_ngram = same_token * tf.pad(same_ngram[:, 1:, 1:], [[0, 0], [0, 1], [0, 1]])
    return counts
