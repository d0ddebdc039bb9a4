"""The settings that a folder goes on under. Nothing here trains."""

import dataclasses
import shutil
import zipfile

import numpy as np
import pytest

from tests.helpers import STORED, tiny_settings, write_lines
from tfaf import UserError, load_config
from tfaf.config import dump_config, override
from tfaf.storage.checkpoints import Checkpoint, Progress, Weights
from tfaf.storage.names import find_model
from tfaf.storage.run import RunDirectory, RunManifest
from tfaf.training.planning.plan import plan_run
from tfaf.training.planning.settings import config_for, preset_behind, require_same_settings


def save(run, phase, **progress):
    progress = Progress(**{"step": 2, **progress})
    run.checkpoints(phase).save(Checkpoint(progress, {"student": {}}, {"student/w": np.ones(1)}))


def begun(folder, config, phases=("pretrain",), preset=None):
    run = RunDirectory(folder)
    run.describe(config, RunManifest(preset=preset))
    for phase in phases:
        save(run, phase)
    return run


def test_a_run_goes_on_after_its_preset_has_changed(tmp_path):
    first = load_config("demo", ["train.learning_rate=0.123", "model.decoder_size=7"])
    run = begun(tmp_path / "run", first, preset="demo")
    own = write_lines(tmp_path / "own.yaml", ["extends: demo", "train: {epochs: 9}"])
    assert preset_behind(own) == "demo"
    assert config_for(run.path, "demo") == config_for(run.path, None) == first
    assert config_for(run.path, own, ["seed=4"]) == override(first, ["train.epochs=9", "seed=4"])
    with pytest.raises(UserError, match="began with the preset demo, not with paper"):
        config_for(run.path, "paper")


def test_a_format_1_run_goes_on_under_its_preset_but_not_under_another_corpus(format_1_run):
    assert config_for(format_1_run, "demo") == RunDirectory(format_1_run).config()
    with pytest.raises(UserError, match="did not begin with the corpus of multi30k_enfr"):
        config_for(format_1_run, "multi30k_enfr")
    assert config_for(format_1_run, "multi30k_enfr", ["data.corpus=demo"]).data.corpus == "demo"


def test_a_run_that_has_not_begun_takes_the_preset_as_it_is(tmp_path):
    run = begun(tmp_path, load_config("paper", ["seed=9"]), phases=(), preset="paper")
    assert config_for(run.path, "demo") == load_config("demo")


def test_a_study_goes_on_under_its_stored_settings(tmp_path):
    first = load_config("demo", ["train.learning_rate=0.123"])
    (tmp_path / "experiment.json").write_text('{"format": 1}')
    (tmp_path / "config.yaml").write_text(dump_config(first))
    assert config_for(tmp_path, "demo", ["train.epochs=7"]) == override(first, ["train.epochs=7"])


@pytest.mark.parametrize(
    ("phases", "change", "is_free"),
    [
        (["pretrain"], "forcing.gamma=0.5", True),
        (["pretrain"], "train.pretrain_epochs=99", True),
        (["pretrain"], "train.learning_rate=0.5", False),
        (["pretrain", "main"], "forcing.gamma=0.5", False),
        (["pretrain", "main"], "train.method=tf", False),
        (["pretrain", "main"], "scheduled_sampling.floor=0.5", True),
        (["pretrain", "main"], "train.keep=best", True),
        ([], "train.batch_size=3", True),
        ([], "text.lowercase=true", False),
    ],
)
def test_only_what_shaped_the_weights_is_fixed(phases, change, is_free, tmp_path):
    first = load_config("demo", ["text.source_language=en", "text.target_language=fr"])
    run = begun(tmp_path, first, phases)
    plan = plan_run(run.path, None, [change])
    trained = [phase for phase in plan.phases if phase.name in phases]
    if is_free:
        require_same_settings(run, plan.config, trained)
    else:
        with pytest.raises(UserError, match=f"{change.split('=')[0]} was"):
            require_same_settings(run, plan.config, trained)


def test_a_run_finds_its_data_whether_or_not_that_moved_with_it(tmp_path, caplog):
    begun(tmp_path / "a/runs/one", load_config(tiny_settings(tmp_path / "a/data")))
    alone = shutil.copytree(tmp_path / "a/runs/one", tmp_path / "elsewhere")
    assert find_model(alone).config.data.train.source == tmp_path / "a/data/train.en"
    assert config_for(alone, alone / "config.yaml").data.dev.target == tmp_path / "a/data/dev.fr"

    together = shutil.copytree(tmp_path / "a", tmp_path / "b") / "runs/one"
    assert find_model(together).config.data.dev.target == tmp_path / "b/data/dev.fr"
    assert not caplog.text
    write_lines(tmp_path / "b/data/dev.fr", ["autre"])
    find_model(together)
    assert "which differs from" in caplog.text

    shutil.rmtree(tmp_path / "a")
    assert config_for(together, None).data.train.source == tmp_path / "b/data/train.en"
    with pytest.raises(UserError, match=r"--set=data\.train\.source=FILE"):
        config_for(alone, None)


def test_a_format_1_run_keeps_its_absolute_paths(format_1_run, tmp_path):
    run, data = RunDirectory(format_1_run), load_config(tiny_settings(tmp_path / "data")).data
    run.config_path.write_text(dump_config(run.config().model_copy(update={"data": data})))
    moved = shutil.move(format_1_run, tmp_path / "data/moved")
    assert config_for(moved, None).data == data
    renamed = shutil.move(tmp_path / "data", tmp_path / "renamed")
    with pytest.raises(UserError, match="if the data has moved"):
        config_for(renamed / "moved", None)
    found = config_for(renamed / "moved", renamed / "tiny.yaml").data.train.source
    assert found == renamed / "train.en"


@pytest.mark.parametrize(
    ("student", "teacher", "expected"),
    [
        ((30.0, 2.0), (20.0, 1.0), "main:best"),
        ((10.0, 1.0), (15.0, 1.0), "pretrain:best"),
        ((21.0, 1.0), (25.0, 1.0), "pretrain:average"),
        ((25.0, 2.0), (25.0, 1.0), "pretrain:average"),
        ((25.0, 1.0), (25.0, 1.0), "main:best"),
    ],
)
def test_a_run_stands_for_its_best_checkpoint_on_dev(student, teacher, expected, tmp_path):
    config = load_config("demo", ["train.keep=best", "train.teacher_checkpoint=average"])
    run = begun(tmp_path, config)
    save(run, "pretrain", milestones=[(1, 20.0), (2, 19.0)])
    scores = {"milestones": [(2, student[0])], "dev_losses": [(2, student[1])]}
    save(run, "main", **scores, teacher_bleu=teacher[0], teacher_loss=teacher[1])
    assert str(find_model(tmp_path)) == f"{tmp_path}:{expected}"
    for phase in ("main", "pretrain"):
        assert str(find_model(f"{tmp_path}:{phase}")) == f"{tmp_path}:{phase}:best"
    run.describe(override(config, ["train.keep=last"]), RunManifest())
    assert find_model(tmp_path).phase == "main"


@pytest.mark.parametrize("name", ["subwords", "export"])
def test_a_fine_tune_inherits_over_a_preset_and_refuses_the_users_own(name, tmp_path):
    def inheriting(settings, *changes):
        return plan_run(tmp_path, settings, changes, init_from=STORED / name).config

    config = inheriting("paper", "model.dropout=0.4", "text.source_prefix=Hi")
    first = find_model(STORED / name).config
    assert config.model == first.model.model_copy(update={"dropout": 0.4, "context_dropout": 0.2})
    assert config.text == first.text.model_copy(update={"source_prefix": "Hi"})
    assert config.train == load_config("paper").train
    # The preset alone would refuse this width, which it ties to its embeddings.
    assert inheriting("small", "model.decoder_size=24").model.decoder_size == 24
    own = write_lines(tmp_path / "own.yaml", ["extends: small", "model: {cell: gru}"])
    with pytest.raises(UserError, match=r'model\.cell="lstm", text\.lowercase=false'):
        inheriting(own, "text.lowercase=true")


def test_a_missing_first_model_is_refused_unless_the_run_has_its_copy(tmp_path):
    run = begun(tmp_path, load_config("demo"), phases=())
    with pytest.raises(UserError, match="gone is neither"):
        plan_run(run.path, None, init_from="gone")
    with pytest.raises(UserError, match="not both"):
        plan_run(run.path, None, (), STORED / "words", STORED / "words")
    run.describe(
        run.config(), dataclasses.replace(run.manifest(), fingerprints={"--init_from": ""})
    )
    with pytest.raises(UserError, match="give --init_from again"):
        plan_run(run.path, None)
    run.initial.save_given(Weights({}, {"w": np.ones(1)}))
    assert plan_run(run.path, None, init_from="gone").model is None


def test_a_run_never_stands_for_a_teacher_of_another_size(tmp_path):
    config = load_config("demo", ["train.keep=best"])
    run = RunDirectory(tmp_path)
    run.describe(config, RunManifest({"--teacher": ""}))
    larger = {**config.model.model_dump(), "decoder_size": 512}
    run.checkpoints("pretrain").save_given(Weights(larger, {"w": np.ones(1)}))
    with pytest.raises(UserError, match="no main checkpoint"):
        find_model(tmp_path)
    save(run, "main", milestones=[(2, 5.0)], teacher_bleu=30.0)
    assert find_model(tmp_path).phase == find_model(tmp_path, prefer="pretrain").phase == "main"
    later = {"shared_embedding": False, "source_prefix_ids": [], "target_start_ids": []}
    assert find_model(f"{tmp_path}:pretrain").architecture() == larger | later
    run.checkpoints("pretrain").save_given(Weights(config.model.model_dump(), {"w": np.ones(1)}))
    assert find_model(tmp_path).phase == "pretrain"


def test_a_run_on_members_of_an_archive_resumes_and_moves(tmp_path):
    with zipfile.ZipFile(tmp_path / "corpus.zip", "w") as archive:
        archive.writestr("train.tsv", "a\tb\n")
    member = tmp_path / "corpus.zip/train.tsv"
    run = begun(tmp_path / "runs/one", load_config("small", {"data.train.file": member}))
    moved = shutil.copytree(run.path, tmp_path / "far/away/one")
    for folder in (run.path, moved):
        assert config_for(folder, None).data.train.file == member
