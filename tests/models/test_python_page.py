"""The Keras program of docs/python.md."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from tests.helpers import hparams_of, run_process, scalars_of

pytestmark = pytest.mark.integration

PAGE = (Path(__file__).parents[2] / "docs/python.md").read_text("utf-8")
(PROGRAM,) = re.findall(r"test_python_page\.py.*\n```python\n((?s:.*?))```", PAGE)
(COSINE,) = re.findall(r"@keras\.saving(?s:.*?)\n\n\n", PROGRAM)
RELOAD = f"""
import json, sys, keras, numpy as np, tfaf
{COSINE}
batch = tuple(map(np.array, json.loads(sys.argv[1])))
print(float(keras.saving.load_model("forced.keras").test_step(batch)["loss"]))
"""


def test_its_model_learns_reloads_in_a_new_process_and_exports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    exec(PROGRAM, names)
    model, batch = names["model"], (names["source_ids"], names["target_ids"])
    assert max(model.history.history["val_bleu"]) > 80
    np.testing.assert_array_equal(names["ids"], names["target_ids"])
    logged = scalars_of("logs", "dev/bleu")
    assert list(logged.values()) == pytest.approx(model.history.history["val_bleu"])
    assert min(logged) == len(names["dataset"])
    assert hparams_of("logs").items() >= {"method": "aaf", "k": 1.5, "decoder_size": 128}.items()
    pictures = EventAccumulator("logs").Reload().PluginTagToContent("images")
    assert {"attention/1/reference", "attention/3/pass_a"} < pictures.keys()

    done = run_process([sys.executable, "-c", RELOAD, json.dumps(np.stack(batch).tolist())])
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) == pytest.approx(model.evaluate(names["dev"])[0], rel=1e-4)
    exported = tf.saved_model.load("saved_model")
    np.testing.assert_array_equal(exported.serve(batch[0]), names["ids"])
