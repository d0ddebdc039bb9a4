"""The commands and `fit` have one set of defaults, and train the same model."""

import numpy as np
import pytest
import tensorflow as tf

import tfaf
from tests.helpers import DEMO, assert_same_arrays, latest, write_lines
from tfaf.models.weights import assign_variables, named_variables, read_variables
from tfaf.training.planning.plan import plan_run
from tfaf.training.trainer import Trainer

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("without_validation")]
SOURCES, TARGETS = zip(*DEMO["train"][:120], strict=True)


@pytest.fixture
def files(tmp_path):
    return {
        "data.train.source": write_lines(tmp_path / "train.en", SOURCES),
        "data.train.target": write_lines(tmp_path / "train.fr", TARGETS),
    }


def first_phase(changes, run, monkeypatch):
    """Trains one epoch of the default recipe. Returns its model, first weights and batches."""
    seen, step = [], Trainer.step

    def recording(trainer, batch, number):
        if tf.reduce_any(batch["target_ids"] > 0):  # Compiling steps on padding.
            seen.append((trainer.model, read_variables(named_variables(trainer.model)), batch))
        return step(trainer, batch, number)

    monkeypatch.setattr(Trainer, "step", recording)
    brief = {"data.holdout": 0, "train.pretrain_epochs": 1, "train.epochs": 0, "train.xla": False}
    brief |= {"train.precision": "float32", "train.moving_average": False}
    tfaf.train(tfaf.load_config("small", changes | brief), run)
    return *seen[0][:2], [batch for *_, batch in seen]


def test_a_file_without_extends_trains_what_the_same_keys_in_set_do(files, tmp_path):
    path = write_lines(tmp_path / "own.yaml", [f"{key}: {value}" for key, value in files.items()])
    from_set = plan_run(tmp_path / "run", None, files).config
    assert plan_run(tmp_path / "run", path).config == from_set
    assert tfaf.load_config(path) == tfaf.load_config("small", files)
    assert (from_set.train.method, from_set.data.holdout) == ("tf", "auto")


def test_fit_ends_with_the_weights_of_train(files, tmp_path, monkeypatch):
    trained, first_weights, batches = first_phase(files, tmp_path / "run", monkeypatch)
    tokenizers, train = tfaf.learn_tokenizers(SOURCES, TARGETS), tfaf.load_config().train
    model = tfaf.AttentionForcingModel(
        tfaf.Seq2Seq(tokenizers.source.size, tokenizers.target.size),
        method=train.method,
        guided_alignment=train.guided_alignment,
        label_smoothing=train.label_smoothing,
        seed=trained.seed,
        lanes=trained.lanes,
    )
    assign_variables(named_variables(model), first_weights)
    tokens = [each.tokens for each in tokenizers.vocabularies]
    model.compile(tfaf.Muon(weight_decay=0.2, tokens=tokens), jit_compile=False)
    specs = tfaf.make_dataset(SOURCES[:2], TARGETS[:2], tokenizers, links=True).element_spec
    dataset = tf.data.Dataset.from_generator(lambda: batches, output_signature=specs)
    model.fit(dataset, steps_per_epoch=len(batches), shuffle=False, verbose=0)
    expected = latest(tmp_path / "run", "pretrain").weights().arrays
    assert (
        np.abs(expected["encoder/embedding"] - first_weights["student/encoder/embedding"]).max()
        > 1e-3
    )
    assert_same_arrays(read_variables(named_variables(model.student)), expected, 1e-4)


def test_make_dataset_has_the_pairs_and_links_of_train(files, tmp_path, monkeypatch):
    def pairs(batches):
        rows = (
            row for batch in batches for row in zip(*map(batch.get, sorted(batch)), strict=True)
        )
        return sorted(
            (
                source[source > 0].tolist(),
                target[target > 0].tolist(),
                np.argwhere(links > -9).tolist(),
            )
            for links, source, target in (map(np.array, row) for row in rows)
            if source.any()
        )

    *_, batches = first_phase(files | {"train.subword_sampling": 0}, tmp_path / "run", monkeypatch)
    tokenizers = tfaf.learn_tokenizers(SOURCES, TARGETS)
    found = pairs(tfaf.make_dataset(SOURCES, TARGETS, tokenizers, links=True, join_pairs=True))
    assert len(SOURCES) / 2 < len(found) < len(SOURCES)
    assert found == pairs(batches)
