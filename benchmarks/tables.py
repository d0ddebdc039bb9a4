"""Figures with their spread over rounds."""

import statistics
from collections.abc import Sequence


def spread(values: Sequence[float], digits: int = 0) -> str:
    """The median, then the range."""
    low, middle, high = (f"{f(values):,.{digits}f}" for f in (min, statistics.median, max))
    return f"{middle} ({low} to {high})"


def ratio(ours: Sequence[float], theirs: Sequence[float]) -> str:
    """Taken within each round, since a shared machine's speed drifts."""
    return spread([a / b for a, b in zip(ours, theirs, strict=True)], 2)
