"""What a release has stored must open in every later one."""

import json
import shutil

import pytest

from tests.helpers import DATA, STORED, STORED_TRANSFORMER, latest, log_rows
from tfaf import Translator, UserError, train
from tfaf.config.search_options import PLAIN
from tfaf.storage.formats import FORMAT
from tfaf.training.planning.settings import config_for

RECORDED = {
    path.parent.name: json.loads(path.read_text(encoding="utf-8"))
    for path in sorted(DATA.glob("format-*/translations.json"))
}


def test_each_format_has_an_example():
    assert list(RECORDED) == [f"format-{number}" for number in range(1, FORMAT + 1)]


@pytest.mark.parametrize(
    ("folder", "name"),
    [(folder, name) for folder in RECORDED for name in RECORDED[folder]["models"]],
)
def test_a_stored_model_gives_the_translations_that_it_gave(folder, name):
    recorded = RECORDED[folder]
    translator = Translator.load(DATA / folder / name)
    found = [row[0] for row in translator.search(recorded["sources"], protect=False, **PLAIN)]
    texts, scores = zip(*recorded["models"][name], strict=True)
    assert tuple(each.text for each in found) == texts
    assert [each.score for each in found] == pytest.approx(scores, abs=1e-3)


@pytest.mark.parametrize("stored", [STORED / "words", STORED / "subwords", STORED_TRANSFORMER])
def test_a_stored_run_can_be_trained_further(stored, tmp_path):
    run = shutil.copytree(stored, tmp_path / "run")
    before = latest(run).progress
    changes = {"train.epochs": before.epoch + 1, "train.max_steps": before.step + 2}
    changes["train.lanes"] = 1  # Each lane is traced by itself.
    assert train(config_for(run, "demo", changes), run).trained
    assert latest(run).arrays["adam/iterations"] == before.step + 2
    assert log_rows(run)[:-2] == log_rows(stored)
    assert log_rows(run)[-1]["dev_bleu"] > before.milestones[-1][1] - 10


@pytest.mark.parametrize(
    ("name", "manifest"), [("words", "run.json"), ("export", "1/assets.extra/export.json")]
)
def test_a_newer_format_is_refused(name, manifest, tmp_path):
    folder = shutil.copytree(STORED / name, tmp_path / name)
    (folder / manifest).write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(UserError, match=f"format {FORMAT + 1}.*upgrade tfaf"):
        Translator.load(folder)


@pytest.mark.parametrize("name", ["missing", "words:main:newest", "export:main"])
def test_a_bad_name_is_refused(name):
    with pytest.raises(UserError, match="export"):
        Translator.load(f"{STORED}/{name}")
