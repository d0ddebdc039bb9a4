"""Batched searches in the graph. They know no model, only a step callback."""

from tfaf.search.beam import beam_search
from tfaf.search.common import Found, Prediction, SearchProblem
from tfaf.search.single import greedy_search, sample

__all__ = ["Found", "Prediction", "SearchProblem", "beam_search", "greedy_search", "sample"]
