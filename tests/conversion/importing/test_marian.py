"""Where Marian's own pipeline differs from a plain reading of the published files."""

import json
import shutil

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given
from hypothesis import strategies as st
from sacremoses import MosesPunctNormalizer
from safetensors.numpy import load_file, save_file

from tests.helpers import DATA, assert_same_arrays, write_lines
from tfaf import import_model
from tfaf.config.data import Split
from tfaf.data.extending import extend_vocabularies
from tfaf.data.parallel import ParallelText
from tfaf.storage.run import RunDirectory
from tfaf.text.readers.lines import clean
from tfaf.text.vocabulary.pair import load_tokenizers
from tfaf.text.vocabulary.spans import spans_of_text, word_numbers
from tfaf.text.vocabulary.stored import load_vocabularies
from tfaf.text.vocabulary.trimming import trimmed

MARIAN = DATA / "published/marian-separate"  # From English to French.
PLAIN = ["'", '"', "-", ".", ",", "(", ")", ":", "%", "5"]
LINES = st.lists(st.sampled_from([*PLAIN, *"’‘“”„«»–—…´`;٥  ", "the", "le", "t"]), max_size=12)


def arrays_of(run):
    return RunDirectory(run).checkpoints("pretrain").weights("latest").arrays


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return RunDirectory(import_model(MARIAN, tmp_path_factory.mktemp("run")))


@pytest.fixture(scope="module")
def tokenizers(run, tmp_path_factory):
    """The tiny model's, once they can spell plain punctuation, so that no mark hides in <unk>."""
    old = load_vocabularies(run.vocabulary, run.config().text)
    folder = tmp_path_factory.mktemp("grown")
    sides = [write_lines(folder / side, PLAIN) for side in "st"]
    text = ParallelText(Split(source=sides[0], target=sides[1]))
    grown = extend_vocabularies(old, run.config(), text)
    grown.target.listed.rewrites = old.target.listed.rewrites
    for side, vocabulary in grown._asdict().items():
        vocabulary.save(folder, side)
    return load_tokenizers(folder, run.config().text)


@given(LINES.map("".join).map(clean))
@example("don’t “the”, 5 % (le) — t…")
@example('le," t..." le')
def test_punctuation_is_normalised_as_by_moses_in_and_outside_the_graph(tokenizers, line):
    for tokenizer, language in zip(tokenizers, ("en", "fr"), strict=True):
        vocabulary, plain = tokenizer.vocabulary, MosesPunctNormalizer(language).normalize(line)
        pieces = vocabulary.processor.encode(plain, out_type=str)
        expected = [vocabulary.ids_of_pieces.get(piece, 1) for piece in pieces]
        assert vocabulary.encode([line]).values.tolist() == expected
        assert tokenizer.encode(tf.constant([line])).to_list() == [expected]
        spans = spans_of_text(vocabulary, line)
        assert len(spans) == len(expected) and (np.diff(spans[:, 0]) >= 0).all()
        assert (spans <= len(line)).all()


def test_offsets_are_those_of_the_text_as_given(tokenizers):
    vocabulary, line = tokenizers.source.vocabulary, "a…a—a ( ’ ) 5 % ''t"
    ids, spans = vocabulary.encode([line]), spans_of_text(vocabulary, line)
    marks = [
        (vocabulary.tokens[index].strip("▁"), line[start:end], word)
        for index, (start, end), word in zip(
            ids.values, spans, word_numbers(line, spans), strict=True
        )
        if vocabulary.tokens[index] != "▁"
    ]
    assert marks == [
        *[("a", "a", 0), *[(".", "…", 0)] * 3, ("a", "a", 0), ("-", "—", 0), ("a", "a", 0)],
        *[("(", "(", 1), ("'", "’", 2), (")", ")", 3), ("5", "5", 4), ("%", "%", 5)],
        *[('"', "''", 6), ("t", "t", 6)],
    ]
    merged_and_split = "a—a 5 % t :"
    assert word_numbers(merged_and_split, spans_of_text(vocabulary, merged_and_split))[-1] == 4


def test_a_student_keeps_the_rules_and_a_fine_tune_writes_the_users_marks(run, tmp_path):
    old = load_vocabularies(run.vocabulary, run.config().text)
    assert trimmed(old.source, np.arange(10)).prepared(["don’t"]) == ["don't"]
    sides = [write_lines(tmp_path / side, ["« l’a »"]) for side in "st"]
    text = ParallelText(Split(source=sides[0], target=sides[1]))
    grown = extend_vocabularies(old, run.config(), text)
    read = [each.decode(each.encode(["« l’a »"]).values) for each in grown]
    assert read == ['" l\'a "', "« l’a »"]


def test_a_model_that_writes_typographic_marks_is_scored_on_them(tmp_path):
    folder = shutil.copytree(MARIAN, tmp_path / "model")
    ids = json.loads((folder / "target_vocab.json").read_bytes())
    ids["«"] = ids.pop("a")
    (folder / "target_vocab.json").write_text(json.dumps(ids))
    run = RunDirectory(import_model(folder, tmp_path / "run"))
    source, target = load_vocabularies(run.vocabulary, run.config().text)
    assert (source.prepared(["«"]), target.prepared(["«"])) == (['"'], ["«"])


def test_a_released_import_reads_and_is_stored_as_before():
    run = RunDirectory(DATA / "format-3/marian")
    source, _ = load_vocabularies(run.vocabulary, run.config().text)
    assert source.prepared(["don’t"]) == ["don’t"]
    assert source.serialize().endswith((run.vocabulary / "source.tokens.json").read_bytes())


@pytest.mark.parametrize("stale", ["lm_head.weight", "model.decoder.embed_tokens.weight"])
def test_a_stale_copy_of_a_tied_table_is_left_out(stale, tmp_path, caplog):
    folder = shutil.copytree(DATA / "published/marian", tmp_path / "model")
    tensors = load_file(folder / "model.safetensors")
    expected = arrays_of(import_model(folder, tmp_path / "plain", target_language="fra"))
    save_file(tensors | {stale: tensors["model.shared.weight"] + 1}, folder / "model.safetensors")
    run = import_model(folder, tmp_path / "stale", target_language="fra")
    assert_same_arrays(arrays_of(run), expected)
    assert ("tie_word_embeddings" in caplog.text) == (stale == "lm_head.weight")
