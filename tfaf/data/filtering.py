"""Finds the pairs that are plainly not translations, and the sentences of a pair that are."""

import array
from collections.abc import Iterable, Sequence

import numpy as np

from tfaf.text.markup.sentences import sentences_of
from tfaf.text.spelling import Spelling

MAX_LENGTH_RATIO = 2.0  # Against the corpus's usual ratio, which differs much between scripts.
_MAX_RATIO_OF_SENTENCES = 1.5  # Stricter, since nobody has said that these belong together.
_SLACK = 10  # Characters added to both sides, since short sentences vary the most.


def find_noise(pairs: Iterable[tuple[str, ...]]) -> tuple[np.ndarray, np.ndarray]:
    """Returns two flags for each pair: that it is a copy, and that its length ratio is absurd."""
    rows = array.array("i")
    for source, target in pairs:
        rows.extend((len(source), len(target), source.casefold() == target.casefold()))
    sources, targets, is_same = np.reshape(rows, (-1, 3)).T
    is_whole = (sources > 0) & (targets > 0)
    is_copy = is_whole & (is_same > 0)
    if not (usable := is_whole & ~is_copy).any():
        return is_copy, usable
    usual = np.median(targets[usable] / sources[usable])
    return is_copy, usable & _differ(sources, targets, usual, MAX_LENGTH_RATIO)


def sentence_pairs(pair: tuple[str, ...], spellings: Sequence[Spelling]) -> list[tuple[str, ...]]:
    """Returns a pair's sentences if its sides have as many, of matching lengths, or else itself."""
    sides = [list(map(str.strip, each)) for each in map(sentences_of, pair, spellings)]
    if not all(pair) or len(sides[0]) != len(sides[1]):
        return [pair]
    sources, targets = (np.array(list(map(len, side))) for side in sides)
    if _differ(sources, targets, len(pair[1]) / len(pair[0]), _MAX_RATIO_OF_SENTENCES).any():
        return [pair]
    return list(zip(*sides, strict=True))


def _differ(sources: np.ndarray, targets: np.ndarray, usual: float, factor: float) -> np.ndarray:
    """Marks the lengths whose ratio is off the `usual` one by more than `factor`."""
    ratios = (targets / np.sqrt(usual) + _SLACK) / (sources * np.sqrt(usual) + _SLACK)
    return np.asarray(np.abs(np.log(ratios)) > np.log(factor))
