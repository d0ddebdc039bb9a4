"""The moving average, the one phase, and the search that is fitted when training ends."""

import itertools
import json
import re

import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import DATA, DEMO, STORED, latest, small_model, tiny_config, write_lines
from tfaf import Tokenizers, Translator, UserError, train
from tfaf.config import load_config, override
from tfaf.config.search_options import PLAIN, Rewards
from tfaf.data.parallel import HeldOut
from tfaf.evaluation.bleu import Scorer
from tfaf.storage.run import Role, RunDirectory
from tfaf.text.markup.names import Names
from tfaf.training.fitting import fit_rewards
from tfaf.training.moving_average import MovingAverage
from tfaf.training.planning.phases import plan_phases
from tfaf.training.planning.splits import find_split

pytestmark = pytest.mark.integration


@pytest.fixture
def carrying():
    """A trained model that has learnt to carry numbers alone."""
    stored = Translator.load(STORED / "subwords")
    names = Names.learn(DEMO["train"], *(each.spelling for each in stored.vocabularies))
    stored.vocabularies.source.names = names.model_copy(update={"kinds": ("number",)})
    tokenizers = Tokenizers.of(stored.vocabularies)
    return Translator(stored.network, tokenizers, override(stored.config, {"search.beam_size": 2}))


def test_the_average_weighs_later_updates_more():
    network = small_model()
    average, bias = MovingAverage(network), network.decoder.output_bias
    for step in range(1, 401):
        bias.assign(np.full(bias.shape, step, np.float32))
        average.sample(step)
    # Sample t counts t (t + 1) (t + 2) (t + 3) times.
    shares = np.prod(np.arange(1, 101)[:, None] + np.arange(4), axis=1)
    expected = np.average(np.arange(4, 401, 4), weights=shares)
    np.testing.assert_allclose(average.variables["decoder/output_bias"], expected, 1e-5)


def test_the_average_is_kept_and_resumes_exactly(tmp_path, without_examples):
    config = tiny_config(tmp_path, train__moving_average=True, train__epochs=0)
    train(config, tmp_path / "whole")
    train(override(config, {"train.max_steps": 5}), tmp_path / "run")
    train(config, tmp_path / "run")
    whole, resumed = (latest(tmp_path / name, "pretrain").arrays for name in ("whole", "run"))
    name = "decoder/output_bias"
    np.testing.assert_array_equal(whole[f"average/{name}"], resumed[f"average/{name}"])
    with np.load(tmp_path / "whole/checkpoints/pretrain/weights-00000012.npz") as kept:
        np.testing.assert_array_equal(kept[name], whole[f"average/{name}"])
        assert not np.array_equal(kept[name], whole[f"student/{name}"])


def test_the_default_has_a_main_phase_only_if_one_is_asked_for():
    assert plan_phases(load_config()).main.epochs == 0
    assert plan_phases(load_config(), Role.TEACHER).main.epochs == "auto"
    for key, value in {
        "method": "aaf",
        "epochs": 2,
        "pretrain_epochs": 0,
        "moving_average": False,
    }.items():
        assert plan_phases(load_config("small", {f"train.{key}": value})).main.epochs


def test_training_ends_by_fitting_the_search(tmp_path, tfaf, caplog, without_examples):
    # The references say everything twice, so the model's own translations are too short.
    rows = [f"{source}\t{target} {target}" for source, target in DEMO["dev"][:100]]
    rows[0] = f"Ж {rows[0]}"
    halves = [{"tsv": write_lines(tmp_path / f"{n}.tsv", rows[n : n + 50])} for n in (0, 50)]
    changes = {"data.dev": halves, "search.beam_size": 2}
    changes |= {"train.max_steps": 1, "train.learning_rate": 1e-6}
    config = override(tiny_config(tmp_path, train__epochs=0), changes)
    own = config.model_dump_json(include={"data", "train", "search"})
    run, settings = tmp_path / "run", write_lines(tmp_path / "own.yaml", [own])
    summary = tfaf(
        "train", f"--config={settings}", f"--run_dir={run}", f"--init_from={STORED}/subwords"
    )
    assert "cannot read" not in caplog.text
    translator, dev = Translator.load(run), find_split(config, "dev").held_out()
    assert dev.sources == [row.split("\t")[0] for row in rows]
    assert translator.rewards == Rewards(**json.loads((run / "search.json").read_text())[""])

    scorer = Scorer(translator.config, dev)
    fitted, unfitted = (translator.translate(dev.sources, **e) for e in ({}, {"rewards": None}))
    assert scorer.chrf(fitted) > scorer.chrf(unfitted)
    assert re.search(
        rf"with the default search +dev BLEU \S+ chrF {scorer.chrf(fitted):.2f}", summary
    )
    for search in (PLAIN, {"length_penalty": 1.0}):
        lines = dev.sources[:9]
        assert translator.translate(lines, **search) == translator.translate(
            lines, rewards=None, **search
        )

    RunDirectory(run).rewards_path.unlink()  # As if the fit had been killed.
    assert "already finished" in tfaf("train", f"--run_dir={run}")
    assert Translator.load(run).rewards == translator.rewards


def with_unseen_words(borrows):
    words = ["".join(letters) for letters in itertools.permutations("bcdru")][:30]
    pairs = zip(DEMO["dev"], words, strict=False)
    rows = [(f"{word} {s}", f"{word} {t}" if borrows else t) for (s, t), word in pairs]
    return HeldOut(*map(list, zip(*rows, strict=True)))


@pytest.mark.parametrize("borrows", [True, False])
def test_unseen_words_are_copied_if_the_dev_set_borrows_them(borrows, carrying):
    rewards = fit_rewards(carrying, with_unseen_words(borrows))
    assert bool(rewards and rewards.copies_words) == borrows


def test_a_model_of_several_directions_keeps_to_its_target_language():
    translator = Translator.load(
        DATA / "format-5/directions", source_language="en", target_language="fr"
    )
    translator.config = override(translator.config, {"search.beam_size": 2})
    assert translator.vocabularies.source.names
    rewards = fit_rewards(translator, with_unseen_words(borrows=True))
    assert not (rewards and rewards.copies_words)


def test_a_saved_model_copies_what_was_fitted_and_the_plain_search_does_not(carrying, tmp_path):
    line = "the cat finds the durcb."
    carrying.fitted = {"": Rewards(copies_words=True)}
    model = tf.saved_model.load(str(carrying.export(tmp_path, card=False)))
    assert b"durcb" in model.translate(tf.constant([line]))["translation"][0].numpy()
    assert "durcb" in carrying.translate([line])[0]
    assert "durcb" not in carrying.translate([line], **PLAIN)[0]


def test_the_commands_take_an_ensemble_that_shares_its_vocabularies(tfaf, tmp_path):
    names = [f"{STORED}/words:{phase}" for phase in ("pretrain", "main")]
    lines = [source for source, _ in DEMO["dev"][:4]]
    flags = [f"--model={name}" for name in names]
    source = write_lines(tmp_path / "a.txt", lines)
    rows = tfaf("translate", *flags, f"--input={source}", "--format=jsonl").splitlines()
    scores = [json.loads(row)["hypotheses"][0]["score"] for row in rows]
    together, alone = (
        [e[0].score for e in Translator.load(own).search(lines)] for own in (names, names[1])
    )
    assert scores == pytest.approx(together, abs=1e-5) and scores != pytest.approx(alone, abs=1e-3)

    other = f"--model={STORED}/subwords"
    assert "differ in their vocabularies" in tfaf("translate", flags[0], other, fails=True)
    with pytest.raises(UserError, match="an ensemble is no run"):
        Translator.load(names).save(tmp_path / "saved")
