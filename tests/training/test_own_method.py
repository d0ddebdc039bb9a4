"""A method that a user's program defines, with no edit to tfaf."""

import json

import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

import tfaf as api
from tests.helpers import STORED, assert_same_arrays, latest, log_rows, tiny_config, tiny_settings
from tfaf.config import override
from tfaf.config.methods import METHODS
from tfaf.storage.names import find_model

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("without_examples")]


@pytest.fixture(autouse=True)
def forget_methods():
    before = set(METHODS)
    yield
    for name in set(METHODS) - before:
        del METHODS[name]


def column(run_dir, name):
    return [row[name] for row in log_rows(run_dir) if name in row]


def define_monotone():
    class MonotoneSettings(api.Settings):
        weight: float = api.setting(1.0, "Weight of the distance from the diagonal.", ge=0)

    class Diagonal(api.Reference):
        description = "the diagonal"

        def weights(self, source_ids, target_ids):
            places = np.linspace(0, len(source_ids) - 1, len(target_ids)).round().astype(int)
            return np.eye(len(source_ids))[places]

    class Monotone(api.Objective, method="monotone", settings=MonotoneSettings, reference=Diagonal):
        def sentence_losses(self, network, batch):
            losses, decoding = self.likelihood(network, batch, batch.encode(network))
            own, wanted = tf.nn.softmax(decoding.attention), tf.nn.softmax(batch.reference)
            stray = batch.sum_over_tokens(1 - tf.reduce_sum(own * wanted, axis=[1, 3]))
            return losses.plus(self.settings.monotone.weight * stray, stray=stray)


def test_with_its_own_setting_and_reference_it_trains_resumes_and_is_reported(tfaf, tmp_path):
    define_monotone()
    study = {"methods": ["monotone"], "seeds": [1], "samples": 2}
    settings = tiny_settings(
        tmp_path, experiment=study, train__pretrain_epochs=0, train__method="tf"
    )
    command = ["experiment", f"--config={settings}", f"--run_dir={tmp_path}/study"]
    report = tfaf(*command, "--set=monotone.weight=50")
    assert "| train.method=monotone, monotone.weight=50 | the diagonal |  | random" in report
    assert "| train.method=tf |  |  | random weights |" in report
    assert "forcing.k" not in report and "forcing.reference" not in report
    summary = json.loads((tmp_path / "study/report.json").read_text())
    assert summary["command"].endswith("/study --set=monotone.weight=50")

    whole = tmp_path / "study/seed-1/monotone"
    strays = column(whole, "stray")
    assert strays[-1] < strays[0] - 0.02
    events = EventAccumulator(str(whole / "tensorboard/main")).Reload().Tensors("method/stray")
    assert [float(tf.make_ndarray(e.tensor_proto)) for e in events] == pytest.approx(strays)

    config = find_model(whole).config
    api.train(override(config, ["train.epochs=1"]), tmp_path / "halves")
    with pytest.raises(api.UserError, match=r"monotone\.weight was 50\.0 and is now 2"):
        api.train(override(config, ["monotone.weight=2"]), tmp_path / "halves")
    api.train(config, tmp_path / "halves")
    assert_same_arrays(latest(tmp_path / "halves").arrays, latest(whole).arrays)

    del METHODS["monotone"]  # Another program can still use the model.
    assert find_model(whole).config.monotone == {"weight": 50}
    assert api.Translator.load(whole).config.train.method == "monotone"


def test_its_settings_are_checked_like_any_other():
    define_monotone()
    assert api.load_config("demo").monotone.weight == 1
    with pytest.raises(api.UserError, match=r"monotone\.weight cannot be -1"):
        api.load_config("demo", ["monotone.weight=-1"])
    with pytest.raises(api.UserError, match=r"did you mean monotone\.weight"):
        api.load_config("demo", ["monotone.wieght=1"])


def test_one_that_needs_a_reference_never_gets_an_untrained_teacher(tmp_path):
    class Taught(api.Objective, method="taught"):
        needs_reference = True

        def sentence_losses(self, network, batch):
            losses, _ = self.likelihood(network, batch, batch.encode(network))
            peaks = tf.reduce_max(tf.nn.softmax(batch.reference), axis=[1, 3])
            return losses.plus(0.0, peak=batch.sum_over_tokens(peaks))

    config = tiny_config(tmp_path, train__method="taught", train__pretrain_epochs=0)
    with pytest.raises(api.UserError, match="taught needs a trained teacher"):
        api.train(config, tmp_path / "run")
    api.train(override(config, ["train.max_steps=1"]), tmp_path / "run", STORED / "words")
    assert column(tmp_path / "run", "peak")[0] > 0.3
