"""What a translator returns, and how that is written."""

import json
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from tfaf.text.readers.links import Link, pharaoh


class Hypothesis(NamedTuple):
    text: str
    score: float  # The natural log-probability of `ids`; 0 for a blank line.
    ids: tuple[int, ...]  # Those of every sentence, each with its end token.


class LineWarning(NamedTuple):
    """Gives a reason to distrust a translation. docs/checking.md lists the kinds."""

    kind: str
    message: str


class DetailedHypothesis(NamedTuple):
    """Holds a hypothesis with its warnings, and with the other details if they were asked for."""

    text: str
    score: float
    ids: tuple[int, ...]
    token_scores: tuple[float, ...] = ()  # One for each id. They add up to `score`.
    links: tuple[Link, ...] = ()
    warnings: tuple[LineWarning, ...] = ()

    @property
    def confidence(self) -> float:
        """Returns the geometric mean of the tokens' probabilities, from 0 to 1."""
        return math.exp(self.score / len(self.ids))


class LineResult(NamedTuple):
    hypotheses: list[DetailedHypothesis]  # Best first.
    error: str | None = None  # Why the line has no hypotheses.


def json_row(
    source: str,
    result: LineResult,
    token_name: Callable[[int], str],
    token_scores: bool = False,
    alignments: bool = False,
) -> str:
    hypotheses = []
    for each in result.hypotheses:
        fields: dict[str, Any] = {
            "text": each.text,
            "score": _json_number(each.score),
            "confidence": _json_number(each.confidence),
            "warnings": [warning._asdict() for warning in each.warnings],
        }
        if token_scores:
            fields["tokens"] = list(map(token_name, each.ids))
            fields["token_scores"] = list(map(_json_number, each.token_scores))
        if alignments:
            fields["alignment"] = pharaoh(each.links)
        hypotheses.append(fields)
    error = {"error": result.error} if result.error else {}
    return json.dumps({"source": source, "hypotheses": hypotheses, **error}, ensure_ascii=False)


def _json_number(score: float) -> float | None:
    """Rounds a score, or returns None for NaN and infinity, which JSON lacks."""
    return round(score, 6) if math.isfinite(score) else None
