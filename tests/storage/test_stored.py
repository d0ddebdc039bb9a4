"""What a release has stored must open in every later one."""

import json
import shutil

import pytest
import tensorflow as tf

from tests.helpers import DATA, STORED, latest, log_rows, write_lines
from tfaf import Translator, UserError, load_config, train
from tfaf.config.search_options import PLAIN
from tfaf.storage.formats import FORMAT
from tfaf.storage.migrations import completed_fingerprints
from tfaf.training.planning.settings import config_for
from tfaf.training.planning.splits import find_training_text

pytestmark = pytest.mark.integration

RECORDED = {
    path.parent.name: json.loads(path.read_text(encoding="utf-8"))
    for path in sorted(DATA.glob("format-*/translations.json"))
}
RESUMED = json.loads((DATA / "resumed.json").read_text(encoding="utf-8"))


def assert_translates(model, sources, expected):
    found = [row[0] for row in Translator.load(model).search(sources, protect=False, **PLAIN)]
    texts, scores = zip(*expected, strict=True)
    assert tuple(each.text for each in found) == texts
    assert [each.score for each in found] == pytest.approx(scores, abs=1e-3)


def test_each_format_has_an_example():
    assert list(RECORDED) == [f"format-{number}" for number in range(1, FORMAT + 1)]


@pytest.mark.parametrize(
    ("folder", "name"),
    [(folder, name) for folder in RECORDED for name in RECORDED[folder]["models"]],
)
def test_a_stored_model_gives_the_translations_that_it_gave(folder, name):
    recorded = RECORDED[folder]
    assert_translates(DATA / folder / name, recorded["sources"], recorded["models"][name])


@pytest.mark.parametrize("name", RESUMED["models"])
def test_a_stored_run_trains_further_as_it_did_in_its_last_release(name, tmp_path):
    run = shutil.copytree(DATA / name, tmp_path / "run")
    before = latest(run).progress
    changes = {"train.epochs": before.epoch + 1, "train.max_steps": before.step + 2}
    changes["train.lanes"] = 1  # Each lane is traced by itself.
    assert train(config_for(run, None, changes), run).trained
    assert latest(run).arrays["adam/iterations"] == before.step + 2
    assert log_rows(run)[:-2] == log_rows(DATA / name)
    assert_translates(f"{run}:main:latest", RESUMED["sources"], RESUMED["models"][name])


def test_a_ctranslate2_export_of_format_2_is_not_repaired():
    assert not Translator.load(DATA / "format-2/ctranslate2").config.search.repair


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


def test_a_stored_run_and_its_export_carry_names():
    line = "My sister sees Nakamura."
    served = tf.saved_model.load(str(STORED / "names-export/1")).signatures["serving_default"]
    assert "Nakamura" in Translator.load(STORED / "names").translate([line])[0]
    assert b"Nakamura" in served(text=tf.constant([line]))["translation"].numpy()[0]


def test_a_run_that_hashed_its_masked_text_still_knows_that_text(tmp_path):
    pairs = [
        "1 <b>cat</b> has %s [2]\t%s : 1 chat [2] {a}",
        "SO I SAID. GO\tALORS İ. VA",
        "@me\t@me",
    ]
    released = "69737a4456ff310ef95fe7e9cbaa71ad457f8e68539380c4d0f6c837f7c6d24e"  # From format 4.
    config = load_config("small", {"data.train.tsv": tmp_path / "a", "data.holdout": 0})
    for lines, is_known in ((pairs, True), (pairs[1:], False)):
        write_lines(tmp_path / "a", lines)
        text = find_training_text(config)
        now = {"data.train": text.fingerprint()}
        assert (
            completed_fingerprints({"data.train": released}, now, config, str, text) == now
        ) == is_known


def test_a_stored_run_and_its_export_know_their_spelling():
    run, line = DATA / "format-5/spelling", "my sister sees 47 m+k+."
    served = tf.saved_model.load(str(run.with_name("export") / "1")).signatures["serving_default"]
    expected = "Ma sœur voit ४७ choses |"
    assert Translator.load(run).translate([line]) == [expected]
    assert served(text=tf.constant([line]))["translation"].numpy()[0].decode() == expected


def test_a_stored_run_knows_its_directions_and_their_rewards():
    translator = Translator.load(DATA / "format-5/directions")
    assert list(map(str, translator.directions)) == ["en-shp", "en-fr", "en-hch"]
    assert translator.rewards == (1.2, 0.2, 0.1, 0.1, 0.0, False, False)
    own, other = (translator.in_direction("en", e).vocabularies.target for e in ("shp", "hch"))
    assert own.model != other.model and own.spelling.language == "shp"
