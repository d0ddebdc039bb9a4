import json
import math

import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import DEMO, STORED, STORED_TRANSFORMER, small_model, write_lines
from tfaf import Translator, load_config
from tfaf.data.parallel import HeldOut
from tfaf.evaluation.bleu import Scorer
from tfaf.evaluation.metrics import Evaluator
from tfaf.models.weights import assign_variables, named_variables, read_variables
from tfaf.text.vocabulary.pair import Tokenizers
from tfaf.text.vocabulary.tokenizers import WhitespaceTokenizer


def scorer(preset, *references, raw=None):
    return Scorer(load_config(preset), HeldOut(["x"] * len(references), list(references), raw))


def evaluate(translator, held_out):
    scorer = Scorer(translator.config, held_out)
    return Evaluator(translator).evaluate(held_out, scorer, split_sentences=None, repair=None)


def test_entropy_and_perplexity_of_a_known_distribution():
    network, probabilities = small_model(), np.array([0, 0, 0, 0.25, 0.5, 0.25, *[0] * 6])
    network.decoder.output_kernel.assign(tf.zeros((8, 12)))
    network.decoder.output_bias.assign(np.log(probabilities + 1e-30))
    tokenizer = WhitespaceTokenizer(list("abcdefgh"))
    translator = Translator(network, Tokenizers(tokenizer, tokenizer), load_config("paper"))
    figures = evaluate(translator, HeldOut(["a", "a b"], ["a a", "b"])).metrics
    assert figures["entropy"] == pytest.approx(1.5 * math.log(2))
    assert figures["perplexity"] == pytest.approx((2 * 2 * 4 * 4 * 4) ** (1 / 5))


def test_entropy_is_a_mean_over_steps_and_not_over_sentences(translators):
    translator, sources = translators["words"], ["The cat", "My big dog keeps the key at night."]
    entropies = []
    for source, (best,) in zip(sources, translator.search(sources), strict=True):
        ids = [*translator.graph.tokenizers.source.encode(tf.constant([source]))[0].numpy(), 3]
        p = tf.nn.softmax(translator.graph.network((np.array([ids]), np.array([best.ids])))).numpy()
        entropies.extend(-(p * np.log(p)).sum(axis=-1)[0])
    entropy = evaluate(translator, HeldOut(sources, sources)).metrics["entropy"]
    assert entropy == pytest.approx(np.mean(entropies), rel=1e-4)


def test_pairwise_bleu_takes_all_ordered_pairs():
    short, long = ["a b c d"], ["a b c d e"]
    short_against_long = math.exp(1 - 5 / 4)
    long_against_short = (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25
    expected = 100 * (2 * short_against_long + 2 * long_against_short + 2) / 6
    assert scorer("demo", "x").pairwise_bleu([short, long, long]) == pytest.approx(expected)


def test_tokenised_text_is_labelled_and_not_split_again():
    multi30k = scorer("multi30k_enfr", "l&apos; homme a un chat")
    assert multi30k.tokenised
    assert "tok:none" in multi30k.signature
    assert multi30k.bleu(["l&apos; homme a un chien"]) == pytest.approx(100 * 0.2**0.25)
    assert not scorer("demo", "x").tokenised


@pytest.mark.parametrize("raw", [None, ["J'ai vu l'arc-en-ciel, hier."]])
def test_french_is_detokenised_for_scoring(raw):
    tokenised = "J&apos; ai vu l&apos; arc @-@ en @-@ ciel , hier ."
    french = scorer("iwslt15_enfr", "ignored" if raw else tokenised, raw=raw)
    assert french.bleu([tokenised]) == pytest.approx(100)
    assert french.chrf([tokenised]) == pytest.approx(100)
    assert not french.tokenised


@pytest.fixture
def command(tmp_path, stored_translator):
    source, reference = zip(*DEMO["dev"][:8], strict=True)
    return [
        "evaluate",
        f"--model={STORED / 'subwords'}",
        f"--source={write_lines(tmp_path / 'en', source)}",
        f"--reference={write_lines(tmp_path / 'fr', reference)}",
    ]


def test_set_changes_the_scoring_and_nothing_else(tfaf, command):
    printed = tfaf(*command, "--set=evaluation.tokenize=char", "--set=evaluation.lowercase=true")
    assert "|case:lc|eff:no|tok:char|" in printed
    for label in ("length ratio", "repetition", "lost source", "exposure bias", "source length"):
        assert f"\n{label} " in printed
    assert "only evaluation.*" in tfaf(*command, "--set=search.beam_size=5", fails=True)
    assert "evaluation.tokenize" in tfaf(*command, "--set=evaluation.tokenise=zh", fails=True)


@pytest.mark.parametrize("factor", [1e4, 1e30])
def test_a_diverged_model_gives_valid_json(tfaf, command, stored_translator, factor, caplog):
    variables = named_variables(stored_translator.graph.network)
    sound = read_variables(variables)
    try:
        assign_variables(variables, {name: array * factor for name, array in sound.items()})
        figures = json.loads(tfaf(*command, "--json"), parse_constant=pytest.fail)
    finally:
        assign_variables(variables, sound)
    assert figures["perplexity"] is None
    assert figures["bleu"] < 5
    assert "train.learning_rate" in caplog.text


def test_a_ctranslate2_export_scores_as_its_run_does(tfaf, tmp_path):
    translator = Translator.load(STORED_TRANSFORMER)
    export = translator.export(tmp_path, format="ctranslate2")
    sources, references = map(list, zip(*DEMO["dev"][:8], strict=True))
    files = [write_lines(tmp_path / "en", sources), write_lines(tmp_path / "fr", references)]
    command = ["evaluate", f"--model={export}", f"--source={files[0]}", f"--reference={files[1]}"]
    expected = evaluate(translator, HeldOut(sources, references)).metrics
    perplexity = pytest.approx(expected["perplexity"], rel=1e-3)
    lacking = {"entropy": None, "exposure_bias": None}
    assert json.loads(tfaf(*command, "--json")) == {**expected, **lacking, "perplexity": perplexity}
    assert "CTranslate2" in tfaf(*command, "--samples=2", fails=True)
