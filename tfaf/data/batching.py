"""Plans an epoch: shuffles the training pairs, and groups them by length."""

from typing import NamedTuple

import numpy as np

XLA_SHAPES = 8
POOL_BATCHES = 100  # Pairs are sorted by length within pools of about this many batches.


class PlannedBatch(NamedTuple):
    rows: np.ndarray
    shape: tuple[int, int, int]  # rows, source length, target length: padding included


class Batcher:
    """Plans each epoch as a function of the seed and the epoch's number alone.

    With `max_shapes`, batches come in that many fixed shapes at most, for XLA to compile.
    With `weights`, an epoch has each pair that many times on average. Epochs take the rows of
    `[versions, pairs]` weights in turn.
    """

    def __init__(
        self,
        lengths: np.ndarray,
        seed: int,
        batch_size: int,
        batch_tokens: int | None = None,
        max_shapes: int | None = None,
        weights: np.ndarray | None = None,
    ) -> None:
        self._lengths, self._seed, self._weights = lengths, seed, weights
        self._batch_size, self._batch_tokens = batch_size, batch_tokens
        self._buckets = choose_buckets(lengths, max_shapes) if max_shapes else None

    @property
    def shapes(self) -> list[tuple[int, int, int]]:
        """Returns the fixed shapes `(rows, source, target)`, if there are any."""
        buckets = [] if self._buckets is None else self._buckets.tolist()
        return [(self._capacity(target), source, target) for source, target in buckets]

    def epoch(self, number: int) -> list[PlannedBatch]:
        generator = np.random.default_rng([self._seed, number])
        rows = generator.permutation(len(self._lengths))
        if self._weights is not None:
            versions = np.atleast_2d(self._weights)
            weights = versions[number % len(versions), rows]
            rows = generator.permutation(np.repeat(rows, _draw_counts(weights)))
        buckets = self._buckets
        batches = self._tight(rows) if buckets is None else self._bucketed(rows, buckets)
        return [batches[index] for index in generator.permutation(len(batches))]

    def _capacity(self, target_length: float) -> int:
        if self._batch_tokens is None:
            return self._batch_size
        return max(1, int(self._batch_tokens // target_length))

    def _tight(self, rows: np.ndarray) -> list[PlannedBatch]:
        batches = []
        pool_size = POOL_BATCHES * self._capacity(self._lengths[:, 1].mean())
        for pool_start in range(0, len(rows), pool_size):
            pool = rows[pool_start : pool_start + pool_size]
            source, target = self._lengths[pool].T
            # Longest first. Sources rise and fall in turn, so a batch that spans two target
            # lengths still has sources of like length.
            pool = pool[np.lexsort((np.where(target % 2, source, -source), -target))]
            while len(pool):
                size = self._capacity(self._lengths[pool[0], 1])
                taken, pool = np.split(pool, [size])
                widths = self._lengths[taken].max(axis=0)
                batches.append(PlannedBatch(taken, (size, widths[0], widths[1])))
        return batches

    def _bucketed(self, rows: np.ndarray, buckets: np.ndarray) -> list[PlannedBatch]:
        """Fills the cheapest buckets first. Pairs that fill no whole batch go on to later ones."""
        batches = []
        for number, (source, target) in enumerate(buckets, 1):
            fitting = np.flatnonzero((self._lengths[rows] <= (source, target)).all(axis=1))
            size = self._capacity(target)
            if number < len(buckets):
                fitting = fitting[: len(fitting) // size * size]
            members, rows = rows[fitting], np.delete(rows, fitting)
            for start in range(0, len(members), size):
                batches.append(PlannedBatch(members[start : start + size], (size, source, target)))
        return batches


def choose_buckets(lengths: np.ndarray, count: int) -> np.ndarray:
    """Chooses up to `count` shapes `(source, target)` that pad little, cheapest first."""
    shapes, pairs = np.unique(lengths, axis=0, return_counts=True)
    candidates = np.concatenate([shapes[np.argsort(-pairs)[:1000]], [lengths.max(axis=0)]])
    fits = (shapes[None] <= candidates[:, None]).all(axis=2)  # [candidate, shape]
    costs = np.where(fits, _cost(candidates)[:, None], np.inf)

    def best_addition(others: list[int]) -> int:
        return int((np.minimum(costs, costs[others].min(axis=0)) @ pairs).argmin())

    chosen = [len(candidates) - 1]  # The largest, which every pair fits.
    for _ in range(count - 1):
        chosen.append(best_addition(chosen))
    for place in list(range(1, count)) * 3:  # Choose each again, now that the others are known.
        chosen[place] = best_addition(chosen[:place] + chosen[place + 1 :])
    buckets = np.unique(candidates[chosen], axis=0)
    return buckets[np.argsort(_cost(buckets), kind="stable")]


def _draw_counts(weights: np.ndarray) -> np.ndarray:
    """Rounds weights to counts whose sum is theirs rounded up, so that no epoch is empty."""
    fractions, wholes = np.modf(weights)
    counts: np.ndarray = wholes + np.diff(np.ceil(np.cumsum(fractions)), prepend=0)
    return counts.astype(np.int64)


def _cost(shapes: np.ndarray) -> np.ndarray:
    """Estimates each shape's cost, in which a target position counts as two source positions."""
    return shapes @ np.array([1, 2])  # type: ignore[no-any-return]
