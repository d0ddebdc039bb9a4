"""Set TFAF_KILLS=20 for the full check."""

import os
import random
import signal
import sys

import pytest

from tests.helpers import (
    TINY_TRANSFORMER,
    assert_same_arrays,
    latest,
    log_rows,
    run_process,
    tiny_settings,
)
from tests.training import killed_training
from tfaf import train

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("without_examples")]

MOMENTS = [
    "halfway through a checkpoint",
    "after a rename",
    "after a log row",
    "after a step",
    "after a removal",
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("TFAF_KILLS", 3))))
def test_a_killed_run_ends_with_the_same_bits(whole, seed, tmp_path):
    moment, call = MOMENTS[seed % len(MOMENTS)], random.Random(seed).randint(1, 12)
    call *= 2 if moment == "after a step" else 1
    kill_and_resume(whole[1].parent / "tiny.yaml", whole[1], moment, call, tmp_path)


def test_so_does_a_killed_transformer(tmp_path):
    recipe = {"train__warmup_steps": 8, "text__shared_vocab": True, "forcing__rounds": 1}
    settings = tiny_settings(tmp_path, **TINY_TRANSFORMER, **recipe, train__pretrain_epochs=1)
    expected = train(settings, tmp_path / "whole").run_dir
    kill_and_resume(settings, expected, "after a step", 13, tmp_path)  # Step 5 of the main phase


def kill_and_resume(settings, expected, moment, call, tmp_path):
    command = ["train", f"--config={settings}", f"--run_dir={tmp_path}/run"]
    killed = run_process([sys.executable, killed_training.__file__, moment, call, *command])
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    train(settings, tmp_path / "run")
    for phase in ("pretrain", "main"):
        resumed, unbroken = latest(tmp_path / "run", phase), latest(expected, phase)
        assert_same_arrays(resumed.arrays, unbroken.arrays)
        assert resumed.progress.milestones == unbroken.progress.milestones
    assert log_rows(tmp_path / "run") == log_rows(expected)
    assert not list(tmp_path.rglob("*.partial"))
