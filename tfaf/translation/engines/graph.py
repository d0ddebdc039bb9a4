"""What the engine and a SavedModel ask of a network, as operations on padded ids."""

import dataclasses

import tensorflow as tf

from tfaf.config.method_settings import ForcingConfig
from tfaf.config.search_options import Rewards, SearchOptions
from tfaf.models import Seq2Seq, search
from tfaf.models.search.ensemble import ensemble, mean_probabilities
from tfaf.models.searching import opposite_scores, search_problem
from tfaf.text.tokens import END_ID
from tfaf.text.vocabulary.directed import LeadingIds
from tfaf.text.vocabulary.pair import Tokenizers
from tfaf.text.vocabulary.vocabularies import Vocabularies
from tfaf.translation.engines.posterior import posterior_attention


@dataclasses.dataclass(frozen=True)
class TextGraph:
    """Joins a network and its tokenizers. `forcing` names the heads that give the alignment."""

    network: Seq2Seq
    tokenizers: Tokenizers
    forcing: ForcingConfig
    others: tuple[tuple[Seq2Seq, ForcingConfig], ...] = ()  # The rest of an ensemble.
    opposite: Seq2Seq | None = None  # The first network in the opposite direction, if it has that.

    @property
    def members(self) -> tuple[tuple[Seq2Seq, ForcingConfig], ...]:
        return ((self.network, self.forcing), *self.others)

    def in_direction(
        self, vocabularies: Vocabularies, leading: LeadingIds, opposite: LeadingIds | None
    ) -> "TextGraph":
        """Returns a graph of the same weights, which reads the `leading` ids of a direction."""

        def directed(network: Seq2Seq, ids: LeadingIds) -> Seq2Seq:
            has_start = network.settings.type == "transformer"
            return network.with_leading_ids(ids[0], ids.target_start_ids if has_start else ())

        return TextGraph(
            directed(self.network, leading),
            Tokenizers.of(vocabularies),
            self.forcing,
            tuple((directed(network, leading), forcing) for network, forcing in self.others),
            opposite and directed(self.network, opposite),
        )

    def search(
        self,
        source_ids: tf.Tensor,
        options: SearchOptions,
        limits: tf.Tensor | int = 0,
        seeds: tf.Tensor | None = None,
        rewards: Rewards | None = None,
    ) -> search.Found:
        """Translates `[batch, source]`, each row into at most its number of tokens in `limits`.

        `seeds`, `[batch, 2]`, are read only when sampling. `rewards` may hold the values of the
        options' own as tensors, so that one trace serves for all values.
        """
        banned, problems = self.tokenizers.target.never_produced, []
        for network, forcing in self.members:
            heads = forcing.aligning_heads(network.settings.attention_layout)
            problems.append(search_problem(network, source_ids, limits, banned, heads))
        problem, rewards = ensemble(problems), options.rewards and (rewards or options.rewards)

        def by_opposite(ids: tf.Tensor) -> tf.Tensor:
            assert rewards and self.opposite
            return rewards.opposite * opposite_scores(self.opposite, source_ids, ids)

        if options.sample:
            found = search.sample(problem, seeds, options.temperature, options.top_k, options.top_p)
        elif options.beam_size > 1:
            rescores = self.opposite and options.rewards and options.rewards.opposite
            rescore = by_opposite if rescores else None
            found = search.beam_search(
                problem, options.beam_size, options.length_penalty, rewards, rescore
            )
        else:
            found = search.greedy_search(problem)
        return found._replace(attention=self.network.without_prefix(found.attention))

    def log_probs(self, pairs: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        """Returns `[batch, target, vocabulary]` for source and target ids, by teacher forcing."""
        return mean_probabilities(
            [tf.nn.log_softmax(network(pairs)) for network, _ in self.members]
        )

    def score(self, source_ids: tf.Tensor, target_ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each target token's log-probability and entropy, both `[batch, target]`."""
        log_probs = self.log_probs((source_ids, target_ids))
        scores = tf.gather(log_probs, target_ids, batch_dims=2)
        entropies = -tf.reduce_sum(tf.exp(log_probs) * log_probs, axis=-1)
        # A blank source has a blank translation with probability 1, as it does in a search.
        blank = (source_ids[:, :1] == END_ID) & (target_ids[:, :1] == END_ID)
        return tf.where(blank, 0.0, scores), tf.where(blank, 0.0, entropies)

    def attention(
        self, source_ids: tf.Tensor, target_ids: tf.Tensor, posterior: bool = False
    ) -> tf.Tensor:
        """Returns the attention `[batch, target, source]` while writing `target_ids`."""
        attend = posterior_attention if posterior else Seq2Seq.alignment
        each = [
            attend(network, source_ids, target_ids, forcing) for network, forcing in self.members
        ]
        return tf.add_n(each) / len(each)
