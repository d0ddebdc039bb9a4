"""Vocabularies whose ids come from a list, on the tiny Marian model's."""

import shutil

import pytest
import tensorflow as tf

from tests.helpers import DATA, write_lines
from tfaf import UserError, import_model
from tfaf.config.data import Split
from tfaf.data.extending import extend_vocabularies
from tfaf.data.parallel import ParallelText
from tfaf.storage.run import RunDirectory
from tfaf.text.tokens import UNKNOWN_ID
from tfaf.text.vocabulary.pair import Tokenizers, load_tokenizers


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return RunDirectory(import_model(DATA / "published/marian", folder, target_language="fra"))


def test_it_grows_by_what_either_side_needs_and_old_ids_stay(run, tmp_path):
    """SentencePiece knows `y` and the list does not. Only the list knows the source's `ué`."""
    old, lines = load_tokenizers(run.vocabulary, run.config().text), ["the key ué ŋŋ", "le cœur"]
    sides = [write_lines(tmp_path / name, [line]) for name, line in zip("st", lines, strict=True)]
    text = ParallelText(Split(source=sides[0], target=sides[1]))
    Tokenizers.of(extend_vocabularies(old.vocabularies, run.config(), text)).save(
        tmp_path / "grown"
    )
    grown = load_tokenizers(tmp_path / "grown", run.config().text)
    for before, after, line in zip(old, grown, lines, strict=True):
        assert UNKNOWN_ID in before.vocabulary.encode([line]).values
        assert after.vocabulary.tokens == (*before.vocabulary.tokens, "y", "ŋ", "œ")
        assert after.vocabulary.opening == before.vocabulary.opening
        assert after.decode(after.encode(tf.constant([line])))[0] == line
        assert after.vocabulary.decode(after.vocabulary.encode([line]).values) == line


def test_a_language_is_never_read_from_text_or_written(run):
    source, target = load_tokenizers(run.vocabulary, run.config().text)
    (language,) = source.vocabulary.opening
    assert source.token(language) == ">>fra<<"
    assert language not in source.vocabulary.encode([">>fra<<"]).values
    assert language in target.never_produced
    ids = [language, *source.vocabulary.encode(["the ŋ cat"]).values]
    assert target.vocabulary.decode(ids) == "the ⁇ cat"
    assert target.decode(tf.ragged.constant([ids, []], tf.int32)).numpy().tolist() == [
        "the ⁇ cat".encode(),
        b"",
    ]
    assert target.vocabulary.decode([]) == ""


def test_a_cut_list_is_called_cut(run, tmp_path):
    folder = shutil.copytree(run.vocabulary, tmp_path / "vocabulary")
    (folder / "target.tokens.json").write_text('{"tokens": ["<pad>",')
    with pytest.raises(UserError, match=r"target\.tokens\.json is cut"):
        load_tokenizers(folder, run.config().text)
