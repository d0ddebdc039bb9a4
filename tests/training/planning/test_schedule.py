import numpy as np
import pytest

from tfaf import load_config
from tfaf.storage.checkpoints import Progress
from tfaf.training.planning.phases import plan_phases
from tfaf.training.planning.schedule import count_plateaus, planned_updates


def progress_of(bleus, updates, losses=None):
    steps = [updates * (number + 1) for number in range(len(bleus))]
    losses = list(zip(steps, losses or [5.0] * len(bleus), strict=True))
    milestones = list(zip(steps, bleus, strict=True))
    return Progress(steps[-1], len(steps), milestones=milestones, dev_losses=losses)


@pytest.mark.parametrize(("updates", "wait"), [(1, 8), (60, 5), (400, 2), (4000, 1)])
def test_a_small_corpus_waits_more_epochs_for_progress_than_a_large_one(updates, wait):
    plateaus = [
        count_plateaus(progress_of([9.0] + [9.05] * n, updates)) for n in range(2 * wait + 1)
    ]
    assert plateaus == [0] * wait + [1] * wait + [2]


def test_either_score_shows_progress():
    assert not count_plateaus(progress_of([0.0] * 5, 400, [6.0, 5.0, 4.0, 3.0, 2.0]))
    assert not count_plateaus(progress_of([1.0, 2.0, 3.0, 4.0], 400, [2.0, 3.0, 4.0, 5.0]))


def test_stalls_halve_the_rate_and_end_only_a_phase_whose_epochs_are_auto():
    auto = plan_phases(load_config("small")).pretrain
    fixed = plan_phases(load_config("small", {"train.pretrain_epochs": 99})).pretrain
    progress = progress_of([1.0] * 50, 10)
    assert not auto.is_finished(progress)
    progress.stalls = 2
    assert (auto.is_finished(progress), fixed.is_finished(progress)) == (True, False)
    assert auto.learning_rate(9, 9, plateaus=1) == auto.learning_rate(9, 9) / 2


def test_without_a_dev_set_the_epochs_are_fixed():
    for phase, epochs in zip(
        plan_phases(load_config("small", ["train.method=aaf"])), (10, 5), strict=True
    ):
        before, after = (progress_of([None] * count, 3) for count in (epochs - 1, epochs))
        assert (phase.is_finished(before), phase.is_finished(after)) == (False, True)


@pytest.mark.parametrize(("method", "updates"), [("tf", 4000), ("aaf", 4000 + 1333)])
def test_only_the_phases_that_will_train_count_among_the_planned_updates(method, updates):
    config = load_config("small", {"train.method": method})
    has_main_phase = not plan_phases(config).pretrain.is_alone
    assert planned_updates(config, np.full((5000, 2), 10), has_main_phase) == updates
