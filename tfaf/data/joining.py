"""Joins short pairs into longer ones (Nguyen, Murray and Chiang 2021).

A model that has seen only short sentences ends a long one early.
"""

import collections
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfaf.data.encoded import PairIds, Ragged

MOST_PAIRS = 100_000  # A larger corpus is not joined, since the joined ones are held in memory.
VERSIONS = 8  # Epochs take this many ways of joining the corpus in turn.
_JOINED_SHARE = 0.5
_LENGTHS = (20, 60)  # A joined pair grows up to a number of tokens that is drawn between these.


class Examples(NamedTuple):
    """Holds what training reads: pairs, their links, and how often an epoch has each."""

    pairs: PairIds
    links: Ragged | None = None  # Source and target positions in turn.
    weights: np.ndarray | None = None  # `[pairs]`, or `[versions, pairs]` for epochs in turn.


def with_joined_pairs(
    given: Examples, openings: Sequence[int], versions: int = VERSIONS
) -> Examples:
    """Returns versions of a corpus that each have every pair once, by itself or joined.

    `openings` counts the ids that open each source, such as its direction's tag. Only pairs with
    the same opening and weight are joined.
    """
    sources, lengths = given.pairs.sides[0], given.pairs.lengths
    weights = np.ones(len(lengths)) if given.weights is None else given.weights
    alike = collections.defaultdict(list)
    for row, opening in enumerate(openings):
        alike[sources[row][:opening].tobytes(), weights[row]].append(row)
    longest = lengths.max(axis=1).tolist()
    generator = np.random.default_rng(0)  # So all seeds share the shapes that XLA compiles.
    numbers: dict[tuple[int, ...], int] = {(row,): row for row in range(len(lengths))}
    members = [
        [
            numbers.setdefault(group, len(numbers))
            for rows in alike.values()
            for group in _groups(rows, longest, generator)
        ]
        for _ in range(versions)
    ]
    by_version = np.zeros((versions, len(numbers)))
    own_weights = weights[[group[0] for group in numbers]]
    for version, own in enumerate(members):
        by_version[version, own] = own_weights[own]
    *sides, links = zip(
        *(_joined(given, group, openings[group[0]]) for group in numbers), strict=True
    )
    pairs = PairIds([Ragged.of(side) for side in sides])
    return Examples(pairs, given.links and Ragged.of(links), by_version)


def _groups(
    rows: list[int], lengths: list[int], generator: np.random.Generator
) -> Iterator[tuple[int, ...]]:
    """Yields each of `rows` once, in a group with others or by itself."""
    waiting = generator.permutation(rows).tolist()
    while len(waiting) > len(rows) * _JOINED_SHARE:
        yield (waiting.pop(),)
    for limit in generator.integers(*_LENGTHS, len(waiting)).tolist():
        group, length = list[int](), 0
        while waiting and (not group or length + lengths[waiting[-1]] <= limit):
            group.append(waiting.pop())
            length += lengths[group[-1]]
        if group:
            yield tuple(group)


def _joined(given: Examples, group: tuple[int, ...], opening: int) -> list[np.ndarray]:
    """Returns a group's source, target and links, with one opening and one end token."""
    sources, targets, links, starts = [], [], [], np.zeros(2, np.int32)
    for row in group:
        skipped = opening if row != group[0] else 0
        ends = given.pairs.lengths[row] - (row != group[-1])
        sources.append(given.pairs.sides[0][row][skipped : ends[0]])
        targets.append(given.pairs.sides[1][row][: ends[1]])
        own = given.links[row].reshape(-1, 2) if given.links else np.zeros((0, 2), np.int32)
        links.append((own[(own < ends).all(axis=1)] + starts - (skipped, 0)).ravel())
        starts = starts + ends - (skipped, 0)
    return list(map(np.concatenate, (sources, targets, links)))
