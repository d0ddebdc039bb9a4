"""What a release has stored must open in every later one."""

import json
import shutil

import pytest

from tests.helpers import STORED, latest, log_rows
from tfaf import Translator, UserError, train
from tfaf.storage.formats import FORMAT
from tfaf.storage.resuming import config_for

RECORDED = json.loads((STORED / "translations.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", RECORDED["models"])
def test_format_1_gives_the_translations_that_it_gave(name):
    found = [row[0] for row in Translator.load(f"{STORED}/{name}").search(RECORDED["sources"])]
    texts, scores = zip(*RECORDED["models"][name], strict=True)
    assert tuple(each.text for each in found) == texts
    assert [each.score for each in found] == pytest.approx(scores, abs=1e-3)


@pytest.mark.parametrize("name", ["words", "subwords"])
def test_a_format_1_run_can_be_trained_further(name, tmp_path):
    run = shutil.copytree(STORED / name, tmp_path / name)
    before = latest(run).progress
    changes = {"train.epochs": before.epoch + 1, "train.max_steps": before.step + 2}
    assert train(config_for(run, "demo", changes), run).trained
    assert latest(run).arrays["adam/iterations"] == before.step + 2
    assert log_rows(run)[:-2] == log_rows(STORED / name)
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
