"""What leaves the training text by default, and what stays by being split."""

import numpy as np

from tests.helpers import DEMO, learnt_vocabularies, write_lines
from tfaf import load_config
from tfaf.config.data import Split
from tfaf.data.encoded import EncodedCorpus, encode_corpus
from tfaf.data.parallel import ParallelText
from tfaf.data.statistics import find_misalignment
from tfaf.text.preparation import Preparation
from tfaf.training.planning.splits import find_split, find_training_text

PAIRS = list(dict(DEMO["train"][:60]).items())


def table(path, pairs):
    return write_lines(path, map("\t".join, pairs))


def test_a_scored_pair_is_not_trained_on_in_any_spacing_or_case(tmp_path, tfaf):
    scored = [("He took the book.", "Kitabı aldı."), ("It is good.", "İyi.")]
    leaks = [("He took the book .", "Kitabı aldı ."), ("IT IS GOOD.", "İYİ.")]
    files = {
        "data.train.file": table(tmp_path / "train.tsv", PAIRS + leaks),
        "data.test.file": table(tmp_path / "test.tsv", scored[:1]),
        "data.extra_tests.news.file": table(tmp_path / "news.tsv", scored[1:]),
        "data.holdout": 0,
    }
    assert list(find_training_text(load_config("small", files)).pairs()) == PAIRS
    assert list(find_training_text(load_config("paper", files)).pairs()) == PAIRS + leaks
    printed = tfaf("prepare", *(f"--set={key}={value}" for key, value in files.items()))
    assert "2 that are in the dev or test set" in printed


def test_nor_is_a_pair_that_was_set_aside(tmp_path):
    twins = [(source.upper().replace(".", " ."), target) for source, target in PAIRS]
    config = load_config("small", {"data.train.file": table(tmp_path / "a.tsv", PAIRS + twins)})
    held_out = {target for _, target in find_split(config, "dev").pairs()}
    assert held_out
    assert held_out.isdisjoint(target for _, target in find_training_text(config).pairs())


def test_a_long_pair_is_split_where_its_sides_agree_and_a_loss_is_warned_of(tmp_path, caplog):
    vocabularies = learnt_vocabularies(PAIRS)
    agreeing = tuple(" ".join(side) for side in zip(*PAIRS[:9], strict=True))
    uneven = (agreeing[0], f"{agreeing[1]} {PAIRS[9][1]}")
    text = ParallelText(Split(tsv=table(tmp_path / "a.tsv", [agreeing, uneven])))
    encode_corpus(text, Preparation(vocabularies), 40, tmp_path / "ids", splits_long=True)
    corpus = EncodedCorpus(tmp_path / "ids")
    assert (corpus.counts.kept, corpus.counts.too_long) == (9, 1)
    found = [
        [v.decode(s[row][:-1].tolist()) for v, s in zip(vocabularies, corpus.sides, strict=True)]
        for row in (0, 8)
    ]
    assert found == [list(PAIRS[0]), list(PAIRS[8])]
    corpus.counts.warn_of_long_pairs()
    assert "10% of the training pairs" in caplog.text and "data.max_length" in caplog.text


def test_untranslated_lines_are_no_slip_and_hide_none():
    lengths = np.random.default_rng(0).integers(10, 200, 600)
    characters = np.stack([lengths, lengths], axis=1)
    characters[100:300, 1] = 0
    assert find_misalignment(characters) is None
    characters[400:, 1] = np.roll(lengths[400:], 1)
    assert find_misalignment(characters) == 401
