"""Tiny random models of each family, against what `transformers` made of the same text."""

import functools
import json
import shutil
from typing import NamedTuple

import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import DATA, write_lines
from tfaf import Translator, import_model, load_config, train
from tfaf.config.search_options import PLAIN, SearchOptions
from tfaf.conversion.importing import run
from tfaf.conversion.importing.family import Languages
from tfaf.conversion.importing.sources import Repository
from tfaf.text.tokens import END_ID, PAD_ID, START_ID
from tfaf.text.vocabulary.tokenizers import close_and_pad

pytestmark = pytest.mark.integration

PUBLISHED = DATA / "published"
FAMILIES = ["marian", "m2m100", "nllb", "mbart", "mt5"]


class Imported(NamedTuple):
    translator: Translator
    expected: dict
    text: tuple  # With the published row of each of our ids.


def read_text(folder):
    expected = json.loads((folder / "expected.json").read_text("utf-8"))
    languages = Languages(*(expected["languages"].get(f"{s}_language") for s in Languages._fields))
    repository = Repository(str(folder))
    return expected, run.family_of(repository).text(repository, languages)


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    @functools.cache
    def family(name):
        expected, text = read_text(PUBLISHED / name)
        folder = tmp_path_factory.mktemp(name)
        import_model(PUBLISHED / name, folder, **expected["languages"])
        return Imported(Translator.load(folder), expected, text)

    return family


def assert_same_ids(expected, text, encoders):
    openings = text.source.vocabulary.opening, ()
    for key, side, encode, opening in zip(
        ("sources", "targets"), text[:2], encoders, openings, strict=True
    ):
        for line, ids in expected[key].items():
            assert [side.rows[index] for index in (*opening, *encode(line), END_ID)] == ids, line


def outside_the_graph(vocabularies):
    return [lambda line, each=each: each.encode([line]).values for each in vocabularies]


def greedy(translator, expected):
    lines, steps = expected["sources"], expected["steps"]
    return list(translator.search(lines, max_output_length=steps, protect=False, **PLAIN))


@pytest.mark.parametrize("name", [*FAMILIES, "marian-separate"])
def test_ids_logits_and_greedy_text(name, imported):
    translator, expected, text = imported(name)
    tokenizers = translator.graph.tokenizers
    assert_same_ids(expected, text, outside_the_graph(tokenizers.vocabularies))
    in_graph = [lambda line, t=t: t.encode(tf.constant([line])).flat_values for t in tokenizers]
    assert_same_ids(expected, text, in_graph)

    first = [next(iter(expected[key])) for key in ("sources", "targets")]
    ids = [
        np.array([[*encode(line), END_ID]], np.int32)
        for encode, line in zip(in_graph, first, strict=True)
    ]
    logits, published = (
        translator.graph.network(ids)[0].numpy(),
        np.load(PUBLISHED / name / "logits.npy"),
    )
    absent = [START_ID, PAD_ID] if "marian" in name else [START_ID]
    own = [index for index in range(logits.shape[1]) if index not in absent]
    np.testing.assert_allclose(logits[:, own], published[:, text.target.rows][:, own], atol=1e-4)
    if "marian" in name:  # Its last row is the <pad> that transformers added.
        published = published[:, :-1]
    if name != "mt5":  # Its sentinels are left out, which changes the softmax.
        ours, theirs = (tf.reduce_logsumexp(each, axis=1) for each in (logits, published))
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
    assert [row[0].text for row in greedy(translator, expected)] == expected["translations"]


@pytest.mark.parametrize("name", ["nllb", "mbart", "mt5"])
def test_a_tokenizer_json_alone_gives_the_same_ids(name, tmp_path):
    folder = shutil.copytree(
        PUBLISHED / name, tmp_path / name, ignore=shutil.ignore_patterns("*.model")
    )
    expected, text = read_text(folder)
    assert_same_ids(expected, text, outside_the_graph(side.vocabulary for side in text[:2]))


@pytest.mark.parametrize("name", FAMILIES)
def test_a_saved_model_gives_the_same_ids_and_text(name, imported, tmp_path):
    """It holds what an export holds, with one small signature, which takes a third of the time."""
    translator, expected, text = imported(name)
    graph, module = translator.graph, tf.Module()
    module.parts = [*graph.tokenizers, *(variable.value for variable in graph.network.variables)]

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def serve(lines):
        ids = [each.encode(lines) for each in graph.tokenizers]
        best = graph.search(
            close_and_pad(ids[0]), SearchOptions(beam_size=1), expected["steps"]
        ).ids[:, 0]
        written = tf.ragged.boolean_mask(best, (best != END_ID) & (best != PAD_ID))
        return graph.tokenizers.target.decode(written), ids

    module.serve = serve
    tf.saved_model.save(module, str(tmp_path), signatures={})
    lines = [*expected["sources"], *expected["targets"]]
    loaded = tf.saved_model.load(str(tmp_path))
    translations, ids = loaded.serve(tf.constant(lines))
    assert_same_ids(
        expected, text, [dict(zip(lines, each.to_list(), strict=True)).get for each in ids]
    )
    assert [each.decode() for each in translations.numpy()[: len(expected["sources"])]] == expected[
        "translations"
    ]


@pytest.mark.parametrize("name", FAMILIES)
def test_ctranslate2_gives_the_same_text_and_scores(name, imported, tmp_path):
    pytest.importorskip("ctranslate2")
    translator, expected, _ = imported(name)
    exported = Translator.load(translator.export(tmp_path, format="ctranslate2"))
    ours, theirs = ([row[0] for row in greedy(each, expected)] for each in (translator, exported))
    assert [each.text for each in theirs] == expected["translations"]
    np.testing.assert_allclose([h.score for h in theirs], [h.score for h in ours], atol=1e-3)


def test_a_fine_tune_keeps_the_direction_and_grows(tmp_path):
    run = import_model(PUBLISHED / "marian", tmp_path / "import", target_language="ita")
    pairs = write_lines(tmp_path / "pairs.tsv", ["the cat\tle cœur", "a fine dog\tun chien"])
    settings = {"data": {"train.file": pairs, "holdout": 0}, "train.max_steps": 1}
    settings["train.precision"] = "mixed_bfloat16"  # As a model of real width may get.
    train(load_config("finetune", settings), tmp_path / "tuned", init_from=run)
    before, after = Translator.load(run), Translator.load(tmp_path / "tuned")
    assert after.config.text.target_language == "ita"
    assert [after.tokenizers.source.token(i) for i in after.network.source_prefix_ids] == [
        ">>ita<<"
    ]
    assert after.vocabularies.target.tokens == (*before.vocabularies.target.tokens, "œ")
    old, new = (each.network.decoder.output_bias.numpy() for each in (before, after))
    assert 0 < np.abs(new[:-1] - old).max() < 1e-4
