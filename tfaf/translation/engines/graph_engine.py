"""The engine that runs our own graph."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfaf.config.search_options import Rewards, SearchOptions
from tfaf.layers.base import has_gpu
from tfaf.models.seq2seq import PAIR_SPECS
from tfaf.text.tokens import PAD_ID
from tfaf.text.vocabulary.directed import LeadingIds
from tfaf.text.vocabulary.vocabularies import Vocabularies
from tfaf.translation.engines.engine import Candidate, Pair, PairWork, Scored, Search, Sentence
from tfaf.translation.engines.graph import TextGraph
from tfaf.translation.engines.limits import CONCURRENT_BATCHES, MAX_TOKENS, usual_batch_size
from tfaf.translation.engines.lines import pad_ids

# Only these options change the traced search.
_TRACED = ("beam_size", "length_penalty", "sample", "temperature", "top_k", "top_p")
_SEARCH_SPECS = (
    PAIR_SPECS[0],
    tf.TensorSpec([None, 2], tf.int64),
    tf.TensorSpec([], tf.int32),
    Rewards(*[tf.TensorSpec([])] * len(Rewards._fields)),
)


class GraphEngine:
    """Traces each part of a `TextGraph` once, when it is first needed."""

    max_tokens = MAX_TOKENS

    def __init__(self, graph: TextGraph) -> None:
        self.graph, self.lanes = graph, 1 if has_gpu() else CONCURRENT_BATCHES
        self.batch_size = usual_batch_size(has_gpu())
        self._traces: dict[object, Any] = {}

    def in_direction(
        self, vocabularies: Vocabularies, leading: LeadingIds, opposite: LeadingIds | None
    ) -> "GraphEngine":
        return GraphEngine(self.graph.in_direction(vocabularies, leading, opposite))

    def searcher(self, options: SearchOptions) -> Search:
        kind_of_rewards = options.rewards and bool(options.rewards.opposite)
        traced = self._traced(
            (*(getattr(options, name) for name in _TRACED), kind_of_rewards),
            lambda ids, seeds, limit, rewards: self.graph.search(
                ids, options, limit, seeds, rewards
            ),
            _SEARCH_SPECS,
        )
        return functools.partial(_search, traced, options)

    def scorer(self) -> PairWork[Scored]:
        traced = self._traced("score", self.graph.score, PAIR_SPECS)

        def score(pairs: list[Pair]) -> list[Scored]:
            found = (each.numpy().tolist() for each in traced(*_padded(pairs)))
            return [
                Scored(tuple(scores[: len(target)]), sum(entropies[: len(target)]))
                for (_, target), scores, entropies in zip(pairs, *found, strict=True)
            ]

        return score

    def attender(self, posterior: bool = False) -> PairWork[np.ndarray]:
        attention = functools.partial(self.graph.attention, posterior=posterior)
        traced = self._traced(("attention", posterior), attention, PAIR_SPECS)

        def attend(pairs: list[Pair]) -> list[np.ndarray]:
            rows = zip(traced(*_padded(pairs)).numpy(), pairs, strict=True)
            return [row[: len(t) - 1, : len(s) - 1] for row, (s, t) in rows]

        return attend

    def _traced(self, key: object, function: Callable[..., Any], specs: Sequence[Any]) -> Any:
        if key not in self._traces:
            self._traces[key] = tf.function(function, autograph=False).get_concrete_function(*specs)
        return self._traces[key]


def _search(traced: Any, options: SearchOptions, batch: list[Sentence]) -> list[list[Candidate]]:
    candidates: list[list[Candidate]] = [[] for _ in batch]
    source_ids = pad_ids([each.ids for each in batch])
    rewards = Rewards(*(tf.constant(float(each)) for each in options.rewards or Rewards()))
    for draw in range(options.n_best if options.sample else 1):  # Each sample is a call of its own.
        seeds = tf.constant([[options.seed + (draw << 32), each.seed] for each in batch], tf.int64)
        found = traced(source_ids, seeds, tf.constant(options.max_output_length or 0), rewards)
        ids, scores, attention = found.ids.numpy(), found.scores.numpy(), found.attention.numpy()
        exists = np.isfinite(scores)
        exists[:, 0] = True  # Even a diverged model gives an answer.
        for row, rank in zip(*np.nonzero(exists), strict=True):
            own = tuple(ids[row, rank][ids[row, rank] != PAD_ID].tolist())
            weights = attention[row, rank, : max(len(own) - 1, 0), : len(batch[row].ids) - 1].copy()
            candidates[row].append(Candidate(own, float(scores[row, rank]), weights))
    return candidates


def _padded(pairs: list[Pair]) -> list[tf.Tensor]:
    return [pad_ids(side) for side in zip(*pairs, strict=True)]
