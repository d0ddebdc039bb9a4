"""Finds the pairs that are plainly not translations."""

import array
from collections.abc import Iterable

import numpy as np

MAX_LENGTH_RATIO = 2.0  # Against the corpus's usual ratio, which differs much between scripts.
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
    usual = np.sqrt(np.median(targets[usable] / sources[usable]))
    ratios = (targets / usual + _SLACK) / (sources * usual + _SLACK)
    return is_copy, usable & (np.abs(np.log(ratios)) > np.log(MAX_LENGTH_RATIO))
