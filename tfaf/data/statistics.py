"""What `tfaf prepare` reports about a corpus."""

import array
import dataclasses
import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tfaf.data.encoded import PairCounts, encode_pairs
from tfaf.data.parallel import ParallelText
from tfaf.data.selection import folded
from tfaf.text.preparation import Preparation
from tfaf.text.readers.lines import chunks
from tfaf.text.tokens import UNKNOWN_ID

BLOCK = 50  # Pairs that are judged together when looking for a lost or added line.


class SideStatistics(NamedTuple):
    mean_length: float
    length_95: int  # 95% of the sentences have at most this many tokens.
    max_length: int
    unknown_rate: float


@dataclasses.dataclass
class SplitStatistics:
    counts: PairCounts
    sides: list[SideStatistics]
    slips_near: int | None


def measure(
    text: ParallelText, preparation: Preparation, max_length: int, splits_long: bool = False
) -> SplitStatistics:
    counts, unknown, characters = PairCounts(), [0, 0], array.array("i")
    token_lengths = [np.zeros((0, 2), np.int32)]
    for pairs in chunks(text.pairs(), 4096):
        characters.extend(map(len, itertools.chain(*pairs)))
        _, sides, lengths = encode_pairs(
            pairs, preparation, text, max_length if splits_long else None
        )
        token_lengths.append(lengths)
        counts.sift(token_lengths[-1], max_length)
        for index, ids in enumerate(sides):
            unknown[index] += int(np.count_nonzero(ids.values == UNKNOWN_ID))
    lengths = np.concatenate(token_lengths)
    lengths = lengths[lengths.min(axis=1) > 0]
    if not len(lengths):
        return SplitStatistics(counts, [], None)
    sides_statistics = []
    for side, count in zip(lengths.T, unknown, strict=True):
        length_95 = int(np.percentile(side, 95, method="higher"))
        sides_statistics.append(
            SideStatistics(side.mean(), length_95, side.max(), count / side.sum())
        )
    return SplitStatistics(
        counts, sides_statistics, find_misalignment(np.reshape(characters, (-1, 2)))
    )


def find_misalignment(characters: np.ndarray) -> int | None:
    """Finds the line where the sides' lengths, `[pairs, 2]`, stop following each other.

    In a misaligned block, a source's length fits its target's no better than it fits the
    length of a target some lines away.
    """
    lines = np.flatnonzero(characters.all(axis=1))  # An untranslated line tells nothing.
    if not len(lines):
        return None
    source, target = np.log(characters[lines] + 5.0).T
    target = target - np.median(target - source)
    for start in range(0, len(source) - BLOCK // 2, BLOCK):
        block = slice(start, start + BLOCK)
        misfit = np.abs(source[block] - target[block]).mean()
        by_chance = np.abs(source[block, None] - target[None, block]).mean()
        if misfit > max(0.2, 0.75 * by_chance):
            return int(lines[start]) + 1
    return None


def overlap(train: ParallelText, held_out: Iterable[ParallelText]) -> list[tuple[int, int]]:
    """Counts, for each held-out set, the sources and the whole pairs that are in training."""
    sets = [[tuple(map(folded, e)) for e in text.pairs() if all(e)] for text in held_out]
    if not (wanted := {pair[0] for pairs in sets for pair in pairs}):
        return [(0, 0)] * len(sets)
    seen = {tuple(map(folded, pair)) for pair in train.pairs() if folded(pair[0]) in wanted}
    seen_sources = {pair[0] for pair in seen}
    return [
        (sum(pair[0] in seen_sources for pair in pairs), sum(pair in seen for pair in pairs))
        for pairs in sets
    ]
