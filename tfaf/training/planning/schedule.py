"""The schedule of a phase whose epochs are `auto`: it follows the dev scores."""

import math

import numpy as np

from tfaf.config import Config
from tfaf.config.training import TrainConfig
from tfaf.storage.checkpoints import Progress

PLATEAUS = 2  # Each plateau halves the learning rate, and this many end the phase.
# A plateau is so many validations and updates without progress, by any one row.
# A small corpus has many short and noisy epochs, and a large one has few long ones.
_WAITS = ((8, 0), (2, 250), (1, 2000))
_SCORE_GAIN, _LOSS_GAIN = 0.1, 0.01  # Less than this is no progress.
EPOCHS_WITHOUT_DEV = {"pretrain": 10, "main": 5}
_DECAY_IN_AN_EPOCH, _MOST_DECAY = 16, 0.2
# An estimate of how many compiled updates on a GPU take as long as compiling one shape.
UPDATES_IN_A_COMPILE = 1000
# How much longer an epoch's loops run with so many shapes of batch than with eight.
_COST_OF_SHAPES = {1: 3.0, 2: 1.56, 3: 1.26, 4: 1.15, 8: 1.0}


def count_plateaus(progress: Progress) -> int:
    """Counts how often both the dev score and its loss have stopped improving for a while.

    The loss shows progress while the score is still near 0, and the score goes on rising after the
    loss has turned.
    """
    losses = dict(progress.dev_losses)
    best_score, best_loss = -math.inf, math.inf
    plateaus = waited = since = 0
    for step, score in progress.milestones:
        if score is None:
            continue
        loss = losses.get(step, math.inf)
        has_better_score = score >= best_score + _SCORE_GAIN
        has_better_loss = loss <= best_loss - _LOSS_GAIN
        best_score = score if has_better_score else best_score
        best_loss = loss if has_better_loss else best_loss
        waited += 1
        if has_better_score or has_better_loss:
            waited, since = 0, step
        elif any(waited >= count and step - since >= updates for count, updates in _WAITS):
            plateaus, waited, since = plateaus + 1, 0, step
    return plateaus


def usual_updates(per_epoch: int, is_new: bool) -> int:
    """Guesses how many updates such a phase takes, within a factor of about two."""
    from_scratch = 400 * math.sqrt(per_epoch)
    return round(max(from_scratch if is_new else from_scratch / 3, 3 * per_epoch))


def updates_per_epoch(train: TrainConfig, pairs: int, target_tokens: int) -> int:
    """Estimates an epoch's updates, as if no batch had padding."""
    if train.batch_tokens:
        return math.ceil(target_tokens / train.batch_tokens)
    return math.ceil(pairs / train.batch_size)


def weight_decay(train: TrainConfig, lengths: np.ndarray) -> float:
    """Settles `auto`, so a weight lasts as many epochs on any corpus (Wang and Aitchison 2024)."""
    if train.weight_decay != "auto":
        return train.weight_decay
    per_epoch = updates_per_epoch(train, len(lengths), int(lengths[:, 1].sum()))
    return min(_DECAY_IN_AN_EPOCH / per_epoch, _MOST_DECAY) if train.optimizer == "muon" else 0.0


def planned_updates(config: Config, lengths: np.ndarray, has_main_phase: bool) -> int:
    """Guesses the updates of a run's phases together, from its pairs' `lengths`."""
    train = config.train
    per_epoch = updates_per_epoch(train, len(lengths), int(lengths[:, 1].sum()))
    main_epochs = train.epochs if has_main_phase else 0
    phases = [
        usual_updates(per_epoch, is_new) if epochs == "auto" else epochs * per_epoch
        for epochs, is_new in ((train.pretrain_epochs, True), (main_epochs, False))
    ]
    return sum(min(updates, train.max_steps or updates) for updates in phases)


def shape_count(updates: int) -> int:
    """Returns the number of shapes under which compiling and so many updates take least time."""
    return min(
        _COST_OF_SHAPES, key=lambda n: n * UPDATES_IN_A_COMPILE + updates * _COST_OF_SHAPES[n]
    )
