"""Joins the tokenizers, the network and a search into one graph from text to text."""

import functools
from typing import NamedTuple

import tensorflow as tf

from tfaf import search
from tfaf.config.training import ForcingConfig
from tfaf.engines.options import SearchOptions
from tfaf.engines.posterior import posterior_attention
from tfaf.engines.words import most_attended_words, word_numbers_of_ids, word_numbers_of_text
from tfaf.models import Seq2Seq
from tfaf.models.searching import search_problem
from tfaf.objectives.losses import output_losses, sum_over_tokens
from tfaf.tokens import END_ID, PAD_ID
from tfaf.vocabulary.pair import Tokenizers
from tfaf.vocabulary.tokenizers import WhitespaceTokenizer, close_and_pad, split_words


class Translations(NamedTuple):
    text: tf.Tensor  # [batch, count]
    scores: tf.Tensor  # [batch, count]
    ids: tf.Tensor  # [batch, count, length]


class TextGraph:
    """`forcing` names the heads whose attention counts as the alignment."""

    def __init__(self, network: Seq2Seq, tokenizers: Tokenizers, forcing: ForcingConfig) -> None:
        self.network, self.tokenizers, self.forcing = network, tokenizers, forcing

    def translate(
        self, text: tf.Tensor, seeds: tf.Tensor, options: SearchOptions, limits: tf.Tensor | int = 0
    ) -> Translations:
        """Translates strings `[batch]`, each into at most its number of tokens in `limits`.

        `seeds`, `[batch, 2]`, are read only when sampling.
        """
        tokens = self.tokenizers.source.encode(text)
        lengths = tf.cast(tokens.row_lengths(), tf.int32)
        source_ids, banned = close_and_pad(tokens), self.tokenizers.target.never_produced
        problem = search_problem(self.network, source_ids, limits, banned)
        if options.sample:
            found = search.sample(problem, seeds, options.temperature, options.top_k, options.top_p)
        elif options.beam_size > 1:
            found = search.beam_search(problem, options.beam_size, options.length_penalty)
        else:
            found = search.greedy_search(problem)
        ids, scores = (part[:, : options.n_best] for part in found[:2])
        ids = ids[..., : tf.reduce_max(tf.math.count_nonzero(ids, axis=-1, dtype=tf.int32))]
        scores = tf.where((lengths == 0)[:, None] & tf.math.is_finite(scores), 0.0, scores)
        return Translations(
            self._detokenize(ids, text, source_ids, options.replace_unknown), scores, ids
        )

    def likelihood(self, source_ids: tf.Tensor, target_ids: tf.Tensor) -> list[tf.Tensor]:
        """The fields of `Likelihood`, each `[batch]`."""
        logits = self.network((source_ids, target_ids))
        log_probs = tf.nn.log_softmax(logits)
        entropies = -tf.reduce_sum(tf.exp(log_probs) * log_probs, axis=-1)
        sums = (
            -output_losses(logits, target_ids)[0],
            sum_over_tokens(entropies, target_ids),
            sum_over_tokens(tf.ones_like(entropies), target_ids),
        )
        # A blank for a blank is certain, as it is in a search.
        blank = (source_ids[:, 0] == END_ID) & (target_ids[:, 0] == END_ID)
        return [tf.where(blank, 0.0, each) for each in sums]

    def attention(
        self, source_ids: tf.Tensor, target_ids: tf.Tensor, posterior: bool = False
    ) -> tf.Tensor:
        """What the network attends to while writing `target_ids`: `[batch, target, source]`."""
        if posterior:
            return posterior_attention(self.network, source_ids, target_ids, self.forcing)
        return self.network.alignment(source_ids, target_ids, self.forcing)

    def token_scores(self, source_ids: tf.Tensor, target_ids: tf.Tensor) -> tf.Tensor:
        """The log-probability of each target token, `[batch, target]`; 0 for padding."""
        log_probs = tf.nn.log_softmax(self.network((source_ids, target_ids)))
        blank = (source_ids[:, :1] == END_ID) & (target_ids[:, :1] == END_ID)
        scores = tf.gather(log_probs, target_ids, batch_dims=2)
        return tf.where(blank | (target_ids == PAD_ID), 0.0, scores)

    def links(self, source: tf.Tensor, target_ids: tf.Tensor) -> tf.Tensor:
        """Each target word's word in the text `source`: `[batch, words]`, padded with `NO_WORD`."""
        source_ids = close_and_pad(self.tokenizers.source.encode(source))
        return most_attended_words(
            self.attention(source_ids, target_ids),
            word_numbers_of_text(self.tokenizers.source, source, source_ids),
            word_numbers_of_ids(self.tokenizers.target, target_ids),
        )

    def _detokenize(
        self, ids: tf.Tensor, text: tf.Tensor, source_ids: tf.Tensor, replace_unknown: bool
    ) -> tf.Tensor:
        target = self.tokenizers.target
        batch, count, length = tf.unstack(tf.shape(ids))
        ids = tf.reshape(ids, [-1, length])
        is_text = (ids != PAD_ID) & (ids != END_ID)
        tokens = tf.ragged.boolean_mask(ids, is_text)
        if not (replace_unknown and isinstance(target, WhitespaceTokenizer)):
            return tf.reshape(target.decode(tokens), [batch, count])
        for_each_hypothesis = functools.partial(tf.repeat, repeats=count, axis=0)
        source_ids = for_each_hypothesis(source_ids)
        words = split_words(text, self.tokenizers.source.lowercase)
        words = for_each_hypothesis(
            tf.pad(words.to_tensor(""), [[0, 0], [0, 1]], constant_values="")
        )
        weights = tf.where((words != "")[:, None], self.attention(source_ids, ids), -1.0)
        attended = tf.gather(words, tf.argmax(weights, axis=-1), batch_dims=1)
        return tf.reshape(target.decode(tokens, tf.boolean_mask(attended, is_text)), [batch, count])
