"""Joins the tokenizers, the network and a search into one graph from text to text."""

import functools
from typing import Any, NamedTuple

import tensorflow as tf

from tfaf import search
from tfaf.inference.options import SearchOptions
from tfaf.layers.attention import Memory
from tfaf.layers.encoder import Encoding
from tfaf.layers.scan import swap_batch_and_time
from tfaf.models import Seq2Seq
from tfaf.models.losses import output_losses, reference_history, sum_over_tokens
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
    def __init__(self, network: Seq2Seq, tokenizers: Tokenizers) -> None:
        self.network, self.tokenizers = network, tokenizers

    def translate(self, text: tf.Tensor, lines: tf.Tensor, options: SearchOptions) -> Translations:
        """Translates strings `[batch]`. `lines`, `[batch, 2]`, are the seeds for sampling."""
        tokens = self.tokenizers.source.encode(text)
        lengths = tf.cast(tokens.row_lengths(), tf.int32)
        encoding = self.network.encoder(close_and_pad(tokens))
        problem = self._problem(encoding, max_output_length(lengths))
        if options.sample:
            found = search.sample(problem, lines, options.temperature, options.top_k, options.top_p)
        elif options.beam_size > 1:
            found = search.beam_search(problem, options.beam_size, options.length_penalty)
        else:
            found = search.greedy_search(problem)
        ids, scores = (part[:, : options.n_best] for part in found)
        ids = ids[..., : tf.reduce_max(tf.math.count_nonzero(ids, axis=-1, dtype=tf.int32))]
        scores = tf.where((lengths == 0)[:, None] & tf.math.is_finite(scores), 0.0, scores)
        return Translations(self._spell(ids, text, encoding, options.replace_unknown), scores, ids)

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

    def attention(self, encoding: Encoding, target_ids: tf.Tensor) -> tf.Tensor:
        """The weights of each context while writing `target_ids`: `[batch, target, source]`."""
        queries = self.network.decoder(reference_history(target_ids), encoding).queries
        layer = self.network.decoder.attention
        memory = layer.remember(encoding.states, encoding.mask)

        def at(position: tf.Tensor) -> tf.Tensor:
            query = queries[:, position, None]
            return layer.weigh(layer.scores(query, memory), query, position, encoding.mask)[:, 0]

        # One position at a time: all at once, a long line's concat scores would take gigabytes.
        positions = tf.range(tf.shape(target_ids)[1])
        return swap_batch_and_time(tf.map_fn(at, positions, fn_output_signature=tf.float32))

    def _problem(self, encoding: Encoding, max_lengths: tf.Tensor) -> search.Problem:
        decoder = self.network.decoder
        first_memory, first_state = decoder.start(encoding)

        def step(ids: tf.Tensor, state: Any, memory: Memory, position: tf.Tensor) -> Any:
            # The search's [batch, copies, ...] are the decoder's [batch * copies, ...].
            def by_copy(rows: tf.Tensor) -> tf.Tensor:
                return tf.reshape(rows, [tf.shape(ids)[0], tf.shape(ids)[1], rows.shape[-1]])

            state = tf.nest.map_structure(lambda t: tf.reshape(t, [-1, decoder.size]), state)
            state = decoder.step(tf.reshape(ids, [-1]), state, memory, position)
            log_probs = tf.nn.log_softmax(decoder.logits(state.attentional))
            return by_copy(log_probs), tf.nest.map_structure(by_copy, state)

        banned = self.tokenizers.target.never_produced
        return search.Problem(step, first_state, first_memory, max_lengths, banned)

    def _spell(
        self, ids: tf.Tensor, text: tf.Tensor, encoding: Encoding, replace_unknown: bool
    ) -> tf.Tensor:
        target = self.tokenizers.target
        batch, count, length = tf.unstack(tf.shape(ids))
        ids = tf.reshape(ids, [-1, length])
        is_text = (ids != PAD_ID) & (ids != END_ID)
        tokens = tf.ragged.boolean_mask(ids, is_text)
        if not (replace_unknown and isinstance(target, WhitespaceTokenizer)):
            return tf.reshape(target.decode(tokens), [batch, count])
        for_each_hypothesis = functools.partial(tf.repeat, repeats=count, axis=0)
        encoding = tf.nest.map_structure(for_each_hypothesis, encoding)
        words = split_words(text, self.tokenizers.source.lowercase)
        words = for_each_hypothesis(
            tf.pad(words.to_tensor(""), [[0, 0], [0, 1]], constant_values="")
        )
        weights = tf.where((words != "")[:, None], self.attention(encoding, ids), -1.0)
        attended = tf.gather(words, tf.argmax(weights, axis=-1), batch_dims=1)
        return tf.reshape(target.decode(tokens, tf.boolean_mask(attended, is_text)), [batch, count])
