import json
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import AS_IN_THE_PAPER, DEV_SOURCES, STORED, write_lines
from tfaf import Seq2Seq, Translator, UserError, load_config
from tfaf.config.search_options import PLAIN, SearchOptions
from tfaf.conversion.exporting import ctranslate2_export
from tfaf.text.tokens import END_ID, PAD_ID, START_ID
from tfaf.translation.engines.engine import Pair, Sentence
from tfaf.translation.engines.lines import encode_lines

pytestmark = pytest.mark.integration

ctranslate2 = pytest.importorskip("ctranslate2")

LINES = [*DEV_SOURCES[:6], "", "Z", " ".join(DEV_SOURCES[:2])]
SIZES = {"type": "transformer", "embedding_size": 16, "heads": 2, "feed_forward_size": 24}
LAYOUTS = {
    "subwords": {
        "tie_embeddings": True,
        "embedding_init": "unit_length",
        "source_prefix_ids": [20, 21],
    },
    "words": {"feed_forward": "gated_gelu", "head_size": 12},
    "published": {
        "norm": "layer",
        "norm_place": "after",
        "positions": "learned",
        "max_positions": 12,
        "biases": True,
        "output_bias": True,
        "source_prefix_ids": [20],
        "target_start_ids": [END_ID, 21],
    },
}


@pytest.fixture(scope="module")
def transformers(translators):
    """Untrained, so most of their translations run into the length limit."""
    made = {}
    for kind, layout in LAYOUTS.items():
        keras.utils.set_random_seed(0)
        tokenizers = translators["words" if kind == "published" else kind].tokenizers
        settings = AS_IN_THE_PAPER | SIZES | layout
        network = Seq2Seq(*(each.size for each in tokenizers), **settings, max_distance=20)
        generator = np.random.default_rng(0)  # So that no two normalisations are alike.
        network.set_weights(
            [w * generator.uniform(0.5, 1.5, w.shape) for w in network.get_weights()]
        )
        if kind == "words":  # It often wants to write the start token, which is banned.
            kernel = network.decoder.output_kernel.numpy()
            kernel[:, START_ID] *= 20
            network.decoder.output_kernel.assign(kernel)
        if kind == "published":  # It ends by itself, so the scores are those of the search.
            bias = np.zeros(tokenizers.target.size)
            bias[[PAD_ID, START_ID, END_ID]] = -9, -9, 1.5
            network.decoder.output_bias.assign(bias)
        made[kind] = Translator(network, tokenizers, load_config("small", {"search.beam_size": 1}))
    return made


@pytest.mark.parametrize("kind", LAYOUTS)
def test_it_translates_and_scores_as_the_network_does(kind, transformers, tmp_path):
    original = transformers[kind]
    exported = Translator.load(original.export(tmp_path, format="ctranslate2"))
    for options in ({}, {"max_output_length": 3}):
        ours, theirs = (
            [
                row.hypotheses[0]
                for row in each.search_in_detail(LINES, token_scores=True, **options, **PLAIN)
            ]
            for each in (original, exported)
        )
        assert [(each.text, each.ids) for each in theirs] == [(h.text, h.ids) for h in ours]
        for own, other in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(other.token_scores, own.token_scores, atol=1e-3)
            assert other.score == pytest.approx(own.score, abs=1e-2)
        if kind == "published":
            assert min(len(each.ids) for each in theirs[:6]) < 10
    beams = list(exported.search(LINES, beam_size=3, n_best=3, **PLAIN))
    assert beams[6] == [("", 0, (3,))]
    pairs = [(line, each) for line, row in zip(LINES, beams, strict=True) for each in row]
    scored = [row.log_probability for row in original.likelihoods(pairs)]
    assert [each.score for _, each in pairs] == pytest.approx(scored, abs=1e-2)
    assert [row.log_probability for row in exported.likelihoods(pairs)] == pytest.approx(
        scored, abs=1e-2
    )
    given = DEV_SOURCES[:6], DEV_SOURCES[6:12]
    assert list(exported.align(*given)) == list(original.align(*given))
    assert not any(START_ID in each.ids for _, each in pairs)
    sources = list(map(Sentence, encode_lines(exported.vocabularies.source, DEV_SOURCES[:6])))
    searched = exported.engine.searcher(SearchOptions(beam_size=3))(sources)
    for source, (best, *_) in zip(sources, searched, strict=True):
        (forced,) = original.engine.attender()([Pair(source.ids, best.ids)])
        np.testing.assert_allclose(best.attention, forced, atol=1e-3)
    alone = exported.search(LINES, batch_size=1, beam_size=3, n_best=3, **PLAIN)
    assert [[h.ids for h in row] for row in alone] == [[h.ids for h in row] for row in beams]


@pytest.mark.parametrize("forcing", [{}, {"layers": [1], "heads": [1]}], ids=str)
def test_it_reports_the_attention_of_the_aligning_heads(forcing, transformers, tmp_path):
    keras.utils.set_random_seed(0)
    tokenizers = transformers["words"].tokenizers
    network = Seq2Seq(*(each.size for each in tokenizers), **SIZES, decoder_layers=2)
    config = load_config("paper", {"forcing": forcing})
    graph = Translator(network, tokenizers, config).graph
    ctranslate2_export.write_ctranslate2(graph, tmp_path / "export", None)
    source = [5, 9, 7, END_ID]
    (found,) = ctranslate2.Translator(str(tmp_path / "export")).translate_batch(
        [[tokenizers.source.token(index) for index in source]],
        beam_size=1,
        max_decoding_length=4,
        return_attention=True,
    )
    target = [tokenizers.target.vocabulary.tokens.index(name) for name in found.hypotheses[0]]
    expected = network.alignment(tf.constant([source]), tf.constant([target]), config.forcing)
    np.testing.assert_allclose(found.attention[0], expected[0], atol=1e-4)


def test_a_line_beyond_the_table_of_positions_is_refused(transformers, tmp_path):
    exported = Translator.load(transformers["published"].export(tmp_path, format="ctranslate2"))
    with pytest.raises(UserError, match="line 1 is longer than 1,022 tokens"):
        exported.translate(["cat " * 1100], split_sentences=False)


def test_the_commands_write_and_read_a_quantized_export(transformers, tfaf, tmp_path):
    run = transformers["words"].save(tmp_path / "run")
    kind = ["--format=ctranslate2", "--quantization=int8", "--beam_size=2"]
    tfaf("export", f"--model={run}", f"--output_dir={tmp_path}/small", *kind)
    weights = 4 * transformers["words"].network.count_params()
    assert (tmp_path / "small/1/model.bin").stat().st_size < weights * 0.6
    model, text = f"--model={tmp_path}/small", write_lines(tmp_path / "in", LINES)
    rows = tfaf("translate", model, f"--input={text}", "--n_best=2", "--format=jsonl").splitlines()
    assert [json.loads(row)["source"] for row in rows] == LINES

    other = write_lines(tmp_path / "other", LINES)
    assert len(tfaf("score", model, f"--source={text}", f"--target={other}").split()) == len(LINES)
    for command in (
        ["align", f"--source={text}", f"--output_dir={tmp_path}/aligned"],
        ["export", f"--output_dir={tmp_path}/again"],
    ):
        assert "has no network" in tfaf(*command, model, fails=True)
    assert "does not sample" in tfaf("translate", model, "--sample", fails=True)
    with pytest.raises(UserError, match="has no network"):
        Translator.load(tmp_path / "small").save(tmp_path / "copy")
    (tmp_path / "small/1/model.bin").write_bytes(b"")
    assert "export the model again" in tfaf("translate", model, f"--input={text}", fails=True)


def test_an_export_with_wrong_weights_is_not_kept(transformers, tmp_path, monkeypatch):
    rows = ctranslate2_export._rows
    monkeypatch.setattr(ctranslate2_export, "_rows", lambda *kernels: rows(*kernels[::-1]))
    with pytest.raises(UserError, match="did not reproduce"):
        transformers["words"].export(tmp_path / "new", format="ctranslate2")
    assert not list(tmp_path.iterdir())


def test_without_the_extra_it_says_what_to_install(transformers, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    with pytest.raises(UserError, match=r'pip install "\.\[ctranslate2\]"'):
        transformers["words"].export(tmp_path, format="ctranslate2")


@pytest.mark.parametrize(
    ("model", "device", "message"),
    [("ctranslate2", "cuda", "finds no GPU"), ("transformer", "cpu", "only a CTranslate2 export")],
)
def test_a_device_that_cannot_be_used_is_refused(model, device, message, tfaf):
    flags = [f"--model={STORED / model}", f"--device={device}"]
    assert message in tfaf("translate", *flags, fails=True)
