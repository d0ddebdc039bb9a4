"""The translator's earlier address."""

from tfaf.inference.translator import Hypothesis, Translator

__all__ = ["Hypothesis", "Translator"]
