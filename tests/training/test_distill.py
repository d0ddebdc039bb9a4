import json
import re
import shutil
import signal
import sys

import numpy as np
import pytest

from tests.helpers import (
    DATA,
    DEMO,
    STORED,
    STORED_TRANSFORMER,
    assert_same_arrays,
    latest,
    run_process,
    write_lines,
)
from tests.training import killed_training
from tfaf import Translator, UserError, load_config
from tfaf.training.planning.plan import plan_run
from tfaf.training.planning.splits import find_held_out, find_taught_text
from tfaf.training.run import carry_out

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("without_examples")]

PAIRS = list(dict(DEMO["train"]).items())[:60]
SOURCES = [source for source, _ in PAIRS]
SHORT = {"train.max_steps": 4, "train.warmup_steps": 2, "train.checkpoint_steps": 1}


def own_settings(folder, **changes):
    """Its `pairs.tsv` has the first 40 of `PAIRS`, and its `sources.txt` the last 40 sources."""
    write_lines(folder / "pairs.tsv", map("\t".join, PAIRS[:40]))
    write_lines(folder / "sources.txt", SOURCES[20:])
    changes = {key.replace("__", "."): value for key, value in changes.items()}
    (folder / "own.yaml").write_text(json.dumps(SHORT | changes))
    return folder / "own.yaml"


def test_source_text_alone_gives_a_student_and_a_kill_changes_nothing(tfaf, tmp_path, monkeypatch):
    monkeypatch.setattr("tfaf.training.planning.translations.CHUNK", killed_training.CHUNK)
    settings = own_settings(tmp_path, data__monolingual="sources.txt", train__batch_tokens=64)
    teacher = shutil.copytree(STORED_TRANSFORMER, tmp_path / "teacher")
    command = ["distill", f"--config={settings}", f"--teacher={teacher}"]
    output = tfaf(*command, f"--run_dir={tmp_path}/whole")
    assert "measures only agreement" in output
    assert re.search(r"teacher +100\.00 +[\d.]+ +[\d.]+ +CTranslate2, \w+\nstudent ", output)

    run = tmp_path / "run"
    for moment, call in (("after a chunk", 2), ("after a step", 4)):
        program = [sys.executable, killed_training.__file__, moment, call]
        killed = run_process([*program, *command, f"--run_dir={run}"])
        assert killed.returncode == -signal.SIGKILL, killed.stderr
        if moment == "after a chunk":
            with (run / "translations.tsv").open("ab") as file:
                file.write(b"A whole line\tof a cut chunk\nand half a li")
    assert "has 8 sentences to translate" in killed.stderr
    shutil.rmtree(teacher)
    assert carry_out(plan_run(run, None)).trained
    assert_same_arrays(latest(run).arrays, latest(tmp_path / "whole").arrays)
    assert not list(tmp_path.rglob("*.partial"))

    write_lines(tmp_path / "sources.txt", SOURCES)
    assert "data.monolingual is not what it started with" in tfaf(
        "distill", f"--run_dir={run}", fails=True
    )


def test_a_cut_student_is_its_teacher_with_fewer_layers_and_tokens(tmp_path):
    teacher, run = DATA / "format-3" / "mbart", tmp_path / "run"
    whole = Translator.load(teacher)
    changes = {"model__decoder_layers": 1, "student__vocab_size": 44}
    changes |= {"student__targets": "references", "train__method": "distillation"}
    settings = own_settings(tmp_path, data__train__tsv="pairs.tsv", data__holdout=0, **changes)
    carry_out(plan_run(run, settings, (), teacher, distills=True))

    trimmed = Translator.load(f"{run}:pretrain")
    assert trimmed.tokenizers.target.size == 44 < whole.tokenizers.target.size
    kept = list(map(whole.vocabularies.target.tokens.index, trimmed.vocabularies.target.tokens))
    ids = np.array([[10, 20, 30, 3]])
    expected = whole.network((np.take(kept, ids),) * 2).numpy()[..., kept]
    np.testing.assert_allclose(trimmed.network((ids, ids)), expected, atol=1e-5)

    student, given = (latest(run).arrays, latest(run, "pretrain").arrays)
    own = [name for name in student if name.startswith("student/")]
    assert len(own) < len(given)
    for name in own:
        if name.startswith("student/encoder/"):
            np.testing.assert_array_equal(student[name], given[name])
        elif name.endswith("kernel"):
            change = np.abs(student[name] - given[name]).max()
            assert 0 < change < 0.05 * given[name].std(), name
    Translator.load(run).export(tmp_path / "export")  # It checks its own translations.

    # Trimming gave the source prefix other ids, which must not keep the same command from resuming.
    assert list(trimmed.network.source_prefix_ids) != list(whole.network.source_prefix_ids)
    assert carry_out(plan_run(run, settings, ["train.max_steps=5"], teacher, distills=True)).trained


def test_a_recurrent_teacher_gets_a_new_student_that_never_sees_the_dev_set(tmp_path):
    data = {"data__train__tsv": "pairs.tsv", "data__monolingual": ["sources.txt"]}
    model = {"model__embedding_size": 8, "model__encoder_layers": 1, "train__method": "aaf"}
    settings, run = own_settings(tmp_path, data__holdout=10, **data, **model), tmp_path / "run"
    plan = plan_run(run, settings, (), STORED / "subwords", distills=True)
    assert (plan.preset, list(plan.warnings())) == ("student_new", [])
    carry_out(plan)
    dev = set(find_held_out(plan.config, run)["dev"].pairs())
    own, taught = (set(each.pairs()) for each in find_taught_text(plan.config, run, True).corpora())
    assert own == set(PAIRS[:40]) - dev
    assert {source for source, _ in taught} == set(SOURCES) - {source for source, _ in dev}
    assert Translator.load(run).network.settings.embedding_size == 8


def test_any_preset_can_describe_a_new_student(tmp_path):
    plan = plan_run(tmp_path, "transformer_tiny", (), STORED / "subwords", distills=True)
    assert plan.config.student == load_config("student_new").student
    assert (plan.phases.main.epochs, plan.config.model.decoder_layers) == (32, 4)
    assert plan.phases.main.learning_rate(0, 999) == plan.config.train.learning_rate


def test_the_rate_rises_and_then_falls_evenly(tmp_path):
    changes = {"train.max_steps": 6, "train.warmup_steps": 2, "train.learning_rate": 4}
    main = plan_run(tmp_path, None, changes, STORED_TRANSFORMER, distills=True).phases.main
    assert [main.learning_rate(0, step) for step in range(6)] == [2, 4, 4, 3, 2, 1]


@pytest.mark.parametrize(
    ("preset", "changes", "teacher", "message"),
    [
        (None, [], None, "--teacher is missing"),
        (None, [], STORED_TRANSFORMER, "there is no training data.*data.monolingual"),
        (None, ["data.monolingual=gone.txt"], STORED_TRANSFORMER, "gone.txt"),
        (None, ["model.heads=1"], STORED_TRANSFORMER, "your own model.heads, or.*student_new"),
        ("student", [], STORED / "words", "only a Transformer can be cut"),
    ],
)
def test_refusals_write_nothing(preset, changes, teacher, message, tmp_path):
    with pytest.raises(UserError, match=message):
        carry_out(plan_run(tmp_path / "run", preset, changes, teacher, distills=True))
    assert not (tmp_path / "run").exists()


def test_monolingual_text_is_refused_without_a_teacher(tmp_path):
    with pytest.raises(UserError, match="need a teacher"):
        plan_run(tmp_path, "small", ["data.monolingual=sources.txt"])
