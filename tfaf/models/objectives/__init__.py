"""The ways to train, one file each. Importing a file registers its method."""

from tfaf.models.objectives import (
    attention_forcing,
    distillation,
    minimum_risk,
    professor_forcing,
    scheduled_sampling,
)
from tfaf.models.objectives.base import Objective, find_objective
from tfaf.models.objectives.records import Batch, Losses, Metric, ObjectiveSettings

__all__ = [
    "Batch",
    "Losses",
    "Metric",
    "Objective",
    "ObjectiveSettings",
    "attention_forcing",
    "distillation",
    "find_objective",
    "minimum_risk",
    "professor_forcing",
    "scheduled_sampling",
]
