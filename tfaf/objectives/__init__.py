"""The ways to train, one file each. Importing a file registers its method."""

from tfaf.objectives import (
    attention_forcing,
    minimum_risk,
    professor_forcing,
    scheduled_sampling,
    teacher_forcing,
)
from tfaf.objectives.base import Objective, ObjectiveSettings, find_objective
from tfaf.objectives.records import Batch, Figure, Losses

__all__ = [
    "Batch",
    "Figure",
    "Losses",
    "Objective",
    "ObjectiveSettings",
    "attention_forcing",
    "find_objective",
    "minimum_risk",
    "professor_forcing",
    "scheduled_sampling",
    "teacher_forcing",
]
