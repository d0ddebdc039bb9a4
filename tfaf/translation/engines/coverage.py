"""Reads a translation's attention for what it left out and what it made up.

`exporting/check.py` does the same inside a graph, with the thresholds that are set here.
docs/checking.md says how they were chosen.
"""

from typing import NamedTuple

import numpy as np

from tfaf.text.vocabulary.characters import token_kinds
from tfaf.text.vocabulary.vocabularies import Vocabularies, Vocabulary
from tfaf.translation.engines.engine import Candidate, Sentence


class Threshold(NamedTuple):
    enough: float  # A word with less attention lacks a share of it, from 0 to 1.
    tolerated: float  # A run of words may lack this much in all.


# A source word's coverage is the attention that it gets from all target tokens with letters.
COVERAGE = Threshold(enough=0.6, tolerated=2.0)
# A target word's support is its attention, less what it shares with other target words.
SUPPORT = Threshold(enough=0.35, tolerated=1.3)
PHRASE_WORDS, TOLERATED_REPEATS = 3, 2


class Gap(NamedTuple):
    """Locates the run of words that lacks most attention."""

    size: float = 0.0  # In words. It is 0 if the run is tolerated.
    start: int = 0  # In tokens.
    end: int = 0


class Gaps(NamedTuple):
    left_out: Gap  # In the source.
    invented: Gap  # In the translation.


def find_gaps(vocabularies: Vocabularies, source: Sentence, candidate: Candidate) -> Gaps:
    """Finds source words that nothing attended to, and target words that attended to nothing."""
    source_ids, target_ids = np.array(source.ids[:-1], int), np.array(candidate.ids[:-1], int)
    read, written = _words(vocabularies.source, source_ids), _words(vocabularies.target, target_ids)
    to_words = np.nan_to_num(candidate.attention) @ read.T  # [target tokens, source words]
    coverage = token_kinds(vocabularies.target).has_letters[target_ids] @ to_words
    squares = np.square(written @ to_words / written.sum(axis=1, keepdims=True))
    # Words that attend to the same source word share it, so an addition gets little.
    support = (squares / np.sqrt(squares.sum(axis=0) + 1e-18)).sum(axis=1)
    return Gaps(_gap(coverage, read, COVERAGE), _gap(support, written, SUPPORT))


def _words(vocabulary: Vocabulary, ids: np.ndarray) -> np.ndarray:
    """Returns `[words, tokens]`, which is 1 where a token is part of a word that has letters."""
    starts_word, has_letters = token_kinds(vocabulary)
    numbers = np.cumsum(starts_word[ids])
    words: np.ndarray = numbers == np.unique(numbers[has_letters[ids]])[:, None]
    return words.astype(np.float32)


def _gap(attention: np.ndarray, words: np.ndarray, threshold: Threshold) -> Gap:
    """Finds the worst gap. A word with spare attention makes up for at most one that has none."""
    sums = np.concatenate([[0], np.cumsum(np.maximum(1 - attention / threshold.enough, -1))])
    rises = sums - np.minimum.accumulate(sums)
    end = int(rises.argmax())
    if rises[end] <= threshold.tolerated:
        return Gap()
    tokens = np.flatnonzero(words[int(sums[:end].argmin()) : end].any(axis=0))
    return Gap(float(rises[end]), int(tokens[0]), int(tokens[-1]) + 1)
