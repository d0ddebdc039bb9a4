"""What the engine and a SavedModel ask of a network, as operations on padded ids."""

import tensorflow as tf

from tfaf.config.method_settings import ForcingConfig
from tfaf.config.search_options import SearchOptions
from tfaf.models import Seq2Seq, search
from tfaf.models.objectives.losses import output_losses, sum_over_tokens
from tfaf.models.searching import search_problem
from tfaf.text.tokens import END_ID, PAD_ID
from tfaf.text.vocabulary.pair import Tokenizers
from tfaf.translation.engines.posterior import posterior_attention


class TextGraph:
    """Joins a network and its tokenizers. `forcing` names the heads that give the alignment."""

    def __init__(self, network: Seq2Seq, tokenizers: Tokenizers, forcing: ForcingConfig) -> None:
        self.network, self.tokenizers, self.forcing = network, tokenizers, forcing

    def search(
        self,
        source_ids: tf.Tensor,
        options: SearchOptions,
        limits: tf.Tensor | int = 0,
        seeds: tf.Tensor | None = None,
    ) -> search.Found:
        """Translates `[batch, source]`, each row into at most its number of tokens in `limits`.

        `seeds`, `[batch, 2]`, are read only when sampling.
        """
        heads = self.forcing.aligning_heads(self.network.settings.attention_layout)
        banned = self.tokenizers.target.never_produced
        problem = search_problem(self.network, source_ids, limits, banned, heads)
        if options.sample:
            found = search.sample(problem, seeds, options.temperature, options.top_k, options.top_p)
        elif options.beam_size > 1:
            found = search.beam_search(problem, options.beam_size, options.length_penalty)
        else:
            found = search.greedy_search(problem)
        return found._replace(attention=self.network.without_prefix(found.attention))

    def likelihood(self, source_ids: tf.Tensor, target_ids: tf.Tensor) -> list[tf.Tensor]:
        """Returns the fields of `Likelihood`, each `[batch]`."""
        logits = self.network((source_ids, target_ids))
        log_probs = tf.nn.log_softmax(logits)
        entropies = -tf.reduce_sum(tf.exp(log_probs) * log_probs, axis=-1)
        sums = (
            -output_losses(logits, target_ids)[0],
            sum_over_tokens(entropies, target_ids),
            sum_over_tokens(tf.ones_like(entropies), target_ids),
        )
        # A blank source has a blank translation with probability 1, as it does in a search.
        blank = (source_ids[:, 0] == END_ID) & (target_ids[:, 0] == END_ID)
        return [tf.where(blank, 0.0, each) for each in sums]

    def attention(
        self, source_ids: tf.Tensor, target_ids: tf.Tensor, posterior: bool = False
    ) -> tf.Tensor:
        """Returns the attention `[batch, target, source]` while writing `target_ids`."""
        if posterior:
            return posterior_attention(self.network, source_ids, target_ids, self.forcing)
        return self.network.alignment(source_ids, target_ids, self.forcing)

    def token_scores(self, source_ids: tf.Tensor, target_ids: tf.Tensor) -> tf.Tensor:
        """Returns the log-probability of each target token, `[batch, target]`; 0 for padding."""
        log_probs = tf.nn.log_softmax(self.network((source_ids, target_ids)))
        blank = (source_ids[:, :1] == END_ID) & (target_ids[:, :1] == END_ID)
        scores = tf.gather(log_probs, target_ids, batch_dims=2)
        return tf.where(blank | (target_ids == PAD_ID), 0.0, scores)
