import json
import os
import shutil
import signal

import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from tests.helpers import (
    STORED,
    assert_same_arrays,
    hparams_of,
    latest,
    log_rows,
    scalars_of,
    tiny_config,
    write_lines,
)
from tests.training.conftest import STATEFUL
from tfaf import Translator, UserError, train
from tfaf.config import override
from tfaf.errors import Interrupted
from tfaf.storage.checkpoints import under
from tfaf.storage.run import RunDirectory
from tfaf.training.trainer import Trainer
from tfaf.training.validation import DevScores

pytestmark = pytest.mark.integration


def after_each_step(monkeypatch, action):
    step = Trainer.step

    def watched(trainer, *given):
        totals = step(trainer, *given)()
        shown = action(trainer, totals) or totals if totals["tokens"] else totals
        return lambda: shown

    monkeypatch.setattr(Trainer, "step", watched)


def test_the_log(whole):
    rows = [json.loads(line) for line in (whole[1] / "metrics.jsonl").read_text().splitlines()]
    trained = [row for row in rows if "nll" in row]
    assert [(row["phase"], row["step"], row["learning_rate"]) for row in trained] == [
        (phase, step, rate / (1 if step <= 6 else 2))
        for phase, rate in (("pretrain", 0.02), ("main", 0.01))
        for step in (4, 6, 8, 12)
    ]
    assert [row["step"] for row in rows if "dev_bleu" in row] == [6, 12, 6, 12]
    assert all(row["target_tokens_per_second"] > 0 for row in trained)
    assert all(("pass_a_share" in row) == (row["phase"] == "main") for row in trained)
    assert trained[-1]["nll"] < trained[0]["nll"]


def test_a_finished_phase_keeps_one_state(whole):
    states = [path.name for path in whole[1].glob("checkpoints/*/state-*")]
    assert states == ["state-00000012.npz"] * 2


def test_tensorboard(whole):
    events = EventAccumulator(str(whole[1] / "tensorboard/main")).Reload()
    tags = {kind: set(events.PluginTagToContent(kind)) for kind in events.ActivePlugins()}
    assert {"loss/nll", "passes/kl_a", "passes/kl_b", "passes/share_of_a", "dev/bleu"} < tags[
        "scalars"
    ]
    assert tags["histograms"] == {"passes/log2_kl_ratio"}
    assert len(tags["text"]) == 3
    panels = ("reference", "pass_a", "pass_b")
    assert tags["images"] == {f"attention/{n}/{panel}" for n in (1, 2, 3) for panel in panels}
    for phase, method, steps in (("pretrain", "tf", [6, 12]), ("main", "aaf", [18, 24])):
        folder = whole[1] / "tensorboard" / phase
        assert list(scalars_of(folder, "dev/bleu")) == steps
        expected = {"phase": phase, "train.method": method, "forcing.gamma": "auto", "seed": 1}
        assert hparams_of(folder).items() >= expected.items()


def test_the_teacher_is_the_best_pretraining_checkpoint_and_stays_so(whole):
    best = RunDirectory(whole[1]).checkpoints("pretrain").weights("best")
    assert_same_arrays(under("teacher", latest(whole[1]).arrays), best.arrays)


def test_a_signal_saves_and_a_resume_or_an_extension_is_exact(
    whole, tmp_path, monkeypatch, without_examples
):
    config, expected = whole
    shorter = override(config, ["train.epochs=1", "forcing.cache_attention=true"])
    stops = {("tf", 5): signal.SIGINT, ("aaf", 2): signal.SIGTERM}

    def send(trainer, _):
        if number := stops.pop((trainer.model.method, int(trainer.model.steps_taken())), None):
            os.kill(os.getpid(), number)

    after_each_step(monkeypatch, send)
    for where in ("pretrain step 5", "main step 2"):
        with pytest.raises(Interrupted, match=f"saved at {where}"):
            train(shorter, tmp_path / "run")
    train(shorter, tmp_path / "run")
    moved = shutil.move(tmp_path / "run", tmp_path / "moved")
    shutil.rmtree(moved / "cache")
    assert train(config, moved).trained
    assert not train(config, moved).trained
    assert_same_arrays(latest(moved).arrays, latest(expected).arrays)
    assert latest(moved).progress.milestones == latest(expected).progress.milestones
    assert log_rows(moved) == log_rows(expected)


@pytest.mark.parametrize(
    "change", ["seed=2", "model.dropout=0.1", "forcing.k=2.0", "train.pretrain_epochs=3"]
)
def test_a_changed_setting_is_refused_by_name(whole, change):
    key, value = change.split("=")
    with pytest.raises(UserError, match=f"{key} was .* and is now {value}"):
        train(override(whole[0], [change]), whole[1])


def test_changed_data_is_refused_and_moved_data_is_not(whole, tmp_path):
    run = shutil.copytree(whole[1], tmp_path / "run")
    config = tiny_config(tmp_path / "elsewhere", **STATEFUL)
    assert not train(config, run).trained
    lines = config.data.train.target.read_text("utf-8").splitlines()
    write_lines(config.data.train.target, ["autre", *lines[1:]])
    with pytest.raises(UserError, match=r"data\.train is not what it started with"):
        train(config, run)


def test_a_given_teacher_is_copied_and_cached_attention_gives_the_same_student(
    whole, tmp_path, without_examples
):
    config = override(whole[0], ["forcing.cache_attention=false", "train.pretrain_epochs=0"])
    with pytest.raises(UserError, match="needs a trained teacher"):
        train(config, tmp_path / "run")
    teacher = shutil.copytree(whole[1], tmp_path / "teacher")
    train(config, tmp_path / "run", teacher)
    live, cached = (latest(run).weights().arrays for run in (tmp_path / "run", whole[1]))
    assert_same_arrays(live, cached, tolerance=1e-4)
    shares = (
        [row.get("pass_a_share") for row in log_rows(r)] for r in (tmp_path / "run", whole[1])
    )
    assert [*filter(None, next(shares))] == [*filter(None, next(shares))] != []
    assert [(run / "cache/attention").exists() for run in (tmp_path / "run", whole[1])] == [
        False,
        True,
    ]
    with pytest.raises(UserError, match="--teacher is not what it started with"):
        train(config, tmp_path / "run", f"{teacher}:average")
    shutil.rmtree(teacher)
    assert not train(config, tmp_path / "run", teacher).trained
    assert Translator.load(f"{tmp_path}/run:pretrain").translate(["The cat"])


def test_a_teacher_may_differ_in_architecture_but_not_in_its_text(tmp_path, caplog):
    config = tiny_config(tmp_path, model__cell="gru", train__max_steps=2, train__batch_tokens=50)
    with pytest.raises(UserError, match=r"set text\.tokenizer=sentencepiece"):
        train(config, tmp_path / "run", STORED / "subwords")
    with caplog.at_level("INFO"):
        train(config, tmp_path / "run", f"{STORED}/words:average")
    assert "starts from random weights" in caplog.text
    assert "below its teacher" in caplog.text
    assert "main step 1/2" in caplog.messages  # Long before the first row of the log.
    assert log_rows(tmp_path / "run")[0]["learning_rate"] == 0.02
    checkpoint, teacher = latest(tmp_path / "run"), RunDirectory(STORED / "words")
    assert [each["cell"] for each in checkpoint.architectures.values()] == ["gru", "lstm"]
    average = teacher.checkpoints("pretrain").weights("average")
    assert_same_arrays(checkpoint.weights("teacher").arrays, average.arrays)


@pytest.mark.parametrize(
    ("changes", "column"),
    [
        ({"forcing__teacher": "joint", "forcing__student_init": "random"}, "teacher_nll"),
        ({"forcing__teacher": "tied", "train__precision": "mixed_float16"}, "pass_b_kl"),
        ({"train__method": "scheduled_sampling", "train__xla": True}, "reference_probability"),
    ],
)
def test_training_from_scratch(changes, column, tmp_path):
    config = tiny_config(tmp_path, train__pretrain_epochs=0, train__max_steps=2, **changes)
    train(config, tmp_path / "run")
    (row,) = [row for row in log_rows(tmp_path / "run") if "nll" in row]
    assert row[column] > 0
    assert row["learning_rate"] == 0.02
    assert ("teacher" in latest(tmp_path / "run").architectures) == (column == "teacher_nll")
    assert latest(tmp_path / "run").arrays["adam/iterations"] == 2


def test_patience_ends_a_phase(tmp_path, monkeypatch):
    scores = iter([1.0, 3.0, 2.0, 3.0, 9.0])
    monkeypatch.setattr(
        "tfaf.training.validation.Validator.validate",
        lambda *_: (DevScores(next(scores), 0.0, 1.0, "bleu"), []),
    )
    config = tiny_config(tmp_path, train__pretrain_epochs=9, train__epochs=0, train__patience=2)
    train(config, tmp_path / "run")
    progress = latest(tmp_path / "run", "pretrain").progress
    assert (progress.epoch, progress.ranked()[0]) == (4, (12, 3.0))
    assert not train(config, tmp_path / "run").trained


def test_a_loss_that_stays_non_finite_stops_the_run(
    tmp_path, monkeypatch, caplog, without_validation
):
    def overflow(trainer, _):
        if int(trainer.model.steps_taken()) == 3:  # Finite weights, whose products are not.
            kernel = trainer.model.student.decoder.output_kernel
            kernel.assign(np.where(kernel.numpy() > 0, 3e38, -3e38))

    after_each_step(monkeypatch, overflow)
    with pytest.raises(UserError, match="10 times in a row, up to step 13"):
        train(tiny_config(tmp_path, train__pretrain_epochs=5), tmp_path / "run")
    assert "Step 4 had a non-finite loss" in caplog.text
    assert latest(tmp_path / "run", "pretrain").arrays["adam/iterations"] == 3
    assert all(np.isfinite(row["nll"]) for row in log_rows(tmp_path / "run"))
