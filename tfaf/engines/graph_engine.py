"""The engine that runs our own graph."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfaf.engines.engine import Likelihood, Pair, PairWork, Search, Sentence
from tfaf.engines.graph import TextGraph
from tfaf.engines.limits import MAX_TOKENS
from tfaf.engines.lines import pad_ids
from tfaf.engines.options import SearchOptions
from tfaf.engines.results import Hypothesis
from tfaf.models.seq2seq import PAIR_SPECS
from tfaf.tokens import PAD_ID

# These change nothing in the traced graph, so all their values share one.
_NOT_TRACED = {
    "seed": 0,
    "max_output_length": None,
    "protect": True,
    "split_sentences": True,
    "repair": True,
}


class GraphEngine:
    """Traces each part of a `TextGraph` once, when it is first needed."""

    max_tokens = MAX_TOKENS

    def __init__(self, graph: TextGraph) -> None:
        self.graph = graph
        self._traces: dict[object, Any] = {}

    def searcher(self, options: SearchOptions) -> Search:
        # Each sample is a call of its own.
        shape = options.model_copy(update=_NOT_TRACED | ({"n_best": 1} if options.sample else {}))
        traced = self._traced(
            shape,
            lambda text, seeds, limit: self.graph.translate(text, seeds, shape, limit),
            list(map(tf.TensorSpec, ([None], [None, 2], []), (tf.string, tf.int64, tf.int32))),
        )
        return functools.partial(_search, traced, options)

    def scorer(self) -> PairWork[Likelihood]:
        traced = self._traced("likelihood", self.graph.likelihood, PAIR_SPECS)

        def score(pairs: list[Pair]) -> list[Likelihood]:
            sums = (each.numpy().tolist() for each in traced(*_padded(pairs)))
            return list(map(Likelihood, *sums))

        return score

    def token_scorer(self) -> PairWork[tuple[float, ...]]:
        traced = self._traced("token_scores", self.graph.token_scores, PAIR_SPECS)

        def score(pairs: list[Pair]) -> list[tuple[float, ...]]:
            rows = zip(traced(*_padded(pairs)).numpy().tolist(), pairs, strict=True)
            return [tuple(row[: len(pair.target.ids)]) for row, pair in rows]

        return score

    def attender(self, posterior: bool = False) -> PairWork[np.ndarray]:
        attention = functools.partial(self.graph.attention, posterior=posterior)
        traced = self._traced(("attention", posterior), attention, PAIR_SPECS)

        def attend(pairs: list[Pair]) -> list[np.ndarray]:
            rows = zip(traced(*_padded(pairs)).numpy(), pairs, strict=True)
            return [row[: len(t.ids) - 1, : len(s.ids) - 1] for row, (s, t) in rows]

        return attend

    def _traced(self, key: object, function: Callable[..., Any], specs: Sequence[Any]) -> Any:
        if key not in self._traces:
            self._traces[key] = tf.function(function, autograph=False).get_concrete_function(*specs)
        return self._traces[key]


def _search(traced: Any, options: SearchOptions, batch: list[Sentence]) -> list[list[Hypothesis]]:
    found: list[list[Hypothesis]] = [[] for _ in batch]
    texts = tf.constant([each.text for each in batch])
    for draw in range(options.n_best if options.sample else 1):
        seeds = tf.constant([[options.seed + (draw << 32), each.seed] for each in batch], tf.int64)
        outputs = traced(texts, seeds, tf.constant(options.max_output_length or 0))
        for hypotheses, *row in zip(found, *(part.numpy() for part in outputs), strict=True):
            hypotheses.extend(
                Hypothesis(text.decode(), float(score), tuple(ids[ids != PAD_ID].tolist()))
                for rank, (text, score, ids) in enumerate(zip(*row, strict=True))
                if rank == 0 or np.isfinite(score)
            )
    return found


def _padded(pairs: list[Pair]) -> list[tf.Tensor]:
    return [pad_ids([each.ids for each in side]) for side in zip(*pairs, strict=True)]
