"""Joins the tokenizers, the network and a search into one graph from text to text."""

import functools
from typing import NamedTuple

import tensorflow as tf

from tfaf import search
from tfaf.config.training import ForcingConfig
from tfaf.inference.options import SearchOptions
from tfaf.inference.stepping import search_problem
from tfaf.models import Seq2Seq
from tfaf.objectives.losses import output_losses, sum_over_tokens
from tfaf.text.tokenizers import WhitespaceTokenizer, close_and_pad, split_words
from tfaf.text.vocabulary import Tokenizers
from tfaf.tokens import END_ID, PAD_ID

MAX_TOKENS = 4096  # Of one line.
BATCH_TOKENS = 8192  # A batch of long lines has fewer rows, so that its memory stays bounded.


class Translations(NamedTuple):
    text: tf.Tensor  # [batch, count]
    scores: tf.Tensor  # [batch, count]
    ids: tf.Tensor  # [batch, count, length]


class Likelihood(NamedTuple):
    """Sums over each sentence's tokens, the end token included."""

    log_probability: tf.Tensor
    entropy: tf.Tensor
    tokens: tf.Tensor


def max_output_length(source_tokens: tf.Tensor) -> tf.Tensor:
    """With the end token. A blank source can only be ended."""
    return tf.where(source_tokens > 0, 3 * source_tokens + 10, 1)


class TextGraph:
    """`forcing` names the heads whose attention counts as the alignment."""

    def __init__(self, network: Seq2Seq, tokenizers: Tokenizers, forcing: ForcingConfig) -> None:
        self.network, self.tokenizers, self._forcing = network, tokenizers, forcing

    def translate(self, text: tf.Tensor, lines: tf.Tensor, options: SearchOptions) -> Translations:
        """Translates strings `[batch]`. `lines`, `[batch, 2]`, are the seeds for sampling."""
        tokens = self.tokenizers.source.encode(text)
        lengths = tf.cast(tokens.row_lengths(), tf.int32)
        source_ids, banned = close_and_pad(tokens), self.tokenizers.target.never_produced
        problem = search_problem(self.network, source_ids, max_output_length(lengths), banned)
        if options.sample:
            found = search.sample(problem, lines, options.temperature, options.top_k, options.top_p)
        elif options.beam_size > 1:
            found = search.beam_search(problem, options.beam_size, options.length_penalty)
        else:
            found = search.greedy_search(problem)
        ids, scores = (part[:, : options.n_best] for part in found)
        ids = ids[..., : tf.reduce_max(tf.math.count_nonzero(ids, axis=-1, dtype=tf.int32))]
        scores = tf.where((lengths == 0)[:, None] & tf.math.is_finite(scores), 0.0, scores)
        return Translations(
            self._spell(ids, text, source_ids, options.replace_unknown), scores, ids
        )

    def likelihood(self, source_ids: tf.Tensor, target_ids: tf.Tensor) -> Likelihood:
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
        return Likelihood(*(tf.where(blank, 0.0, each) for each in sums))

    def attention(self, source_ids: tf.Tensor, target_ids: tf.Tensor) -> tf.Tensor:
        """What the network attends to while writing `target_ids`: `[batch, target, source]`."""
        return self.network.alignment(source_ids, target_ids, self._forcing)

    def _spell(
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
