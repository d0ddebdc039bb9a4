"""The learning rate of each update."""

import math

from tfaf.config.training import TrainConfig


def learning_rate(train: TrainConfig, phase: str, inherited: bool, epoch: int, step: int) -> float:
    """For the update after `step` others, in an epoch counted from 0.

    `inherited` says that the phase started from trained weights.
    """
    rate, warmup = train.learning_rate, train.warmup_steps
    if phase == "main":
        rate = train.main_learning_rate or rate / (2 if inherited else 1)
        warmup = warmup if train.main_warmup_steps is None else train.main_warmup_steps
    rate *= train.decay ** max(0, epoch + 1 - train.decay_after)
    if not warmup:
        return rate
    age = (step + 1) / warmup
    return rate * min(age, 1 / math.sqrt(age) if train.after_warmup == "inverse_sqrt" else 1.0)
