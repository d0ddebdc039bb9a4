"""Batched searches in the graph. They know no model, only a step callback."""

from tfaf.models.search.beam import beam_search
from tfaf.models.search.common import Found, Prediction, SearchProblem
from tfaf.models.search.single import greedy_search, sample

__all__ = ["Found", "Prediction", "SearchProblem", "beam_search", "greedy_search", "sample"]
