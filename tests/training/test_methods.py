"""Whole runs of the methods, with both networks."""

import shutil

import numpy as np
import pytest

import tfaf
from tests.helpers import (
    DEMO,
    STORED,
    TINY_TRANSFORMER,
    assert_same_arrays,
    latest,
    log_rows,
    tiny_settings,
    write_lines,
)
from tfaf.config import override
from tfaf.training.loop import Chief

# Validation takes most of so short a run, and changes no weight.
pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("without_validation")]

FROM_SCRATCH = {"train__pretrain_epochs": 0, "train__epochs": 1}
OWN_LINKS = {"forcing__reference": "alignments"}
LINKS = {**OWN_LINKS, "data__train__alignments": "train.links"}


def column(run_dir, name):
    return [row[name] for row in log_rows(run_dir) if name in row]


@pytest.mark.parametrize("preset", ["small", "transformer_tiny"])
def test_a_preset_guides_both_phases_by_links_that_it_learns_once(preset, tmp_path, caplog):
    caplog.set_level("INFO", "tfaf")
    pairs = write_lines(tmp_path / "pairs.tsv", ["\t".join(pair) for pair in DEMO["train"][:60]])
    changes = {"data.train.file": pairs, "data.holdout": 0, "train.max_steps": 1, "train.epochs": 1}
    run = tfaf.train(tfaf.load_config(preset, changes), tmp_path / "run").run_dir
    assert [row["phase"] for row in log_rows(run) if row["link_kl"] > 0] == ["pretrain", "main"]
    assert caplog.text.count("Learning word links") == 1


def write_diagonal_links(folder):
    sides = [(folder / f"train.{side}").read_text("utf-8").splitlines() for side in ("en", "fr")]
    shorter = [min(len(line.split()) for line in pair) for pair in zip(*sides, strict=True)]
    write_lines(folder / "train.links", [" ".join(f"{i}-{i}" for i in range(n)) for n in shorter])


@pytest.mark.parametrize(
    ("changes", "figure"),
    [
        ({"train__method": "minimum_risk"}, "risk"),
        ({"train__method": "minimum_risk", **TINY_TRANSFORMER}, "risk"),
        ({"train__method": "professor_forcing"}, "discriminator_accuracy"),
        ({"train__method": "professor_forcing", **TINY_TRANSFORMER}, "discriminator_accuracy"),
        ({**LINKS, "train__consistency": 1.0}, "consistency_kl"),
        ({**OWN_LINKS, "forcing__context": "own", **TINY_TRANSFORMER}, "attention_kl"),
        ({"train__method": "scheduled_sampling", "train__guided_alignment": 0.3}, "link_kl"),
    ],
)
def test_each_method_resumes_bit_for_bit(changes, figure, tmp_path, monkeypatch):
    settings = tiny_settings(tmp_path, **FROM_SCRATCH, **changes)
    write_diagonal_links(tmp_path)
    whole, resumed, save = tmp_path / "whole", tmp_path / "resumed", Chief.save

    def copy_the_first(chief, has_waited):
        save(chief, has_waited)
        if not resumed.exists():
            shutil.copytree(whole, resumed)

    monkeypatch.setattr(Chief, "save", copy_the_first)
    tfaf.train(settings, whole)
    halfway = latest(resumed)
    assert halfway.progress.step == 3
    assert tfaf.train(settings, resumed).trained

    end = latest(whole).arrays
    assert_same_arrays(latest(resumed).arrays, end)
    assert log_rows(resumed) == log_rows(whole)
    assert min(column(whole, figure)) > 0
    adversarys = [name for name in end if name.startswith("objective/discriminator/")]
    assert bool(adversarys) == (figure == "discriminator_accuracy")
    assert not any(np.array_equal(end[name], halfway.arrays[name]) for name in adversarys)


def test_minimum_risk_lowers_the_risk_on_the_demo(tmp_path):
    changes = {"train.method": "minimum_risk", "train.pretrain_epochs": 0, "train.epochs": 1}
    config = tfaf.load_config("demo", {**changes, "train.log_steps": 20})
    config = override(config, ["train.main_learning_rate=0.01"])
    tfaf.train(config, tmp_path / "run", init_from=f"{STORED}/words:pretrain")
    risks = column(tmp_path / "run", "risk")
    assert risks[-1] < risks[0] - 0.02  # Without learning, it stays within 0.01.
