"""Imported models keep all their directions, and a fine-tune adds a language to them."""

import json
import shutil

import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import DATA, DEMO, STORED, write_lines
from tfaf import Translator, UserError, import_model, load_config, train
from tfaf.config.search_options import PLAIN
from tfaf.models.for_text import architecture_for
from tfaf.storage.loading import build_network
from tfaf.storage.names import find_model
from tfaf.storage.run import RunDirectory
from tfaf.text.tokens import FROM_SOURCE
from tfaf.text.vocabulary.directed import source_opening
from tfaf.text.vocabulary.pair import load_tokenizers
from tfaf.training.planning.inputs import Inputs
from tfaf.training.planning.plan import plan_run
from tfaf.training.planning.preparing import prepare_run

pytestmark = pytest.mark.integration

FAMILIES = ["nllb", "m2m100", "mbart"]
NEW_WORDS = ["shkẽnã", "bua'ë", "ye'", "kòtchi", "dör", "tsĩr"]
SOURCES = [source for source, _ in DEMO["train"][:40]]
TARGETS = [" ".join(np.roll(NEW_WORDS, row)[:3]) for row in range(40)]
GREEDY = {"beam_size": 1, "max_output_length": 8, "protect": False, **PLAIN}


def imported(family, folder, **languages):
    published = DATA / "published" / family
    languages = (
        languages or json.loads((published / "expected.json").read_text("utf-8"))["languages"]
    )
    return import_model(published, folder / "parent", **languages)


def settings(folder, **changes):
    rows = ["en\tbzd", *map("\t".join, zip(SOURCES, TARGETS, strict=True))]
    own = {"data.train.file": write_lines(folder / "new.tsv", rows), "data.holdout": 0}
    return load_config("finetune", own | {"train.lanes": 1, "train.warmup_steps": 0} | changes)


def untrained(config, folder, parent):
    """The fine-tune as it is before its first update."""
    plan = plan_run(folder / "untrained", config, init_from=parent)
    with plan.run.writing():
        prepare_run(Inputs.check(plan))
    network = build_network(plan.run.initial.weights("latest"))
    return network, load_tokenizers(plan.run.vocabulary, plan.config.text), plan.config


def test_an_import_has_every_direction_as_if_it_were_imported_in_it(tmp_path):
    whole = Translator.load(import_model(DATA / "published/m2m100", tmp_path / "whole"))
    assert len(whole.directions) == 100 * 99
    with pytest.raises(UserError, match=r"choose a direction.*af, am, ar"):
        whole.translate(SOURCES[:1])
    one = Translator.load(imported("m2m100", tmp_path, source_language="de", target_language="sw"))
    assert whole.in_direction("deu", "sw").network.architecture == one.network.architecture
    pairs = SOURCES[:2], TARGETS[:2]
    assert whole.score(*pairs, source_language="de", target_language="sw") == one.score(*pairs)
    assert one.score(*pairs, target_language="yo") != one.score(*pairs)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_new_language_changes_no_old_direction_until_it_is_trained(family, tmp_path):
    parent = imported(family, tmp_path)
    old, new = Translator.load(parent), Translator(*untrained(settings(tmp_path), tmp_path, parent))
    related = old.config.text.source_language, old.config.text.target_language
    assert set(old.directions) < set(new.directions) and new.directions[0].target == "bzd"
    lines = ["the cat finds the key", "the dog keeps the book in the garden at night"]
    assert new.in_direction(*related).translate(lines, **GREEDY) == old.translate(lines, **GREEDY)

    table, target = new.network.decoder.embedding.numpy(), new.vocabularies.target
    assert target.tokens[target.opening[-1]] == "⟦bzd⟧"
    np.testing.assert_array_equal(
        table[target.opening[-1]], table[old.vocabularies.target.opening[-1]]
    )
    assert len(target.encode(TARGETS).values) == 3 * len(TARGETS)
    assert target.decode(target.encode(TARGETS[:1]).values) == TARGETS[0]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_tiny_model_learns_a_new_code_and_exports_it(family, tmp_path):
    changes = {"train.pretrain_epochs": 25, "train.learning_rate": 0.02, "search.beam_size": 1}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tfaf.training.validation.Validator.validate", lambda *_: (None, []))
        train(settings(tmp_path, **changes), tmp_path / "run", init_from=imported(family, tmp_path))
    translator = Translator.load(tmp_path / "run")
    expected = translator.translate(SOURCES[:3], **GREEDY)
    assert all(line and set(line.split()) <= set(NEW_WORDS) for line in expected)

    fast = Translator.load(translator.export(tmp_path / "fast", format="ctranslate2"))
    assert fast.translate(SOURCES[:3], **GREEDY) == expected
    assert fast.config.text.target_language == "bzd"
    old, pairs = translator.directions[1], (SOURCES[:2], SOURCES[2:4])
    scores = [each.in_direction(*old).score(*pairs) for each in (fast, translator)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-2)
    folder = translator.export(tmp_path / "export", **GREEDY)
    served = tf.saved_model.load(str(folder)).signatures["serving_default"]
    assert [
        e.decode() for e in served(text=tf.constant(SOURCES[:3]))["translation"].numpy()
    ] == expected
    assert "into `bzd`" in (folder / "README.md").read_text("utf-8")


def test_a_decoder_starts_from_each_pairs_own_language(tmp_path):
    config = settings(tmp_path, **{"data.both_directions": True})
    network, tokenizers, config = untrained(config, tmp_path, imported("nllb", tmp_path))
    assert architecture_for(config, tokenizers)["target_start_ids"][-1] == FROM_SOURCE
    translator, source, target = Translator(network, tokenizers, config), [7, 8, 9, 3], [[9, 7, 3]]
    directions = translator.directions[:2]
    rows = [[*source_opening(tokenizers.vocabularies, each), *source] for each in directions]
    together = network((np.array(rows), np.array(target * 2)))
    for logits, direction in zip(together, directions, strict=True):
        alone = translator.in_direction(*direction).network((np.array([source]), np.array(target)))
        np.testing.assert_allclose(logits, alone[0], atol=1e-5)
    assert not np.allclose(together[0], together[1], atol=1e-4)


def test_our_own_run_takes_a_new_language_and_its_label(tmp_path, tfaf):
    parent = Translator.load(STORED / "subwords")
    parent.config = parent.config.model_copy(
        update={
            "text": parent.config.text.model_copy(
                update={"source_language": "en", "target_language": "fr"}
            )
        }
    )
    parent.save(tmp_path / "parent")
    run = train(settings(tmp_path), tmp_path / "run", init_from=tmp_path / "parent").run_dir
    old, new = parent.vocabularies.target, Translator.load(run).vocabularies.target
    assert new.tokens[: len(old.tokens)] == old.tokens
    assert len(new.encode(TARGETS).values) == 3 * len(TARGETS) < len(old.encode(TARGETS).values) / 2
    assert (
        not find_model(run).directions and RunDirectory(run).config().text.target_language == "bzd"
    )
    page = write_lines(tmp_path / "a.html", ['<html lang="en"><p>The cat.</p></html>'])
    assert 'lang="bzd"' in tfaf("translate", f"--model={run}", f"--input={page}")


def test_a_network_that_is_taken_to_keras_keeps_its_direction(tmp_path):
    whole = Translator.load(imported("nllb", tmp_path))
    own, pairs = whole.in_direction(*whole.directions[-1]), (SOURCES[:2], SOURCES[2:4])
    in_keras = Translator(own.network, own.tokenizers)
    assert in_keras.score(*pairs) == own.score(*pairs) != whole.score(*pairs)
    saved = Translator.load(in_keras.save(tmp_path / "saved"))
    assert saved.score(*pairs) == own.score(*pairs)
    assert [e.opening for e in saved.vocabularies] == [e.opening for e in own.vocabularies]


def test_marian_and_t5_keep_their_targets(tmp_path):
    marian = Translator.load(import_model(DATA / "published/marian", tmp_path / "marian"))
    with pytest.raises(UserError, match="en → fra, en → ita"):
        marian.translate(SOURCES[:1])
    italian = marian.in_direction(target_language="it")
    assert [italian.vocabularies.source.tokens[e] for e in italian.network.source_prefix_ids] == [
        ">>ita<<"
    ]

    folder = shutil.copytree(DATA / "t5/relu-tied", tmp_path / "published")
    tasks = {
        f"translation_en_to_{code}": {"prefix": f"{word}: "}
        for code, word in {"fr": "cat", "de": "key"}.items()
    }
    config = json.loads((folder / "config.json").read_text()) | {"task_specific_params": tasks}
    (folder / "config.json").write_text(json.dumps(config))
    french, german = (
        Translator.load(import_model(folder, tmp_path / e, target_language=e)) for e in ("fr", "de")
    )
    pairs = SOURCES[:2], SOURCES[2:4]
    assert (
        french.score(*pairs, target_language="de") == german.score(*pairs) != french.score(*pairs)
    )
    into_german = settings(
        tmp_path, **{"data.train.file": write_lines(tmp_path / "de.tsv", ["en\tde", "a b\tc d"])}
    )
    plan = plan_run(tmp_path / "fine-tune", into_german, init_from=tmp_path / "fr")
    assert plan.config.text.source_prefix == "key: "
