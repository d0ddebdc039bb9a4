"""Text and settings that a user brings, through the train command."""

import shutil

import pytest

from tests.helpers import (
    TINY_TRANSFORMER,
    assert_same_arrays,
    latest,
    log_rows,
    tiny_config,
    tiny_settings,
    write_lines,
)
from tfaf import train
from tfaf.storage.run import RunDirectory
from tfaf.training.loop import Chief
from tfaf.training.validation import DevScores, Validator

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("without_examples")]

PRETRAINING = {"train__epochs": 0, "train__keep": "best"}


def test_a_diverged_run_stops_and_names_the_learning_rate(tfaf, tmp_path):
    settings = tiny_settings(tmp_path, train__learning_rate=1e3)
    message = tfaf("train", f"--config={settings}", f"--run_dir={tmp_path}/run", fails=True)
    assert "diverged" in message
    assert "train.learning_rate" in message


def test_a_glossary_gets_its_late_model_and_no_batch_is_larger_than_it(tfaf, tmp_path, monkeypatch):
    """No line has four words, so its BLEU stays 0."""
    rows = []
    monkeypatch.setattr(
        "tfaf.training.trainer.Trainer.compile_for",
        lambda _, batch: rows.append(len(batch["source_ids"])),
    )
    settings = tiny_settings(
        tmp_path, **PRETRAINING, train__pretrain_epochs=4, train__batch_size=25000
    )
    for split in ("train", "dev"):
        write_lines(tmp_path / f"{split}.en", ["red door", "blue door", "red house"])
        write_lines(tmp_path / f"{split}.fr", ["porte rouge", "porte bleue", "maison rouge"])
    tfaf("train", f"--config={settings}", f"--run_dir={tmp_path}/run")
    assert rows == [3] * 4
    ranked = RunDirectory(tmp_path / "run").checkpoints("pretrain").progress().ranked()
    assert ranked[0] == (4, 0.0)


def test_a_transformer_warms_up_and_validates_every_so_many_steps(tfaf, tmp_path):
    schedule = {"train__warmup_steps": 8, "train__validate_steps": 4, "train__adam_betas": [0, 0.9]}
    settings = tiny_settings(
        tmp_path, **PRETRAINING, **TINY_TRANSFORMER, **schedule, text__shared_vocab=True
    )
    tfaf("train", f"--config={settings}", f"--run_dir={tmp_path}/run")
    rows = log_rows(tmp_path / "run")
    assert [row["step"] for row in rows if "dev_loss" in row] == [4, 6, 8, 12]
    rates = [row["learning_rate"] / 0.02 for row in rows if "nll" in row]
    assert rates == pytest.approx([4 / 8, 6 / 8, 1, (8 / 12) ** 0.5])
    arrays = latest(tmp_path / "run", "pretrain").weights().arrays
    assert len([name for name in arrays if name.endswith("embedding")]) == 1


def test_auto_epochs_follow_the_dev_scores_and_resume_exactly(tmp_path, monkeypatch, caplog):
    changes = {"train__pretrain_epochs": "auto", "train__epochs": 0, "train__batch_size": 43}
    config, save = tiny_config(tmp_path, **changes), Chief.save
    monkeypatch.setattr(Validator, "validate", lambda *_: (DevScores(5.0, 9.0, 2.0, "bleu"), []))

    def copy_after_the_first_stall(chief, has_waited):
        save(chief, has_waited)
        if latest(tmp_path / "whole", "pretrain").progress.step == 11:
            shutil.copytree(tmp_path / "whole", tmp_path / "resumed")

    monkeypatch.setattr(Chief, "save", copy_after_the_first_stall)
    with caplog.at_level("INFO", "tfaf"):
        runs = [train(config, tmp_path / name).run_dir for name in ("whole", "resumed")]
    rates = [row["learning_rate"] for row in log_rows(runs[0]) if "learning_rate" in row]
    assert rates == [0.02] * 9 + [0.01] * 8
    assert "stopped improving, so training ends" in caplog.text
    assert_same_arrays(*(latest(run, "pretrain").arrays for run in runs))
