import csv
import shutil

import pytest

from tests.helpers import DEMO, STORED, write_lines
from tfaf import UserError, load_config
from tfaf.data.filtering import find_noise
from tfaf.training.planning.splits import find_split, find_training_text, record_selection

GOOD = list(dict.fromkeys(DEMO["train"]))[:60]
NOISE = {
    ("Left as it was.", "left as it was."): "copy",
    ("Nothing follows.", ""): "empty side",
    ("The cat.", "Le chat noir trouve la clé, " * 4 + "et puis il dort."): "length ratio",
}


def settings(folder, pairs, **data):
    path = write_lines(folder / "pairs.tsv", map("\t".join, pairs))
    return {"data": {"train": {"tsv": path}, "filter": True, **data}}


def test_prepare_writes_what_it_dropped_and_why(tfaf, tmp_path):
    path = settings(tmp_path, [*GOOD, *NOISE])["data"]["train"]["tsv"]
    flags = f"--set=data.train.tsv={path}", "--set=data.filter=true"
    output = tfaf("prepare", *flags, f"--rejected={tmp_path}/rejected.tsv")
    assert "filtered out 1 copies, 1 pairs for their length ratio and 0 unlikely" in output
    with open(tmp_path / "rejected.tsv", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, dialect="excel-tab"))
    assert {(row["source"], row["target"]): row["reason"] for row in rows} == NOISE
    assert [row["number"] for row in rows] == ["61", "62", "63"]


def test_a_dropped_sentence_is_no_formula(tfaf, tmp_path):
    path = settings(tmp_path, [*GOOD, ("=1+1", "=1+1")])["data"]["train"]["tsv"]
    flags = f"--set=data.train.tsv={path}", "--set=data.filter=true", "--rejected=-"
    assert "\t61\t'=1+1\t'=1+1\n" in tfaf("prepare", *flags, "--set=text.tokenizer=whitespace")


def test_the_dev_set_is_drawn_from_what_is_left(tmp_path):
    copies = [(f"Copy {number}.",) * 2 for number in range(200)]
    config = load_config("small", settings(tmp_path, [*copies, *GOOD], holdout=20))
    assert set(find_split(config, "dev").pairs()) < set(GOOD)
    with pytest.raises(UserError, match="leaves no training pair: 200 are copies"):
        find_training_text(load_config("small", settings(tmp_path, copies))).fingerprint()


def test_lengths_are_judged_against_the_corpus():
    pairs = [("x" * 4 * length, "字" * length) for length in range(5, 40)]
    assert find_noise([*pairs, ("x" * 80, "字" * 80)])[1].tolist() == [False] * len(pairs) + [True]


def test_a_model_drops_mismatched_pairs_and_a_run_needs_it_only_once(tmp_path):
    model = shutil.copytree(STORED / "subwords", tmp_path / "model")
    mismatched = [(GOOD[row][0], GOOD[row + 1][1]) for row in range(20)]
    data = {"holdout": 0, "filter_model": model, "filter_confidence": 0.2}
    config = load_config("small", settings(tmp_path, [*GOOD, *mismatched], **data))
    kept = set(find_training_text(config).pairs())
    assert len(kept & set(GOOD)) >= 54
    assert len(kept & set(mismatched)) <= 4
    record_selection(config, tmp_path, resumes=False)
    shutil.rmtree(model)
    assert set(find_training_text(config, tmp_path).pairs()) == kept
