"""Markdown tables of figures, with their spread over rounds."""

import collections
import re
import statistics
import sys
from collections.abc import Mapping, Sequence


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def header(*titles: str, text_columns: int = 1) -> str:
    rules = ["---" if place < text_columns else "---:" for place in range(len(titles))]
    return f"{row(*titles)}\n|{'|'.join(rules)}|"


def products(title: str, shares: Mapping[str, float]) -> str:
    """The share of matrix products. The profile's other large parts go to standard error."""
    largest = collections.Counter(shares).most_common(8)
    print(f"{title}: {', '.join(f'{op} {share:.0%}' for op, share in largest)}", file=sys.stderr)
    return f"{sum(share for op, share in shares.items() if re.search('MatMul|Einsum', op)):.0%}"


def spread(values: Sequence[float], digits: int = 0) -> str:
    """The median, then the range."""
    low, middle, high = (f"{f(values):,.{digits}f}" for f in (min, statistics.median, max))
    return f"{middle} ({low} to {high})"


def ratio(ours: Sequence[float], theirs: Sequence[float]) -> str:
    """Taken within each round, since a shared machine's speed drifts."""
    return spread([a / b for a, b in zip(ours, theirs, strict=True)], 2)
