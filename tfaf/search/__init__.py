"""Batched searches in the graph. They know no model, only a step callback."""

from tfaf.search.beam import beam_search
from tfaf.search.common import Hypotheses, Problem
from tfaf.search.single import greedy_search, sample

__all__ = ["Hypotheses", "Problem", "beam_search", "greedy_search", "sample"]
