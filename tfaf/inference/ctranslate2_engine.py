"""Translates with a CTranslate2 export, under our own bans, length limits and ranking."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path

import tensorflow as tf

from tfaf.errors import UserError
from tfaf.inference.engine import Pair, Search, Sentence, TokenScorer
from tfaf.inference.formats import check_ctranslate2_search, import_ctranslate2
from tfaf.inference.graph import max_output_length
from tfaf.inference.lines import CONCURRENT_BATCHES
from tfaf.inference.options import SearchOptions
from tfaf.inference.results import Hypothesis
from tfaf.storage.formats import read_manifest
from tfaf.storage.names import EXPORT_MANIFEST
from tfaf.text.tokenizers import Tokenizer, WhitespaceTokenizer
from tfaf.text.vocabulary import Tokenizers
from tfaf.tokens import CONTROL_NAMES, END_ID

Scored = tuple[list[int], float]  # Ids and their log-probability


def token_names(tokenizer: Tokenizer) -> list[str]:
    """CTranslate2 knows tokens by name, so a word that reads as a control token gets a space."""
    words = map(tokenizer.token, range(len(CONTROL_NAMES), tokenizer.size))
    return [*CONTROL_NAMES, *(f"{word} " if word in CONTROL_NAMES else word for word in words)]


class CTranslate2Engine:
    def __init__(self, folder: Path, tokenizers: Tokenizers) -> None:
        architecture = read_manifest(folder / EXPORT_MANIFEST)["architecture"]
        self._prefix = list(architecture.get("source_prefix_ids", ()))
        self._target = tokenizers.target
        self._source_names, self._target_names = map(token_names, tokenizers)
        self._target_ids = {name: index for index, name in enumerate(self._target_names)}
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        try:
            self._model = import_ctranslate2().Translator(
                str(folder),
                inter_threads=CONCURRENT_BATCHES,
                intra_threads=max(1, (cores or 1) // CONCURRENT_BATCHES),
            )
        except (RuntimeError, ValueError) as error:
            raise UserError(f"cannot load {folder} ({error}); export the model again") from None

    def searcher(self, options: SearchOptions) -> Search:
        check_ctranslate2_search(options, isinstance(self._target, WhitespaceTokenizer))
        return functools.partial(self._search, options)

    def token_scorer(self) -> TokenScorer:
        return self._token_scores

    def _search(self, options: SearchOptions, batch: list[Sentence]) -> list[list[Hypothesis]]:
        lengths = tf.constant([len(each.ids) - 1 for each in batch])
        limits = max_output_length(lengths, options.max_output_length or 0).numpy().tolist()
        best: list[list[Scored]] = []
        for source, limit, found in zip(
            batch, limits, self._decode(batch, options.beam_size, max(limits)), strict=True
        ):
            # CTranslate2 has one limit for a batch, and a line must not depend on its neighbours.
            if limit < max(limits) and any(len(ids) > limit for ids, _ in found):
                (found,) = self._decode([source], options.beam_size, limit)
            ended = dict(self._ended(source, ids, score) for ids, score in found)
            ranked = sorted(ended, key=lambda ids: -options.rank(ended[ids], len(ids)))
            best.append([(list(ids), ended[ids]) for ids in ranked[: options.n_best]])
        tokens = [ids[:-1] for found in best for ids, _ in found]
        ragged = tf.RaggedTensor.from_row_lengths(
            tf.constant([index for ids in tokens for index in ids], tf.int32),
            [len(ids) for ids in tokens],
        )
        texts = iter(self._target.decode(ragged).numpy())
        return [
            [Hypothesis(next(texts).decode(), score, tuple(ids)) for ids, score in found]
            for found in best
        ]

    def _decode(self, batch: list[Sentence], beam_size: int, limit: int) -> list[list[Scored]]:
        results = self._model.translate_batch(
            [self._source_tokens(each.ids) for each in batch],
            beam_size=beam_size,
            num_hypotheses=beam_size,
            length_penalty=0,  # Its formula is not ours, so all beams are ranked afterwards.
            suppress_sequences=[[self._target_names[i]] for i in self._target.never_produced],
            max_input_length=0,  # By default it cuts a long source in silence.
            min_decoding_length=0,
            max_decoding_length=limit,
            return_end_token=True,
            return_scores=True,
        )
        return [
            [
                ([self._target_ids[name] for name in names], score)
                for names, score in zip(result.hypotheses, result.scores, strict=True)
            ]
            for result in results
        ]

    def _ended(
        self, source: Sentence, ids: list[int], score: float
    ) -> tuple[tuple[int, ...], float]:
        """At the limit, the last token gives way to the end token, as in our own search."""
        if len(source.ids) == 1:
            return (END_ID,), 0.0
        if ids[-1] == END_ID:
            return tuple(ids), score
        ended = (*ids[:-1], END_ID)
        return ended, sum(self._token_scores([Pair(source, Sentence("", ended))])[0])

    def _token_scores(self, pairs: list[Pair]) -> list[tuple[float, ...]]:
        results = self._model.score_batch(
            [self._source_tokens(source.ids) for source, _ in pairs],
            [[self._target_names[index] for index in target.ids[:-1]] for _, target in pairs],
            max_input_length=0,
        )
        return [
            (0.0,) if pair.length == 1 else tuple(result.log_probs)
            for pair, result in zip(pairs, results, strict=True)
        ]

    def _source_tokens(self, ids: Sequence[int]) -> list[str]:
        return [self._source_names[index] for index in (*self._prefix, *ids)]
