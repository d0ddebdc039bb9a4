import json
import re
import shutil
from unittest.mock import Mock

import pytest

from tests.helpers import (
    DEMO,
    FORMAT_1,
    STORED,
    STORED_TRANSFORMER,
    assert_same_arrays,
    hparams_of,
    latest,
    log_rows,
    scalars_of,
    write_lines,
)
from tfaf.evaluation.metrics import Evaluator
from tfaf.experiment import runner
from tfaf.storage.run import RunDirectory
from tfaf.training.planning import translations

pytestmark = pytest.mark.integration

OLD = FORMAT_1 / "study"
PAIRS = {"source": str(OLD / "t.en"), "target": str(OLD / "t.fr")}
LATER_PARTS = "|normalised:nfc+spaces|search:plain"


def written(folder, pattern):
    return {path: path.stat().st_mtime_ns for path in folder.rglob(pattern)}


def summary_of(study):
    return json.loads((study / "report.json").read_text())


def assert_holds(new, old):
    """Everything in `old` is in `new`. A release may draw other samples for pairwise BLEU."""
    if isinstance(old, dict) and "pairwise_bleu" in old:
        old = old | {"pairwise_bleu": new["pairwise_bleu"]}
    if isinstance(old, dict) and "signature" in old:  # It has since come to say more.
        old = old | {"signature": old["signature"].removesuffix(LATER_PARTS) + LATER_PARTS}
    if isinstance(old, dict | list):
        for key in old if isinstance(old, dict) else range(len(old)):
            assert_holds(new[key], old[key])
    else:
        assert new == (pytest.approx(old, rel=1e-4) if isinstance(old, float) else old)


def test_a_released_study_is_extended_and_then_scored_on_a_new_set(tfaf, tmp_path, monkeypatch):
    study = shutil.copytree(OLD, tmp_path / "study")
    command, checkpoints = ["experiment", f"--run_dir={study}"], written(study, "*.npz")
    printed = tfaf(*command, "--set=experiment.gamma_values=[1,0.5]")
    assert checkpoints.items() < written(study, "*.npz").items()
    extended = summary_of(study)
    assert list(extended["arms"]) == ["teacher", "tf", "aaf-k1.5", "aaf-k1.5-gamma0.5"]
    assert_holds(extended, summary_of(OLD))
    assert extended.pop("command").endswith("'--set=experiment.gamma_values=[1,0.5]'")
    pictures = re.findall(r"\((\w+\.png)\)", printed)
    assert len(pictures) == 7
    assert all((study / name).stat().st_size > 1000 for name in pictures)

    row = study / "tensorboard/seed-1/aaf-k1.5-gamma0.5"
    assert hparams_of(row).items() >= {"arm": row.name, "forcing.gamma": 0.5, "seed": 1}.items()
    assert list(scalars_of(row, "dev/bleu")) == list(scalars_of(row, "dev/chrf")) == [0]

    control, student = study / "seed-1/tf", study / "seed-1/aaf-k1.5-gamma0.5"
    assert_same_arrays(latest(control, "pretrain").arrays, latest(student, "pretrain").arrays)
    assert log_rows(student)[0]["learning_rate"] == log_rows(control)[0]["learning_rate"]
    assert log_rows(student)[0]["gamma"] == 0.5

    scored, evaluate, checkpoints = [], Evaluator.evaluate, written(study, "*.npz")

    def watched(self, held_out, *arguments, **options):
        scored.append(held_out.sources)
        return evaluate(self, held_out, *arguments, **options)

    monkeypatch.setattr(Evaluator, "evaluate", watched)
    other = write_lines(tmp_path / "other.tsv", ["d c b a\tz y x w"])
    unread = "--set=scheduled_sampling.half_life=7"
    tfaf(*command, f"--set=data.extra_tests.other.tsv={other}", unread)
    assert scored == [["d c b a"]] * 4
    assert written(study, "*.npz") == checkpoints
    assert_holds(summary_of(study), extended)
    assert (study / "translations/other/seed-1/tf.txt").read_text().count("\n") == 1

    stored = (study / "config.yaml").read_text()
    assert "forcing.epsilon was" in tfaf(*command, "--set=forcing.epsilon=0.1", fails=True)
    assert (study / "config.yaml").read_text() == stored
    teacher = f"--teacher={STORED / 'words'}"
    assert "did not start with the weights" in tfaf(*command, teacher, fails=True)


def test_a_given_teacher_starts_the_arms_and_a_cut_study_resumes(tfaf, tmp_path, monkeypatch):
    teacher, study = shutil.copytree(OLD / "seed-1/teacher", tmp_path / "t"), tmp_path / "study"
    own_network = {"train.method": "tf", "model.decoder_size": 3}
    settings = {
        "extends": "demo",
        "data": {"corpus": None, "train": PAIRS, "holdout": 1, "test": PAIRS},
        "train": {"pretrain_epochs": 1, "epochs": 1, "learning_rate": 1e-6, "keep": "best"},
        "experiment": {"methods": [], "arms": {"wider": own_network}, "seeds": [4], "samples": 2},
    }
    (tmp_path / "study.yaml").write_text(json.dumps(settings))
    command = ["experiment", f"--config={tmp_path}/study.yaml", f"--run_dir={study}"]

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(AssertionError, match="interrupted"):
        patch.setattr(runner, "_score", interrupt)
        tfaf(*command, f"--teacher={teacher}")
    checkpoints = written(study, "*.npz")
    shutil.rmtree(teacher)
    printed = tfaf(*command, f"--teacher={teacher}")
    assert checkpoints.items() < written(study, "*.npz").items()
    assert "All seeds share one teacher" in printed
    assert "model.decoder_size=3 |  |  | its own pretraining |" in printed

    given = latest(OLD / "seed-1/teacher", "pretrain").weights().arrays
    assert_same_arrays(latest(study / "seed-4/tf").weights().arrays, given, 1e-4)
    wider = RunDirectory(study / "seed-4/wider")
    assert wider.trained_phases() == ["pretrain", "main"]
    assert wider.config().data.holdout_seed == 1
    assert list(summary_of(study)["arms"]) == ["teacher", "tf", "wider"]


def test_students_keep_their_shapes_and_share_the_translations(tfaf, tmp_path, monkeypatch):
    narrow = {"student.kind": "new", "model.embedding_size": 4, "model.heads": 1}
    settings = {
        "extends": "student",
        "data": {
            "train": PAIRS,
            "dev": PAIRS,
            "monolingual": "sources.txt",
            "exclude_scored": False,
        },
        "student": {"targets": "both"},
        "train": {"max_steps": 1, "lanes": 1},
        "experiment": {"methods": [], "arms": {"narrow": narrow}, "seeds": [1], "samples": 2},
    }
    write_lines(tmp_path / "sources.txt", [source for source, _ in DEMO["train"][:5]])
    (tmp_path / "study.yaml").write_text(json.dumps(settings))
    study = tmp_path / "study"
    command = [f"--config={tmp_path}/study.yaml", f"--run_dir={study}"]
    loading = Mock(wraps=translations.fastest_translator)
    monkeypatch.setattr(translations, "fastest_translator", loading)
    printed = tfaf("experiment", *command, f"--teacher={STORED_TRANSFORMER}")
    assert "| a cut of the teacher |" in printed
    assert "| random weights |" in printed
    assert latest(study / "seed-1/narrow").architectures["student"]["embedding_size"] == 4
    assert loading.call_count == 1
    first, second = (path.read_text() for path in study.rglob("translations.tsv"))
    assert first == second
