"""Translates with a CTranslate2 export, under our own bans, length limits and ranking."""

import copy
import functools
import math
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfaf.config.model import ModelConfig
from tfaf.config.search_options import SearchOptions
from tfaf.errors import UserError
from tfaf.machine import usable_cores
from tfaf.storage.exports import check_ctranslate2_search, ctranslate2_device, import_ctranslate2
from tfaf.storage.formats import read_manifest
from tfaf.storage.migrations import completed_architecture
from tfaf.storage.names import EXPORT_MANIFEST
from tfaf.text.tokens import CONTROL_NAMES, END_ID, UNKNOWN_ID
from tfaf.text.vocabulary.directed import LeadingIds
from tfaf.text.vocabulary.vocabularies import Vocabularies, Vocabulary, WordVocabulary
from tfaf.translation.engines.engine import Candidate, Pair, PairWork, Scored, Search, Sentence
from tfaf.translation.engines.limits import (
    CONCURRENT_BATCHES,
    SCORING_TOKENS,
    max_output_length,
    usual_batch_size,
)

Ids = Sequence[int]
_LANE_THREADS = usable_cores() // CONCURRENT_BATCHES


def token_names(vocabulary: Vocabulary) -> list[str]:
    """Names the tokens for CTranslate2. A word that reads as a control token gets a space."""
    words = vocabulary.tokens[len(CONTROL_NAMES) :]
    return [*CONTROL_NAMES, *(f"{word} " if word in CONTROL_NAMES else word for word in words)]


def position_count(settings: ModelConfig) -> int:
    """Returns the most tokens on a side: the size of the table, unless positions are relative."""
    return 2**31 if settings.positions == "relative" else max(settings.max_positions, 1024)


class CTranslate2Engine:
    lanes = CONCURRENT_BATCHES

    def __init__(self, folder: Path, vocabularies: Vocabularies, device: str = "cpu") -> None:
        self.folder = folder
        architecture = completed_architecture(
            read_manifest(folder / EXPORT_MANIFEST)["architecture"]
        )
        self._positions = position_count(ModelConfig.of_architecture(architecture))
        self._direct(vocabularies, LeadingIds(*(architecture[key] for key in LeadingIds._fields)))
        self._source_names, self._target_names = map(token_names, vocabularies)
        self._target_ids = {name: index for index, name in enumerate(self._target_names)}
        # One more than the lanes, so that a server's short request need not wait.
        self._model = self._load(ctranslate2_device(device), CONCURRENT_BATCHES + 1, _LANE_THREADS)
        self.batch_size = usual_batch_size(self._model.device != "cpu")

    def in_direction(
        self, vocabularies: Vocabularies, leading: LeadingIds, opposite: LeadingIds | None
    ) -> "CTranslate2Engine":
        """Returns an engine of the same model, which reads the `leading` ids of a direction."""
        twin = copy.copy(self)
        twin._direct(vocabularies, leading)
        return twin

    def on_all_cores(self) -> "CTranslate2Engine | None":
        """Loads a twin that gives all cores to one batch, if each batch here has only one core."""
        if self._model.device != "cpu" or _LANE_THREADS > 1 or CONCURRENT_BATCHES == 1:
            return None
        twin = copy.copy(self)
        twin._model = self._load("cpu", batches=1, threads=CONCURRENT_BATCHES)
        twin.lanes = 1
        return twin

    def searcher(self, options: SearchOptions) -> Search:
        check_ctranslate2_search(options, isinstance(self._target, WordVocabulary))
        return functools.partial(self._search, options)

    def scorer(self) -> PairWork[Scored]:
        return lambda pairs: [Scored(each, math.nan) for each in self._token_scores(pairs)]

    def attender(self) -> PairWork[np.ndarray]:
        return self._attention

    def _direct(self, vocabularies: Vocabularies, leading: LeadingIds) -> None:
        self._target, self._source_prefix = vocabularies.target, leading.source_prefix_ids
        # The decoder starts from the first of these by itself, and is made to write the others.
        self._forced = leading.target_start_ids[1:]
        self.max_tokens = self._positions - len(self._source_prefix) - 1

    def _load(self, device: str, batches: int, threads: int) -> Any:
        try:
            return import_ctranslate2().Translator(
                str(self.folder), device=device, inter_threads=batches, intra_threads=threads
            )
        except (RuntimeError, ValueError) as error:
            message = f"cannot load {self.folder} ({error}); export the model again"
            raise UserError(message) from None

    def _search(self, options: SearchOptions, batch: list[Sentence]) -> list[list[Candidate]]:
        # CTranslate2 gives a banned token's probability to the others, which inflates scores. So
        # only the few sentences that got a banned token are searched with bans, and scored again.
        sources = [each.ids for each in batch]
        found = self._within_limits(sources, options, banned=())
        banned = set(self._target.never_produced)
        again = [row for row, own in enumerate(found) if any(banned & set(e.ids) for e in own)]
        if again:
            with_bans = self._within_limits([sources[row] for row in again], options, banned)
            for row, own in zip(again, with_bans, strict=True):
                found[row] = own
        return [sorted(own, key=lambda e: -options.rank(e.score, len(e.ids))) for own in found]

    def _within_limits(
        self, sources: list[Ids], options: SearchOptions, banned: Collection[int]
    ) -> list[list[Candidate]]:
        """Returns every beam of each sentence, ended and with the model's own score."""
        longest = min(options.max_output_length or 2**31, self._positions - len(self._forced) - 1)
        limits = [max_output_length(len(ids) - 1, longest) for ids in sources]
        decode = functools.partial(self._decode, options.beam_size, banned)
        results = []
        for source, limit, found in zip(sources, limits, decode(sources, max(limits)), strict=True):
            # CTranslate2 has one limit for a batch, and a line must not depend on its neighbours.
            if options.beam_size == 1:  # A greedy search with a lower limit only stops sooner.
                found = [Candidate(e.ids[:limit], e.score, e.attention[: limit - 1]) for e in found]
            elif any(len(each.ids) > limit for each in found):
                (found,) = decode([source], limit)
            if banned or any(each.ids[-1] != END_ID for each in found):
                found = self._ended_and_scored(source, found)
            results.append(found)
        return results

    def _decode(
        self, beam_size: int, banned: Collection[int], sources: list[Ids], limit: int
    ) -> list[list[Candidate]]:
        found = self._translate(
            sources,
            [()] * len(sources),
            limit,
            beam_size=beam_size,
            num_hypotheses=beam_size,
            length_penalty=0,  # CTranslate2 has another formula, so `_search` ranks the beams.
            suppress_sequences=[[self._target_names[index]] for index in banned],
        )
        if beam_size > 1 and len(sources) > 1 and not self._forced:
            # Its beam search mixes up the sentences' attention at the first step, and only there.
            firsts = self._attention([Pair(ids, (UNKNOWN_ID, END_ID)) for ids in sources])
            for beams, first in zip(found, firsts, strict=True):
                for beam in beams:
                    beam.attention[:1] = first
        return found

    def _attention(self, pairs: list[Pair]) -> list[np.ndarray]:
        """Forces a search to write each target, since only a search reports attention."""
        sources, targets = zip(*pairs, strict=True)
        found = self._translate(sources, targets, max(map(len, targets)), beam_size=1)
        rows = zip(found, targets, strict=True)
        return [best.attention[: len(target) - 1] for (best,), target in rows]

    def _translate(
        self, sources: Sequence[Ids], starts: Sequence[Ids], limit: int, **search: Any
    ) -> list[list[Candidate]]:
        """Searches for translations that begin with the ids in `starts`."""
        results = self._model.translate_batch(
            list(map(self._source_tokens, sources)),
            list(map(self._target_tokens, starts)) if self._forced or any(starts) else None,
            max_input_length=0,  # By default it cuts a long source in silence.
            min_decoding_length=0,
            max_decoding_length=len(self._forced) + limit,
            return_end_token=True,
            return_scores=True,
            return_attention=True,
            **search,
        )
        return [
            list(map(functools.partial(self._candidate, ids), r.hypotheses, r.scores, r.attention))
            for ids, r in zip(sources, results, strict=True)
        ]

    def _candidate(
        self, source: Ids, names: list[str], score: float, attention: list[list[float]]
    ) -> Candidate:
        forced, prefix = len(self._forced), len(self._source_prefix)
        ids = tuple(self._target_ids[name] for name in names[forced:])
        weights = np.array(attention, np.float32)[forced:, prefix : prefix + len(source)]
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
        return Candidate(ids, score, weights[: len(ids) - 1, :-1])

    def _ended_and_scored(self, source: Ids, found: list[Candidate]) -> list[Candidate]:
        """Puts the end token in place of the last token, as our search does, and scores again."""
        distinct = {(*each.ids[:-1], END_ID): each.attention for each in found}
        scores = self._token_scores([Pair(source, ids) for ids in distinct])
        return list(map(Candidate, distinct, map(sum, scores), distinct.values()))

    def _token_scores(self, pairs: list[Pair]) -> list[tuple[float, ...]]:
        results = self._model.score_batch(
            [self._source_tokens(source) for source, _ in pairs],
            [self._target_tokens(target)[:-1] for _, target in pairs],
            max_batch_size=SCORING_TOKENS,
            batch_type="tokens",
            max_input_length=0,
        )
        return [
            (0.0,) if pair.length == 1 else tuple(result.log_probs[len(self._forced) :])
            for pair, result in zip(pairs, results, strict=True)
        ]

    def _source_tokens(self, ids: Ids) -> list[str]:
        return self._named(self._source_names, [*self._source_prefix, *ids])

    def _target_tokens(self, ids: Ids) -> list[str]:
        return self._named(self._target_names, [*self._forced, *ids])

    def _named(self, names: list[str], ids: list[int]) -> list[str]:
        if len(ids) > self._positions:
            raise UserError(
                f"a line has {len(ids):,} tokens, and this export reads {self._positions:,}; "
                "split it into sentences"
            )
        return [names[index] for index in ids]
