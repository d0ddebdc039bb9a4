"""`tfaf.train` goes through the model's `train_step`."""

import numpy as np
import pytest
import tensorflow as tf

import tfaf
from tests.helpers import TINY_TRANSFORMER, latest, log_rows, tiny_config

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("without_validation")]
BRIEF = {**TINY_TRANSFORMER, "model__decoder_layers": 1, "train__max_steps": 2}


class Counting(tfaf.AttentionForcingModel):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.objective.calls = self.objective.add_weight((), "zeros", trainable=False)

    def train_step(self, data):
        self.objective.calls.assign_add(1.0)
        return {**super().train_step(data), "calls": self.objective.calls}


class FromScratch(tfaf.AttentionForcingModel):
    """Trains with a gradient of zeros, so that only weight decay moves a weight."""

    def train_step(self, data):
        variables = self.trainable_variables
        self.optimizer.apply([tf.zeros(each.shape) for each in variables], variables)
        return {"loss": tf.constant(1.5)}


def test_an_overriding_step_takes_every_step_of_both_phases_and_is_logged(tmp_path):
    config = tiny_config(tmp_path, **BRIEF, forcing__k=0)
    tfaf.train(config, tmp_path / "run", model_class=Counting)
    rows = log_rows(tmp_path / "run")
    assert [(row["phase"], 1 < row["calls"] < 2) for row in rows] == [
        ("pretrain", True),
        ("main", True),
    ]
    assert rows[1]["attention_kl"] > 0
    assert latest(tmp_path / "run").arrays["objective/calls"] == 2


def test_a_step_from_scratch_is_logged_and_weight_decay_shrinks_only_matrices(tmp_path):
    found = []
    for decay in (0.0, 5.0):
        config = tiny_config(tmp_path, **BRIEF, train__epochs=0, train__weight_decay=decay)
        tfaf.train(config, tmp_path / str(decay), model_class=FromScratch)
        found.append(latest(tmp_path / str(decay), "pretrain").weights().arrays)
    assert [row["nll"] for row in log_rows(tmp_path / "5.0")] == [1.5]
    for name, first in found[0].items():
        factor = (1 - 0.02 * 5.0) ** 2 if first.ndim > 1 else 1
        np.testing.assert_allclose(found[1][name], factor * first, 1e-5, err_msg=name)
